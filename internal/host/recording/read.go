package recording

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

// Open reads the recording in a file.
func Open(path string) (*Player, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	p, err := Read(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// Read reads and checks a whole recording, so that damage shows before the first point does.
func Read(r io.Reader) (*Player, error) {
	data, err := unpack(r)
	if err != nil {
		return nil, err
	}
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	p := &Player{}
	if json.Unmarshal(first, &p.header) != nil || p.header.Format != formatName {
		return nil, errors.New("not a recording: it does not begin with a recording's header")
	}
	if p.header.Version != formatVersion {
		return nil, fmt.Errorf("the recording has format version %d, and this rdmastat reads version %d", p.header.Version,
			formatVersion)
	}
	if p.header.BigEndian != bigEndian() {
		return nil, errors.New("the recording comes from a host of the other byte order")
	}
	for line := range bytes.Lines(rest) {
		f := &frame{}
		err := json.Unmarshal(line, f)
		if err == nil && f.Time.IsZero() {
			err = errors.New("it has no time")
		}
		if err != nil {
			return nil, fmt.Errorf("the recording is damaged: poll %d: %w", len(p.frames)+1, err)
		}
		p.frames = append(p.frames, f)
	}
	if len(p.frames) == 0 {
		return nil, errors.New("the recording holds no poll")
	}
	p.current.Store(p.frames[0])
	return p, nil
}

// unpack measures the content before it keeps any, so that a small file cannot claim much memory.
func unpack(r io.Reader) ([]byte, error) {
	var packed bytes.Buffer
	z, err := gzip.NewReader(io.TeeReader(io.LimitReader(r, maxSize), &packed))
	if err != nil {
		return nil, fmt.Errorf("not a recording: %w", err)
	}
	size, err := io.Copy(io.Discard, io.LimitReader(z, maxSize+1))
	switch {
	case size > maxSize || packed.Len() == maxSize:
		return nil, fmt.Errorf("the recording is larger than %d MiB unpacked", maxSize>>20)
	case err != nil:
		return nil, fmt.Errorf("the recording is damaged or cut short: %w", err)
	}
	if err := z.Reset(&packed); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = io.ReadFull(z, data)
	return data, err
}
