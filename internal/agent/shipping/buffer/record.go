package buffer

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"hash/crc32"
	"io"
	"time"
)

const (
	// recordMark begins each record, so that the next one can be found after damage.
	recordMark = "\xffREC"
	headerSize = 32
	// maxRecordSize is about as many bytes of lines as go into one record.
	maxRecordSize = 256 << 10
	// maxUnpacked limits what a record may hold, far above what is ever written.
	maxUnpacked = 16 << 20
)

// record tells of some lines in a spool's file. They are in gzip, which has its own checksum.
type record struct {
	// first is the number of its first point. Numbers have no gaps, so they say how many are lost.
	first, points int64
	// offset and length are those of the gzip.
	offset, length int64
	// latest is the time of the newest poll that the spool had taken, in Unix nanoseconds.
	latest int64
}

func (r record) end() int64 { return r.first + r.points }

func (r record) appendHeader(dst []byte) []byte {
	header := append(make([]byte, 0, headerSize), recordMark...)
	header = binary.BigEndian.AppendUint64(header, uint64(r.first))
	header = binary.BigEndian.AppendUint32(header, uint32(r.points))
	header = binary.BigEndian.AppendUint32(header, uint32(r.length))
	header = binary.BigEndian.AppendUint64(header, uint64(r.latest))
	return append(dst, appendChecksum(header)...)
}

// parseHeader reads the header that begins data, which lies at offset in its file.
func parseHeader(data []byte, offset int64) (r record, ok bool) {
	if len(data) < headerSize || !bytes.HasPrefix(data, []byte(recordMark)) || !endsInChecksum(data[:headerSize]) {
		return r, false
	}
	r = record{
		first:  int64(binary.BigEndian.Uint64(data[4:])),
		points: int64(binary.BigEndian.Uint32(data[12:])),
		length: int64(binary.BigEndian.Uint32(data[16:])),
		latest: int64(binary.BigEndian.Uint64(data[20:])),
		offset: offset + headerSize,
	}
	return r, r.points > 0 && r.length <= maxUnpacked
}

func appendChecksum(data []byte) []byte {
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

func endsInChecksum(data []byte) bool {
	end := len(data) - crc32.Size
	return end >= 0 && binary.BigEndian.Uint32(data[end:]) == crc32.ChecksumIEEE(data[:end])
}

// nanos gives 0 for the zero time, which UnixNano does not.
func nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

// codec keeps gzip's large tables from one record to the next.
type codec struct {
	writer *gzip.Writer
	reader gzip.Reader
}

// packed is the content of a record.
type packed struct {
	points int64
	gzip   []byte
}

// pack compresses whole lines, about maxRecordSize bytes of them to a record.
func (c *codec) pack(lines []byte) (all []packed) {
	if c.writer == nil {
		c.writer = gzip.NewWriter(nil)
	}
	for len(lines) > 0 {
		end := min(maxRecordSize, len(lines)) - 1
		end += bytes.IndexByte(lines[end:], '\n') + 1
		var buf bytes.Buffer
		c.writer.Reset(&buf)
		// Writing to memory cannot fail.
		_, _ = c.writer.Write(lines[:end])
		_ = c.writer.Close()
		all, lines = append(all, packed{int64(Count(lines[:end])), buf.Bytes()}), lines[end:]
	}
	return all
}

// unpack reads one gzip member, and reports whether it holds that many whole lines. Of an
// [io.ByteReader] it takes no more than the member.
func (c *codec) unpack(from io.Reader, points int64) (lines []byte, ok bool) {
	if c.reader.Reset(from) != nil {
		return nil, false
	}
	c.reader.Multistream(false)
	lines, err := io.ReadAll(io.LimitReader(&c.reader, maxUnpacked))
	whole := err == nil && len(lines) < maxUnpacked && bytes.HasSuffix(lines, []byte{'\n'})
	return lines, whole && int64(Count(lines)) == points
}
