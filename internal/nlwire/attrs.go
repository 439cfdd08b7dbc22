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

// Cursor walks one level of attributes. After the first error Next returns false.
type Cursor struct {
	Type uint16
	Data []byte

	current, rest []byte
	err           error
}

// Walk returns a cursor that stands before the first attribute in b.
func Walk(b []byte) Cursor { return Cursor{rest: b} }

// Next moves to the next attribute, and reports whether there is one.
func (c *Cursor) Next() bool {
	if len(c.rest) == 0 || c.err != nil {
		return false
	}
	n := 0
	if len(c.rest) >= headerLen {
		n = int(binary.NativeEndian.Uint16(c.rest))
	}
	if n < headerLen || n > len(c.rest) {
		c.err = fmt.Errorf("%w: an attribute claims %d of %d bytes", ErrMalformed, n, len(c.rest))
		return false
	}
	c.current = c.rest[:n]
	c.Type = binary.NativeEndian.Uint16(c.rest[2:]) & typeMask
	c.Data = c.rest[headerLen:n]
	c.rest = c.rest[min(align(n), len(c.rest)):]
	return true
}

// Err returns the first error of the walk.
func (c *Cursor) Err() error { return c.err }

// Fail ends the walk with the error of a nested one, unless that is nil.
func (c *Cursor) Fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// Uint8 returns the attribute's value. Like Uint32 and Uint64, it fails the walk on a wrong size.
func (c *Cursor) Uint8() uint8 {
	if len(c.Data) != 1 {
		c.wrongSize()
		return 0
	}
	return c.Data[0]
}

// Uint32 returns the attribute's value.
func (c *Cursor) Uint32() uint32 {
	if len(c.Data) != 4 {
		c.wrongSize()
		return 0
	}
	return binary.NativeEndian.Uint32(c.Data)
}

// Uint64 returns the attribute's value.
func (c *Cursor) Uint64() uint64 {
	if len(c.Data) != 8 {
		c.wrongSize()
		return 0
	}
	return binary.NativeEndian.Uint64(c.Data)
}

// Text returns a string attribute's bytes, without the terminator.
func (c *Cursor) Text() []byte {
	if end := bytes.IndexByte(c.Data, 0); end >= 0 {
		return c.Data[:end]
	}
	return c.Data
}

// Erase turns the attribute into zeroed padding of the same length.
func (c *Cursor) Erase() { clear(c.current[2:]) }

func (c *Cursor) wrongSize() {
	c.Fail(fmt.Errorf("%w: attribute %d has %d bytes", ErrMalformed, c.Type, len(c.Data)))
}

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

func align(n int) int { return (n + 3) &^ 3 }
