package buffer

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

const (
	headerSize = 8
	// maxUnpacked limits what a record may unpack to, far above what is ever written.
	maxUnpacked = 16 << 20
)

// record is some lines as the spool stores them: a CRC-32 of all that follows, the number of
// points, both big-endian, and the lines in gzip. bbolt itself does not checksum its data.
type record []byte

func (r record) valid() bool {
	return len(r) > headerSize && binary.BigEndian.Uint32(r) == crc32.ChecksumIEEE(r[4:])
}

func (r record) points() int { return int(binary.BigEndian.Uint32(r[4:])) }

// cost bounds the room that the record takes in the file, with its share of half-empty pages.
func (r record) cost() int64 { return int64(min(2*len(r), len(r)+pageSize) + 64) }

var errChecksum = damageError{errors.New("a record fails its checksum")}

// codec keeps gzip's large tables from one record to the next.
type codec struct {
	writer *gzip.Writer
	reader *gzip.Reader
}

// pack makes records of whole lines, each of about size bytes before compression.
func (c *codec) pack(lines []byte, size int) ([]record, error) {
	if c.writer == nil {
		c.writer = gzip.NewWriter(nil)
	}
	var records []record
	for len(lines) > 0 {
		end := min(size, len(lines)) - 1
		end += bytes.IndexByte(lines[end:], '\n') + 1
		buf := bytes.NewBuffer(make([]byte, headerSize, headerSize+end/8))
		c.writer.Reset(buf)
		_, err := c.writer.Write(lines[:end])
		err = errors.Join(err, c.writer.Close())
		if err != nil {
			return nil, err
		}
		r := buf.Bytes()
		binary.BigEndian.PutUint32(r[4:], uint32(Count(lines[:end])))
		binary.BigEndian.PutUint32(r, crc32.ChecksumIEEE(r[4:]))
		records, lines = append(records, r), lines[end:]
	}
	return records, nil
}

// unpack appends a record's lines to dst.
func (c *codec) unpack(dst []byte, r record) ([]byte, error) {
	if !r.valid() {
		return dst, errChecksum
	}
	if c.reader == nil {
		c.reader = new(gzip.Reader)
	}
	buf := bytes.NewBuffer(dst)
	err := c.reader.Reset(bytes.NewReader(r[headerSize:]))
	if err == nil {
		_, err = buf.ReadFrom(io.LimitReader(c.reader, maxUnpacked))
	}
	lines := buf.Bytes()[len(dst):]
	if err == nil && (Count(lines) != r.points() || !bytes.HasSuffix(lines, []byte{'\n'})) {
		err = errors.New("not the lines that its header counts")
	}
	if err != nil {
		return dst, damageError{fmt.Errorf("unpacking a record: %w", err)}
	}
	return buf.Bytes(), nil
}
