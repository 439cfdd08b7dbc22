package kernel

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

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
