package nldev

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// dialSocket returns a blocking socket, which is cheap enough to open for a single request. The
// kernel binds it at the first write, and does a request's work inside our own system calls.
func dialSocket() (io.ReadWriteCloser, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_RDMA)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	return os.NewFile(uintptr(fd), "netlink"), nil
}
