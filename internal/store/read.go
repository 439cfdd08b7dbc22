package store

import (
	"errors"
	"io"
)

const pageSize = 4096

// ReadAt returns up to length bytes. The end of the file is no error.
func ReadAt(file io.ReaderAt, offset, length int64) ([]byte, error) {
	buf := make([]byte, length)
	n, err := file.ReadAt(buf, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buf[:n], err
}

// ZeroBadPages returns a reader that gives zeros for the pages that cannot be read, such as bad sectors.
func ZeroBadPages(file io.ReaderAt) io.ReaderAt { return zeroingReader{file} }

type zeroingReader struct{ file io.ReaderAt }

func (r zeroingReader) ReadAt(buf []byte, offset int64) (int, error) {
	for done := 0; done < len(buf); {
		n, err := r.file.ReadAt(buf[done:], offset+int64(done))
		done += n
		if errors.Is(err, io.EOF) {
			return done, err
		}
		if err != nil {
			end := min(done+pageSize-int((offset+int64(done))%pageSize), len(buf))
			clear(buf[done:end])
			done = end
		}
	}
	return len(buf), nil
}
