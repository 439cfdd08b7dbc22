package kernel

import (
	"bytes"
	"net"
	"unsafe"

	"golang.org/x/sys/unix"
)

func (h *liveHost) EthtoolStats(netdev string) (map[string]uint64, error) {
	// The kernel would cut a longer name, and so answer about another netdev.
	if len(netdev) >= unix.IFNAMSIZ || !h.isOurs(netdev) {
		return nil, unix.ENODEV
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer closeFD(fd)
	return ethtoolOn(fd, netdev).stats()
}

// isOurs reports whether the netdev in sysfs is the one of that name in our network namespace.
// A container that has the host's /sys but a network of its own may well have an eth0 in both.
func (h *liveHost) isOurs(netdev string) bool {
	shown, err := h.ReadFile("/sys/class/net/" + netdev + "/address")
	if err != nil {
		return false
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer closeFD(fd)

	// struct ifreq. Package net would list every netdev, under the RTNL lock.
	var request struct {
		name    [unix.IFNAMSIZ]byte
		_       uint16
		address [14]byte
		_       [8]byte
	}
	copy(request.name[:], netdev)
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCGIFHWADDR, uintptr(unsafe.Pointer(&request)))
	// Of IPoIB's 20 bytes the call gives the first 14, which hold the number of its queue pair.
	address, err := net.ParseMAC(string(bytes.TrimSpace(shown)))
	n := min(len(address), len(request.address))
	return errno == 0 && err == nil && bytes.Equal(address[:n], request.address[:n])
}
