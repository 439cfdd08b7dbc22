// Package fakehost stages hardware that we lack, for tests and made-up recordings. Its files are
// a real tree, read by the real code; its netlink and ethtool answers are written from the
// kernel's source. It panics if it cannot write its tree.
package fakehost

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// Host is a [kernel.Host] whose clock moves only with Advance.
type Host struct {
	kernel.Host
	// Root holds sys, proc and var.
	Root string

	mu        sync.Mutex
	uptime    time.Duration
	devices   []*Device
	nextIndex uint32
	exclusive bool
	ethtool   map[string]map[string]uint64
	addresses map[string][]netip.Addr
	answers   map[command]Answer
	lldp      map[string][]kernel.LLDPFrame
	intercept func(call string) error
	calls     []string
	news      kernel.NetdevNews

	log         []kernel.LogRecord
	overwritten uint64
}

// New returns a host named "node1" without devices, in an empty directory. Its kernel's dumps are safe.
func New(root string) *Host {
	h := &Host{
		Host: kernel.Live(root+"/sys", root+"/proc"), Root: root, uptime: time.Hour,
		ethtool: map[string]map[string]uint64{}, addresses: map[string][]netip.Addr{},
		answers: map[command]Answer{}, lldp: map[string][]kernel.LLDPFrame{},
	}
	h.Write("/proc/kallsyms", "0000000000000000 T rdma_restrack_begin_del\t[ib_core]")
	return h
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// Write sets a file, by its path on the host, adding a newline as sysfs does.
func (h *Host) Write(path string, value any) {
	h.Mkdir(filepath.Dir(path))
	must(os.WriteFile(h.Root+path, fmt.Appendln(nil, value), 0o644))
}

// Mkdir makes a directory and its parents.
func (h *Host) Mkdir(path string) { must(os.MkdirAll(h.Root+path, 0o755)) }

// Link makes a symbolic link.
func (h *Host) Link(path, target string) {
	h.Mkdir(filepath.Dir(path))
	must(os.Symlink(target, h.Root+path))
}

// Remove deletes a file or a directory.
func (h *Host) Remove(path string) { must(os.RemoveAll(h.Root + path)) }

// AddProcess stages a process of user 1000, "user1", with any further threads.
func (h *Host) AddProcess(pid uint32, comm, cgroup string, threads ...uint32) {
	for _, tid := range append(threads, pid) {
		directory := fmt.Sprint("/proc/", tid)
		h.Write(directory+"/status", fmt.Sprintf("Name:\tworker\nTgid:\t%d\nPid:\t%d\nUid:\t1000\t1000\t1000\t1000", pid, tid))
		h.Write(directory+"/comm", "worker")
		h.Write(directory+"/cgroup", "0::"+cgroup)
	}
	h.Write(fmt.Sprint("/proc/", pid, "/comm"), comm)
}

func (h *Host) locked(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

// Advance moves both clocks.
func (h *Host) Advance(d time.Duration) { h.locked(func() { h.uptime += d }) }

// SetExclusive switches to exclusive netns mode.
func (h *Host) SetExclusive() { h.locked(func() { h.exclusive = true }) }

// SetEthtool sets a netdev's statistics. One without any answers EOPNOTSUPP.
func (h *Host) SetEthtool(netdev string, stats map[string]uint64) {
	h.locked(func() { h.ethtool[netdev] = maps.Clone(stats) })
}

// SetAddress gives a netdev an IP address.
func (h *Host) SetAddress(netdev, address string) {
	h.locked(func() { h.addresses[netdev] = []netip.Addr{netip.MustParseAddr(address)} })
}

// Intercept has f see each call first, to block it or to fail it. Calls are spelled "read PATH",
// "list PATH", "link PATH", "stamp PATH", "symbol NAME", "dial", "ethtool NETDEV", "listen NETDEV", and for
// netlink "GET", "SYS_GET" and "COMMAND DEVICE", such as "STAT_GET mlx5_0", with one "QP_GET mlx5_0" for each page.
func (h *Host) Intercept(f func(call string) error) { h.locked(func() { h.intercept = f }) }

// Calls returns the calls since it was last called.
func (h *Host) Calls() (calls []string) {
	h.locked(func() { calls, h.calls = h.calls, nil })
	return calls
}

func (h *Host) call(name string) error {
	var intercept func(string) error
	h.locked(func() { intercept, h.calls = h.intercept, append(h.calls, name) })
	if intercept == nil {
		return nil
	}
	return intercept(name)
}

// ReadFile implements [kernel.Host].
func (h *Host) ReadFile(path string) ([]byte, error) {
	if err := h.call("read " + path); err != nil {
		return nil, err
	}
	if strings.HasPrefix(path, "/proc/thread-self/") { // the real one would not go by this host's clock
		return os.ReadFile(h.Root + path)
	}
	return h.Host.ReadFile(path)
}

// ReadDir implements [kernel.Host].
func (h *Host) ReadDir(path string) ([]kernel.Entry, error) {
	if err := h.call("list " + path); err != nil {
		return nil, err
	}
	if strings.HasPrefix(path, "/var/") {
		path = h.Root + path
	}
	return h.Host.ReadDir(path)
}

// Readlink implements [kernel.Host].
func (h *Host) Readlink(path string) (string, error) {
	if err := h.call("link " + path); err != nil {
		return "", err
	}
	return h.Host.Readlink(path)
}

// HasSymbol implements [kernel.Host].
func (h *Host) HasSymbol(module, name string) (bool, error) {
	if err := h.call("symbol " + name); err != nil {
		return false, err
	}
	return h.Host.HasSymbol(module, name)
}

// FindProgram implements [kernel.Host]. A staged host has no programs.
func (*Host) FindProgram(string) error { return syscall.ENOENT }

// Run implements [kernel.Host].
func (*Host) Run(context.Context, string, ...string) ([]byte, error) { return nil, syscall.ENOENT }

// Keep implements [kernel.Host].
func (h *Host) Keep(path string) kernel.File { return file{h.Host.Keep(path), h, path} }

type file struct {
	kernel.File
	host *Host
	path string
}

func (f file) Read(buf []byte) ([]byte, error) {
	if err := f.host.call("read " + f.path); err != nil {
		return nil, err
	}
	return f.File.Read(buf)
}

func (f file) Stamp() (kernel.Stamp, error) {
	if err := f.host.call("stamp " + f.path); err != nil {
		return kernel.Stamp{}, err
	}
	return f.File.Stamp()
}

// EthtoolStats implements [kernel.Host].
func (h *Host) EthtoolStats(netdev string) (stats map[string]uint64, err error) {
	if err := h.call("ethtool " + netdev); err != nil {
		return nil, err
	}
	h.locked(func() { stats = maps.Clone(h.ethtool[netdev]) })
	if stats == nil {
		return nil, syscall.EOPNOTSUPP
	}
	return stats, nil
}

// Addresses implements [kernel.Host].
func (h *Host) Addresses(netdev string) (addresses []netip.Addr, _ error) {
	h.locked(func() { addresses = slices.Clone(h.addresses[netdev]) })
	return addresses, nil
}

// Hostname implements [kernel.Host].
func (*Host) Hostname() (string, error) { return "node1", nil }

// UserName implements [kernel.Host].
func (*Host) UserName(uid uint32) (string, error) {
	if uid != 1000 {
		return "", syscall.ENOENT
	}
	return "user1", nil
}

// Now implements [kernel.Host].
func (h *Host) Now() time.Time { return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(h.Uptime()) }

// Uptime implements [kernel.Host].
func (h *Host) Uptime() (uptime time.Duration) {
	h.locked(func() { uptime = h.uptime })
	return uptime
}
