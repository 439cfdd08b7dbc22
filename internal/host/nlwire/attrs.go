// Package nlwire reads and writes the attributes of RDMA netlink messages in place.
// mdlayher/netlink's own decoder copies every attribute at every level of nesting, which is
// too slow for a dump of thousands of objects.
package nlwire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	headerLen = 4
	// typeMask removes NLA_F_NESTED, which the kernel sets on some nests and not on others.
	typeMask = 0x3fff
)

// ErrMalformed is the cause of every decoding error.
var ErrMalformed = errors.New("malformed netlink reply")

// Cursor walks one level of attributes. After the first error Next returns false. Its methods
// are kept small enough to inline, since a dump makes a dozen calls for each object.
type Cursor struct {
	// Type is that of the attribute at hand.
	Type uint16

	attrs      []byte
	start, end int // of the data at hand
	malformed  bool
	err        error
}

// Walk returns a cursor that stands before the first attribute in b.
func Walk(b []byte) Cursor { return Cursor{attrs: b} }

// Next moves to the next attribute, and reports whether there is one.
func (c *Cursor) Next() bool {
	at := (c.end + 3) &^ 3
	if c.malformed || at+headerLen > len(c.attrs) {
		return false
	}
	header := c.attrs[at : at+headerLen]
	c.Type = binary.NativeEndian.Uint16(header[2:]) & typeMask
	c.start, c.end = at+headerLen, at+int(binary.NativeEndian.Uint16(header))
	c.malformed = c.end < c.start || c.end > len(c.attrs)
	return !c.malformed
}

// Err returns the first error of a walk that has ended.
func (c *Cursor) Err() error {
	if c.err == nil && (c.malformed || c.end+3 < len(c.attrs)) {
		return c.badSize()
	}
	return c.err
}

func (c *Cursor) badSize() error {
	return fmt.Errorf("%w: attribute %d claims %d bytes at byte %d of %d", ErrMalformed, c.Type, c.end-c.start, c.start,
		len(c.attrs))
}

// Fail ends the walk with the error of a nested one, unless that is nil.
func (c *Cursor) Fail(err error) {
	if err != nil && !c.malformed {
		c.err, c.malformed = err, true
	}
}

// Data returns the attribute's bytes.
func (c *Cursor) Data() []byte { return c.attrs[c.start:c.end] }

// Uint8 returns the attribute's value. Like Uint32 and Uint64, it fails the walk on a wrong size.
func (c *Cursor) Uint8() uint8 {
	if c.end-c.start != 1 {
		c.malformed = true
		return 0
	}
	return c.attrs[c.start]
}

// Uint32 returns the attribute's value.
func (c *Cursor) Uint32() uint32 {
	if c.end-c.start != 4 {
		c.malformed = true
		return 0
	}
	return binary.NativeEndian.Uint32(c.attrs[c.start:])
}

// Uint64 returns the attribute's value.
func (c *Cursor) Uint64() uint64 {
	if c.end-c.start != 8 {
		c.malformed = true
		return 0
	}
	return binary.NativeEndian.Uint64(c.attrs[c.start:])
}

// Text returns a string attribute's bytes, without the terminator.
func (c *Cursor) Text() []byte {
	data := c.Data()
	if end := bytes.IndexByte(data, 0); end >= 0 {
		return data[:end]
	}
	return data
}

// Erase turns the attribute into zeroed padding of the same length.
func (c *Cursor) Erase() { clear(c.attrs[c.start-2 : c.end]) }

// AppendUint32 adds an attribute to a request.
func AppendUint32(b []byte, typ uint16, v uint32) []byte {
	return binary.NativeEndian.AppendUint32(appendHeader(b, typ, 4), v)
}

// AppendUint8 adds an attribute to a request.
func AppendUint8(b []byte, typ uint16, v uint8) []byte {
	return append(appendHeader(b, typ, 1), v, 0, 0, 0)
}

func appendHeader(b []byte, typ, size uint16) []byte {
	return binary.NativeEndian.AppendUint16(binary.NativeEndian.AppendUint16(b, headerLen+size), typ)
}
