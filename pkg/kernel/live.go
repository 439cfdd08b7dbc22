package kernel

import (
	"cmp"
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"
)

type liveHost struct {
	sys, proc string
	budget    int64 // for kept descriptors
	symbols   symbolCache
}

// Live returns this host, with its /sys and /proc mounted at the given directories.
func Live(sys, proc string) Host {
	return &liveHost{
		sys: cmp.Or(sys, "/sys"), proc: cmp.Or(proc, "/proc"), budget: budget(),
		symbols: symbolCache{found: map[symbol]bool{}},
	}
}

// locate does not clean the path, since ".." after a link must be left to the kernel.
func (h *liveHost) locate(path string) string {
	switch {
	case strings.HasPrefix(path, "/sys/") && h.sys != "/sys":
		return h.sys + path[len("/sys"):]
	case strings.HasPrefix(path, "/proc/thread-self/"): // ours, whichever /proc is observed
	case strings.HasPrefix(path, "/proc/") && h.proc != "/proc":
		return h.proc + path[len("/proc"):]
	}
	return path
}

func (h *liveHost) Readlink(path string) (string, error) {
	target, err := os.Readlink(h.locate(path))
	return target, withoutPath(err)
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func (*liveHost) Addresses(netdev string) ([]netip.Addr, error) {
	link, err := net.InterfaceByName(netdev)
	if err != nil {
		return nil, err
	}
	prefixes, err := link.Addrs()
	var addrs []netip.Addr
	for _, p := range prefixes {
		if prefix, err := netip.ParsePrefix(p.String()); err == nil {
			addrs = append(addrs, prefix.Addr())
		}
	}
	return addrs, err
}

func (*liveHost) Hostname() (string, error) { return os.Hostname() }

func (*liveHost) UserName(uid uint32) (string, error) {
	u, err := user.LookupId(strconv.FormatUint(uint64(uid), 10))
	if err != nil {
		return "", err
	}
	return u.Username, nil
}

func (*liveHost) Now() time.Time { return time.Now().Round(0) }

// started is the same for all live hosts, so that their uptimes can be compared across a reload.
var started = time.Now()

func (*liveHost) Uptime() time.Duration { return time.Since(started) }
