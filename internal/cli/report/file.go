package report

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/store"
)

// A prolog runs as root, perhaps in a directory in which others can make links. So no link is
// followed, and no file is opened for writing but a new one.

var errNotRegular = errors.New("is not a regular file; a link is never followed, and a device never replaced")

// WriteFile makes or replaces a regular file, all at once.
func WriteFile(path string, content []byte) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fileError(path, errNotRegular)
	}
	return fileError(path, store.WriteUserFile(path, content))
}

// readFile reads a regular file that is ours or root's.
func readFile(path string, limit int) ([]byte, error) {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errNotRegular
	}
	f, err := store.Open(path, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if owner := info.Sys().(*syscall.Stat_t).Uid; owner != 0 && int(owner) != os.Geteuid() {
		return nil, fmt.Errorf("belongs to user %d, who could have put anything in it", owner)
	}
	content, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if len(content) > limit {
		return nil, fmt.Errorf("is larger than %d MiB, so it %w", limit>>20, errDamaged)
	}
	return content, err
}

// fileError names the user's file in place of a temporary one.
func fileError(path string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
