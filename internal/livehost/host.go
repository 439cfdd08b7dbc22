// Package livehost implements [kernel.Host] on the running kernel.
package livehost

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

	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/nldev"
)

type host struct {
	sys, proc string
	started   time.Time
	budget    int64 // for kept descriptors
}

// New returns this host, with its /sys and /proc mounted at the given folders.
func New(sys, proc string) kernel.Host {
	return &host{sys: cmp.Or(sys, "/sys"), proc: cmp.Or(proc, "/proc"), started: time.Now(), budget: budget()}
}

// locate does not clean the path, since ".." after a link must be left to the kernel.
func (h *host) locate(path string) string {
	switch {
	case strings.HasPrefix(path, "/sys/") && h.sys != "/sys":
		return h.sys + path[len("/sys"):]
	case strings.HasPrefix(path, "/proc/") && h.proc != "/proc":
		return h.proc + path[len("/proc"):]
	}
	return path
}

func (h *host) Readlink(path string) (string, error) {
	target, err := os.Readlink(h.locate(path))
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return target, err
}

func (*host) DialRDMA() (nldev.Conn, error) { return nldev.Dial() }

func (*host) Addresses(netdev string) ([]netip.Addr, error) {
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

func (*host) Hostname() (string, error) { return os.Hostname() }

func (*host) UserName(uid uint32) (string, error) {
	u, err := user.LookupId(strconv.FormatUint(uint64(uid), 10))
	if err != nil {
		return "", err
	}
	return u.Username, nil
}

func (*host) Now() time.Time { return time.Now().Round(0) }

func (h *host) Uptime() time.Duration { return time.Since(h.started) }
