package kernel

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/host/limit"
)

// Files are read with plain system calls. Package os would add several calls to each, and
// hand sysfs files to its poller, which waits for ever on one that answers EAGAIN.

// maxEntries bounds a listing.
const maxEntries = 1 << 16

func (h *liveHost) ReadFile(path string) ([]byte, error) {
	fd, err := open(h.locate(path), unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer closeFD(fd)

	var content []byte
	// debugfs flow files yield their text only to a first read that can hold all of it.
	var page [4096]byte
	for {
		n, err := uninterrupted(func() (int, error) { return unix.Read(fd, page[:]) })
		switch {
		case err != nil:
			return nil, err
		case n == 0:
			return content, nil
		case len(content)+n > limit.FileSize:
			return nil, ErrTooLarge
		}
		content = append(content, page[:n]...)
	}
}

func (h *liveHost) ReadAt(path string, offset int64, length int) ([]byte, error) {
	fd, err := open(h.locate(path), unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer closeFD(fd)
	content := make([]byte, length)
	n, err := uninterrupted(func() (int, error) { return unix.Pread(fd, content, offset) })
	return content[:max(n, 0)], err
}

func (h *liveHost) ReadDir(path string) ([]Entry, error) {
	fd, err := open(h.locate(path), unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer closeFD(fd)

	entries := make([]Entry, 0, 16)
	var page [4096]byte
	for len(entries) <= maxEntries {
		n, err := uninterrupted(func() (int, error) { return unix.Getdents(fd, page[:]) })
		if err != nil {
			return nil, err
		}
		if n == 0 {
			slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Name, b.Name) })
			return entries, nil
		}
		entries = appendEntries(entries, page[:n])
	}
	return nil, ErrTooLarge
}

// appendEntries decodes struct linux_dirent64, whose inode numbers package os does not show.
func appendEntries(entries []Entry, page []byte) []Entry {
	const lengthAt, nameAt = 16, 19
	for len(page) > 0 {
		record := page[:binary.NativeEndian.Uint16(page[lengthAt:])]
		page = page[len(record):]
		name, _, _ := bytes.Cut(record[nameAt:], []byte{0})
		if string(name) != "." && string(name) != ".." {
			entries = append(entries, Entry{Name: string(name), Inode: binary.NativeEndian.Uint64(record)})
		}
	}
	return entries
}

func open(path string, flags int) (int, error) {
	return uninterrupted(func() (int, error) { return unix.Open(path, flags|unix.O_CLOEXEC|unix.O_NOCTTY, 0) })
}

// closeFD ignores the result: nothing was written, and Linux frees the descriptor regardless.
func closeFD(fd int) { _ = unix.Close(fd) }

// uninterrupted repeats a call that a signal cut short, though not for ever: a driver can
// give EINTR as its own answer.
func uninterrupted(call func() (int, error)) (n int, err error) {
	for range 16 {
		n, err = call()
		if err == nil || !errors.Is(err, unix.EINTR) {
			break
		}
	}
	return n, err
}
