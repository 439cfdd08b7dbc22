package kernel

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// maxKeptBytes bounds the kernel's memory. Each open sysfs file holds a page, which has
	// 64 KiB on many arm64 hosts.
	maxKeptBytes = 64 << 20
	// spared descriptors are left to a Telegraf that hosts us.
	spared = 4096
)

// kept counts the descriptors that stay open between polls, over all the collectors in the process.
var kept atomic.Int64

func budget() int64 {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return budgetFor(limit.Cur, uint64(os.Getpagesize()))
}

// budgetFor gives a quarter of a low limit and all but the spared of a high one, as far as the memory goes.
func budgetFor(limit, pageSize uint64) int64 {
	return int64(min(limit-min(limit/4*3, spared), maxKeptBytes/pageSize))
}

// keptFile reads a sysfs value with one system call: a pread at offset 0 makes the kernel
// produce it anew. Past the budget it opens and closes the file each time.
type keptFile struct {
	host *liveHost
	path string
	fd   int
	held bool // fd stays open between calls
	used bool
}

func (h *liveHost) Keep(path string) File { return &keptFile{host: h, path: path} }

func (f *keptFile) Read(buf []byte) ([]byte, error) {
	if err := f.open(unix.O_RDONLY); err != nil {
		return nil, err
	}
	// A poll is mostly this call, so the first try takes the shortest way to the kernel.
	n, err := syscall.Pread(f.fd, buf, 0)
	if err != nil && errors.Is(err, unix.EINTR) {
		n, err = uninterrupted(func() (int, error) { return unix.Pread(f.fd, buf, 0) })
	}
	// A descriptor that has failed is not kept: once its device is gone, it fails for good.
	keep := err == nil
	if !keep && errors.Is(err, unix.ESPIPE) {
		n, err = uninterrupted(func() (int, error) { return unix.Read(f.fd, buf) })
	}
	f.finish(keep)
	switch {
	case err != nil:
		return nil, err
	case n == len(buf):
		return nil, ErrTooLarge
	}
	return buf[:n], nil
}

func (f *keptFile) Stamp() (Stamp, error) {
	if err := f.open(unix.O_PATH | unix.O_DIRECTORY); err != nil {
		return Stamp{}, err
	}
	var stat unix.Stat_t
	err := unix.Fstat(f.fd, &stat)
	f.finish(err == nil)
	return Stamp{Inode: stat.Ino, Changed: stat.Ctim.Nano()}, err
}

func (f *keptFile) open(flags int) (err error) {
	if !f.held {
		f.fd, err = open(f.host.locate(f.path), flags)
	}
	return err
}

// finish keeps the descriptor only from the second use on. A single poll then never grows the
// descriptor table, which stalls a threaded process for milliseconds at each doubling.
func (f *keptFile) finish(keep bool) {
	switch {
	case f.held && !keep:
		f.Close()
	case f.held:
	case keep && f.used && f.host.reserve():
		f.held = true
	default:
		closeFD(f.fd)
	}
	f.used = true
}

func (h *liveHost) reserve() bool {
	if kept.Add(1) > h.budget {
		kept.Add(-1)
		return false
	}
	return true
}

func (f *keptFile) Close() {
	if f.held {
		closeFD(f.fd)
		kept.Add(-1)
		f.held = false
	}
}
