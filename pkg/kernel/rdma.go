package kernel

import (
	"encoding/binary"
	"fmt"
	"io"
	"syscall"

	"github.com/mdlayher/netlink"

	"github.com/rdmastat/rdmastat/internal/host/nlwire"
)

const (
	nldevClient = 5 << 10
	headerLen   = 16
	// maxReplySize is the limit on one reply. The kernel sizes dump pages by the reader's buffer, up
	// to 32 KiB, and rescans its table for each, so large pages make a dump many times cheaper.
	maxReplySize = 32 << 10
)

// RDMARequest is one request of RDMA netlink, as in the kernel's include/uapi/rdma/rdma_netlink.h.
type RDMARequest struct {
	// Command is an RDMA_NLDEV_CMD_* that only reads.
	Command uint8
	Dump    bool
	// Attrs are the encoded netlink attributes.
	Attrs []byte
}

// RDMAConn carries requests to the kernel, one at a time.
type RDMAConn interface {
	// Exchange calls each with the attributes of every message in the reply, which each may
	// change but not keep. An error from each aborts the reply, and is returned. The kernel's
	// errors match their [syscall.Errno].
	Exchange(req RDMARequest, each func(reply []byte) error) error
	// Close releases the socket, which keeps ib_core from being unloaded. A later Exchange opens another.
	Close() error
}

func (h *liveHost) DialRDMA() (RDMAConn, error) {
	socket, err := h.openRDMA()
	if err != nil {
		return nil, err
	}
	return &rdmaConn{socket: socket, dial: h.openRDMA}, nil
}

// rdmaConn takes a new socket after a reply that it did not read to the end, since the rest would
// be taken for the next one. Closing is also the only way to stop the kernel's work on a dump.
type rdmaConn struct {
	dial     func() (io.ReadWriteCloser, error)
	socket   io.ReadWriteCloser
	sequence uint32
	page     [maxReplySize]byte
}

func (c *rdmaConn) Exchange(req RDMARequest, each func([]byte) error) (err error) {
	if c.socket == nil {
		if c.socket, err = c.dial(); err != nil {
			return err
		}
	}
	ended := false
	defer func() {
		if !ended {
			_ = c.Close()
		}
	}()
	if err := c.send(req); err != nil {
		return err
	}
	for !ended && err == nil {
		var n int
		n, err = c.socket.Read(c.page[:])
		if err == nil {
			ended, err = c.deliver(c.page[:n], each)
		}
	}
	return err
}

func (c *rdmaConn) send(req RDMARequest) error {
	c.sequence++
	header := netlink.Header{
		Length: uint32(headerLen + len(req.Attrs)), Type: netlink.HeaderType(nldevClient + int(req.Command)),
		Flags: netlink.Request, Sequence: c.sequence,
	}
	if req.Dump {
		header.Flags |= netlink.Dump
	}
	message, err := netlink.Message{Header: header, Data: req.Attrs}.MarshalBinary()
	if err == nil {
		_, err = c.socket.Write(message)
	}
	return err
}

// deliver passes on the messages of one datagram, and reports whether the reply has ended.
func (c *rdmaConn) deliver(datagram []byte, each func([]byte) error) (ended bool, err error) {
	order := binary.NativeEndian
	for len(datagram) > 0 {
		if len(datagram) < headerLen || order.Uint32(datagram) < headerLen ||
			uint64(order.Uint32(datagram)) > uint64(len(datagram)) {
			return false, fmt.Errorf("%w: a message does not fit its %d bytes", nlwire.ErrMalformed, len(datagram))
		}
		length := int(order.Uint32(datagram))
		kind, flags := netlink.HeaderType(order.Uint16(datagram[4:])), netlink.HeaderFlags(order.Uint16(datagram[6:]))
		if sequence := order.Uint32(datagram[8:]); sequence != c.sequence {
			return false, fmt.Errorf("%w: it answers request %d, not %d", nlwire.ErrMalformed, sequence, c.sequence)
		}
		payload := datagram[headerLen:length]
		if kind == netlink.Error || kind == netlink.Done {
			return true, replyError(payload)
		}
		if err := each(payload); err != nil || flags&netlink.Multi == 0 {
			return flags&netlink.Multi == 0, err
		}
		datagram = datagram[min((length+3)&^3, len(datagram)):]
	}
	return false, nil
}

// replyError reads the status of a request, which for a dump that broke off comes with its end.
func replyError(payload []byte) error {
	if len(payload) < 4 {
		return nil
	}
	if code := int32(binary.NativeEndian.Uint32(payload)); code < 0 {
		return syscall.Errno(-code)
	}
	return nil
}

func (c *rdmaConn) Close() error {
	socket := c.socket
	if socket == nil {
		return nil
	}
	c.socket = nil
	return socket.Close()
}
