package recording

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

const (
	// maxPolls is more than fit in maxSize, unless they hold nothing.
	maxPolls = 1_000_000
	// maxValues bounds what one poll takes in memory, which can be many times its text.
	maxValues = 1_000_000
)

var errTooLarge = fmt.Errorf("the recording is larger than %d MiB unpacked", maxSize>>20)

// Open checks the recording in a file, and then plays it from there.
func Open(path string) (*Player, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	var p *Player
	info, err := f.Stat()
	if err == nil && info.Mode().IsRegular() {
		p, err = playFile(f, info.Size())
	} else {
		p, err = Read(f)
		f.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// Read is like Open. What can be read only once, such as a pipe, it copies to a temporary file.
func Read(r io.Reader) (*Player, error) {
	if whole, ok := r.(*bytes.Reader); ok {
		return play(io.NewSectionReader(whole, 0, whole.Size()))
	}
	// What is no gzip is refused before much of it is copied.
	var start bytes.Buffer
	if _, err := gzip.NewReader(io.TeeReader(io.LimitReader(r, maxSize), &start)); err != nil {
		return nil, fmt.Errorf("not a recording: %w", err)
	}
	const remedy = "give a plain file, or set TMPDIR to a directory with room"
	f, err := os.CreateTemp("", "rdmastat-")
	if err != nil {
		return nil, fmt.Errorf("copying the recording: %w; %s", err, remedy)
	}
	os.Remove(f.Name())
	size, err := io.Copy(f, io.LimitReader(io.MultiReader(&start, r), maxSize+1))
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("copying the recording: %w; %s", err, remedy)
	}
	return playFile(f, size)
}

func playFile(f *os.File, size int64) (*Player, error) {
	p, err := play(io.NewSectionReader(f, 0, size))
	if err != nil {
		f.Close()
		return nil, err
	}
	p.file = f
	return p, nil
}

// play checks a whole recording, so that damage shows before the first point does.
func play(file *io.SectionReader) (*Player, error) {
	found, err := measure(file)
	if (err != nil || found.cut) && file.Size() <= maxSize {
		// A power cut can leave zeros for what had not reached the disk.
		written := withoutEndingZeros(file)
		if written.Size() > 0 && written.Size() < file.Size()-gzipTrailer {
			file = written
			found, err = measure(file)
		}
	}
	if err != nil {
		return nil, err
	}
	p := &Player{polls: found.lines - 1, cut: found.cut, frames: frames{line: make([]byte, 0, found.longest)}}
	if p.polls < 1 && p.cut {
		return nil, errors.New("the recording is cut short before the end of its first poll")
	}
	if p.header, err = p.frames.rewind(file); err != nil {
		return nil, err
	}
	if p.polls < 1 {
		return nil, errors.New("the recording has no poll")
	}
	for range p.polls {
		if _, err := p.frames.next(); err != nil {
			return nil, err
		}
	}
	if _, err := p.frames.rewind(file); err != nil {
		return nil, err
	}
	first, err := p.frames.next()
	p.current.Store(first)
	return p, err
}

// frames reads a measured recording, one poll at a time.
type frames struct {
	text *bufio.Reader
	// line has room for the longest.
	line []byte
	read int
}

func (f *frames) rewind(file *io.SectionReader) (h header, err error) {
	if f.text, err = unpack(file); err != nil {
		return h, err
	}
	f.read = 0
	if f.decode(&h) != nil || h.Format != formatName {
		return h, errors.New("not a recording: it does not begin with a recording's header")
	}
	if h.Version != formatVersion {
		return h, fmt.Errorf("the recording has format version %d, and this rdmastat reads version %d",
			h.Version, formatVersion)
	}
	if h.BigEndian != bigEndian() {
		return h, errors.New("the recording comes from a host of the other byte order")
	}
	return h, nil
}

func (f *frames) next() (*frame, error) {
	f.read++
	poll := &frame{}
	err := f.decode(poll)
	switch {
	case err != nil:
	case poll.Time.IsZero():
		err = errors.New("it has no time")
	case !time.Unix(0, poll.Time.UnixNano()).Equal(poll.Time):
		err = fmt.Errorf("no timestamp can represent its year, %d", poll.Time.Year())
	default:
		return poll, nil
	}
	// Not wrapped, lest a file that has shrunk seem to have ended.
	return nil, fmt.Errorf("the recording is damaged: poll %d: %s", f.read, err.Error())
}

func (f *frames) decode(into any) error {
	line := f.line
	for {
		part, err := f.text.ReadSlice('\n')
		if len(line)+len(part) > cap(line) {
			return errors.New("the file has changed")
		}
		line = append(line, part...)
		if err == nil || errors.Is(err, io.EOF) && len(line) > 0 {
			return json.Unmarshal(line, into)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func unpack(file *io.SectionReader) (*bufio.Reader, error) {
	z, err := gzip.NewReader(io.NewSectionReader(file, 0, min(file.Size(), maxSize)))
	if err != nil {
		return nil, fmt.Errorf("not a recording: %w", err)
	}
	return bufio.NewReaderSize(z, 64<<10), nil
}
