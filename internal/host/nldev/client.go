// Package nldev is a read-only client for the kernel's RDMA netlink interface, the one behind
// iproute2's rdma program. It needs no privilege, and never returns a memory key.
//
// Attributes that it does not know are skipped, and those that the kernel did not send are
// left unset. One reply message is at most 32 KiB.
//
// The kernel answers [syscall.EINVAL] alike for a command that it lacks, a device that has
// gone and a driver that has no such data. Calls run the driver's code, so they can block for
// as long as its firmware does.
package nldev

import (
	"errors"

	"github.com/rdmastat/rdmastat/internal/host/nlwire"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// ErrRenamed means that the device no longer has the name in its [Device].
var ErrRenamed = errors.New("the device was renamed")

// maxNames bounds the strings that a Client remembers.
const maxNames = 4096

// Client makes typed requests. It is not safe for concurrent use.
type Client struct {
	conn  kernel.RDMAConn
	attrs []byte
	names map[string]string
}

// NewClient returns a client that owns conn.
func NewClient(conn kernel.RDMAConn) *Client {
	return &Client{conn: conn, names: map[string]string{}}
}

// Close releases the socket. A later request opens another.
func (c *Client) Close() error { return c.conn.Close() }

// Optional is a value that the kernel may not have sent.
type Optional[T any] struct {
	Value T
	Valid bool
}

func some[T any](v T) Optional[T] { return Optional[T]{v, true} }

// about starts the attributes of a request about one device.
func (c *Client) about(dev Device) []byte {
	c.attrs = nlwire.AppendUint32(c.attrs[:0], nlwire.DevIndex, dev.Index)
	return c.attrs
}

// ask is the one way to the kernel. It calls each for every top-level attribute of the reply,
// and, if dev has a name, checks that the reply is about that name.
func (c *Client) ask(dev Device, req kernel.RDMARequest, each func(*nlwire.Cursor)) error {
	return c.conn.Exchange(req, func(reply []byte) error {
		nlwire.Scrub(req.Command, reply)
		a := nlwire.Walk(reply)
		for a.Next() {
			if a.Type == nlwire.DevName && dev.Name != "" && string(a.Text()) != dev.Name {
				return ErrRenamed
			}
			each(&a)
		}
		return a.Err()
	})
}

// intern spares an allocation for the names that come with every reply.
func (c *Client) intern(b []byte) string {
	if s, ok := c.names[string(b)]; ok {
		return s
	}
	if len(c.names) >= maxNames {
		clear(c.names)
	}
	s := string(b)
	c.names[s] = s
	return s
}
