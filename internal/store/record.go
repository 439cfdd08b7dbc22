package store

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"hash/crc32"
	"io"
	"time"
)

const (
	// MaxRecordSize is more than the data of any record, packed or not.
	MaxRecordSize = 16 << 20
	// recordMark begins each record, so that the next one can be found after damage.
	recordMark = "\xffREC"
	headerSize = 32
)

// Record is a part of a [Log] that is read, or lost, as a whole.
type Record struct {
	// First is the number of its first entry.
	First int64
	// Time is the latest that the log had been given when the record was added.
	Time time.Time
	// Data is nil if the record stands for entries that are lost.
	Data []byte
	Packed
}

// Packed is the data of a record as it is stored: in gzip, which has its own checksum.
type Packed struct {
	// Entries says how many numbers the record takes. It is at least 1.
	Entries int64
	gzip    []byte
}

// Size returns the bytes that the record takes in a log.
func (p Packed) Size() int64 { return headerSize + int64(len(p.gzip)) }

// Codec keeps gzip's large tables from one record to the next. The zero value is ready for use.
type Codec struct {
	writer *gzip.Writer
	reader gzip.Reader
}

// Pack compresses the data of so many entries.
func (c *Codec) Pack(data []byte, entries int64) Packed {
	if c.writer == nil {
		c.writer = gzip.NewWriter(nil)
	}
	var buf bytes.Buffer
	c.writer.Reset(&buf)
	// Writing to memory cannot fail.
	_, _ = c.writer.Write(data)
	_ = c.writer.Close()
	return Packed{entries, buf.Bytes()}
}

// PackPlain is like [Codec.Pack] without compressing, for data that is dense already.
func PackPlain(data []byte, entries int64) Packed { return Packed{entries, PlainGzip(data)} }

// PlainGzip gives data the frame and checksum of gzip, and does not compress it. That spares the
// megabyte which a gzip writer takes at any level.
func PlainGzip(data []byte) []byte {
	const header, maxBlock = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff", 1<<16 - 1
	const blockHeader, trailer = 5, 8
	packed := append(make([]byte, 0, len(header)+len(data)+(len(data)/maxBlock+1)*blockHeader+trailer), header...)
	for rest, last := data, byte(0); last == 0; {
		size := min(len(rest), maxBlock)
		if size == len(rest) {
			last = 1
		}
		packed = binary.LittleEndian.AppendUint16(append(packed, last), uint16(size))
		packed = binary.LittleEndian.AppendUint16(packed, ^uint16(size))
		packed, rest = append(packed, rest[:size]...), rest[size:]
	}
	packed = binary.LittleEndian.AppendUint32(packed, crc32.ChecksumIEEE(data))
	return binary.LittleEndian.AppendUint32(packed, uint32(len(data)))
}

// Unpack reads one gzip member, or returns nil if that is damaged. Of an [io.ByteReader] it takes
// no more than the member.
func (c *Codec) Unpack(from io.Reader) []byte {
	if c.reader.Reset(from) != nil {
		return nil
	}
	c.reader.Multistream(false)
	data, err := io.ReadAll(io.LimitReader(&c.reader, MaxRecordSize))
	if err != nil || len(data) == MaxRecordSize {
		return nil
	}
	return data
}

// header describes a record in a segment.
type header struct {
	first, entries int64
	// offset and length are those of the gzip.
	offset, length int64
	time           int64 // in Unix nanoseconds
}

func (h header) end() int64 { return h.first + h.entries }

func (h header) appendTo(dst []byte) []byte {
	data := append(make([]byte, 0, headerSize), recordMark...)
	data = binary.BigEndian.AppendUint64(data, uint64(h.first))
	data = binary.BigEndian.AppendUint32(data, uint32(h.entries))
	data = binary.BigEndian.AppendUint32(data, uint32(h.length))
	data = binary.BigEndian.AppendUint64(data, uint64(h.time))
	return append(dst, appendChecksum(data)...)
}

// readHeader reports false if no intact header lies at the offset.
func readHeader(file io.ReaderAt, offset int64) (h header, ok bool, err error) {
	data, err := ReadAt(file, offset, headerSize)
	if len(data) < headerSize || !bytes.HasPrefix(data, []byte(recordMark)) || !endsInChecksum(data) {
		return h, false, err
	}
	h = header{
		first:   int64(binary.BigEndian.Uint64(data[4:])),
		entries: int64(binary.BigEndian.Uint32(data[12:])),
		length:  int64(binary.BigEndian.Uint32(data[16:])),
		time:    int64(binary.BigEndian.Uint64(data[20:])),
		offset:  offset + headerSize,
	}
	return h, h.entries > 0 && h.length <= MaxRecordSize, nil
}

// read returns the header's record, which has no Data if it is damaged.
func (h header) read(file io.ReaderAt, codec *Codec) (Record, error) {
	packed, err := ReadAt(file, h.offset, h.length)
	if err != nil {
		return Record{}, err
	}
	return Record{h.first, fromNanos(h.time), codec.Unpack(bytes.NewReader(packed)), Packed{h.entries, packed}}, nil
}

func appendChecksum(data []byte) []byte {
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

func endsInChecksum(data []byte) bool {
	end := len(data) - crc32.Size
	return end >= 0 && binary.BigEndian.Uint32(data[end:]) == crc32.ChecksumIEEE(data[:end])
}

// toNanos gives 0 for the zero time, which UnixNano does not.
func toNanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

func fromNanos(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos)
}
