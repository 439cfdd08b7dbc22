package kernel

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// openRDMA returns a blocking socket, which is cheap enough to open for a single request. The
// kernel binds it at the first write, and does a request's work inside our own system calls.
func (h *liveHost) openRDMA() (io.ReadWriteCloser, error) {
	if err := h.checkRDMA(); err != nil {
		return nil, err
	}
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_RDMA)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	return os.NewFile(uintptr(fd), "netlink"), nil
}

// checkRDMA allows an RDMA netlink socket only while there is a device, whose driver holds ib_core.
// Without one, a socket could load the module, or make its unloading fail. The class directory
// alone proves nothing, since it outlasts netlink when the module goes.
func (h *liveHost) checkRDMA() error {
	sys := h.sys
	if sys != "/sys" && !isSysfs(sys) {
		sys = "/sys" // a copied tree says nothing about this kernel
	}
	fd, err := open(sys+"/class/infiniband", unix.O_RDONLY|unix.O_DIRECTORY)
	if errors.Is(err, fs.ErrNotExist) {
		return unix.EPROTONOSUPPORT
	} else if err != nil {
		return err
	}
	defer closeFD(fd)

	var page [256]byte // holds the two dots and the longest name of a device
	n, err := uninterrupted(func() (int, error) { return unix.Getdents(fd, page[:]) })
	if err == nil && len(appendEntries(nil, page[:n])) == 0 {
		return unix.EPROTONOSUPPORT
	}
	return err
}

func isSysfs(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Type == unix.SYSFS_MAGIC
}
