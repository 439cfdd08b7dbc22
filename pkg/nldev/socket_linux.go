package nldev

import (
	"errors"
	"io"
	"syscall"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// socket moves datagrams through a netlink.Conn's descriptor. The library's own Send and Receive
// each start a goroutine and copy the message, which costs as much as the kernel's answer does.
type socket struct {
	*netlink.Conn
	raw syscall.RawConn

	// The call in progress. These are fields so that no call allocates.
	try  func(fd uintptr) (done bool)
	call func(fd int, b []byte) (int, error)
	buf  []byte
	n    int
	err  error
}

func dialSocket() (io.ReadWriteCloser, error) {
	conn, err := netlink.Dial(unix.NETLINK_RDMA, nil)
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: conn}
	if s.raw, err = conn.SyscallConn(); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	s.try = func(fd uintptr) bool {
		s.n, s.err = s.call(int(fd), s.buf)
		return s.err == nil || !errors.Is(s.err, unix.EAGAIN)
	}
	return s, nil
}

// Write sends to the kernel, as an unconnected netlink socket does.
func (s *socket) Write(b []byte) (int, error) {
	s.call, s.buf = unix.Write, b
	return s.outcome(s.raw.Write(s.try))
}

func (s *socket) Read(b []byte) (int, error) {
	s.call, s.buf = unix.Read, b
	return s.outcome(s.raw.Read(s.try))
}

func (s *socket) outcome(err error) (int, error) {
	if err != nil {
		return 0, err
	}
	return max(s.n, 0), s.err
}
