package recording

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// gzipTrailer is the checksum and length that end a whole file, and may be zeros.
const gzipTrailer = 8

// extent is what can be told of a recording without decoding it.
type extent struct {
	// lines counts the whole ones, the header included.
	lines, longest int
	// cut says that the file ends before its gzip does.
	cut bool
}

// measure holds a recording to its limits before any of it is kept, so that a small file can
// claim neither much memory nor much time.
func measure(file *io.SectionReader) (found extent, err error) {
	text, err := unpack(file)
	if err != nil {
		return found, err
	}
	if file.Size() > maxSize {
		return found, errTooLarge
	}
	var size, length, values int
	for {
		part, err := text.ReadSlice('\n')
		size, length, values = size+len(part), length+len(part), values+bytes.Count(part, []byte{','})
		ended := errors.Is(err, io.EOF)
		if err == nil || ended && length > 0 {
			found.lines, found.longest = found.lines+1, max(found.longest, length)
		}
		switch {
		case size > maxSize:
			return found, errTooLarge
		case values > maxValues:
			return found, fmt.Errorf("the recording has a poll of more than %d values", maxValues)
		case found.lines-1 > maxPolls:
			return found, fmt.Errorf("the recording has more than %d polls", maxPolls)
		case err == nil:
			length, values = 0, 0
		case ended, errors.Is(err, io.ErrUnexpectedEOF):
			found.cut = !ended
			return found, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return found, fmt.Errorf("the recording is damaged: %w", err)
		}
	}
}

func withoutEndingZeros(file *io.SectionReader) *io.SectionReader {
	end, block := file.Size(), make([]byte, 64<<10)
	for end > 0 {
		start := max(end-int64(len(block)), 0)
		if _, err := file.ReadAt(block[:end-start], start); err != nil {
			break
		}
		end = start + int64(len(bytes.TrimRight(block[:end-start], "\x00")))
		if end > start {
			break
		}
	}
	return io.NewSectionReader(file, 0, end)
}
