package nldev

import (
	"errors"
	"fmt"

	"github.com/mdlayher/netlink"
)

const (
	netlinkRDMA = 20
	nldevClient = 5 << 10
	// pageSize is the limit on one reply. The kernel sizes dump pages by the reader's buffer, up
	// to 32 KiB, and rescans its table for each, so large pages make a dump many times cheaper.
	pageSize = 32 << 10
)

// Request is one nldev message to the kernel.
type Request struct {
	Command uint8
	Dump    bool
	Attrs   []byte
}

// Conn carries requests to the kernel, one at a time.
type Conn interface {
	// Exchange calls each with the attributes of every message in the reply, which each may
	// change but not keep. An error from each aborts the reply, and is returned. The kernel's
	// errors match their [syscall.Errno].
	Exchange(req Request, each func(reply []byte) error) error
	Close() error
}

// Dial opens an RDMA netlink socket, which needs no privilege. The error matches
// [syscall.EPROTONOSUPPORT] on a kernel without RDMA. The kernel tries to load ib_core
// for the first such socket.
func Dial() (Conn, error) {
	s := &socket{dial: func() (*netlink.Conn, error) {
		return netlink.Dial(netlinkRDMA, &netlink.Config{MessageBufferSize: pageSize})
	}}
	if err := s.connect(); err != nil {
		return nil, err
	}
	return s, nil
}

// socket is a Conn that starts afresh after a reply that did not end cleanly, since the
// rest of it would be taken for the next one.
type socket struct {
	dial func() (*netlink.Conn, error)
	conn *netlink.Conn
}

func (s *socket) connect() (err error) {
	if s.conn == nil {
		s.conn, err = s.dial()
	}
	return err
}

func (s *socket) Exchange(req Request, each func([]byte) error) error {
	if err := s.connect(); err != nil {
		return err
	}
	header := netlink.Header{Type: netlink.HeaderType(nldevClient + int(req.Command)), Flags: netlink.Request}
	if req.Dump {
		header.Flags |= netlink.Dump
	}
	sent, err := s.conn.Send(netlink.Message{Header: header, Data: req.Attrs})
	if err != nil {
		return errors.Join(err, s.Close())
	}
	for m, err := range s.conn.ReceiveIter() {
		switch {
		case err != nil:
		case m.Header.Sequence != sent.Header.Sequence:
			err = fmt.Errorf("reply %d to request %d", m.Header.Sequence, sent.Header.Sequence)
		default:
			err = each(m.Data)
		}
		if err != nil {
			// Closing comes first: leaving the loop would otherwise drain the whole dump.
			return errors.Join(err, s.Close())
		}
	}
	return nil
}

func (s *socket) Close() error {
	conn := s.conn
	if conn == nil {
		return nil
	}
	s.conn = nil
	return conn.Close()
}
