package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// ErrLocked says that another process, or another part of this one, holds a lock.
var ErrLocked = errors.New("another process holds its lock")

// Lock is a lock file that is held. A nil Lock is one that is not.
type Lock struct{ file *os.File }

// TryLock takes a lock file without waiting, and makes it and its directory if need be.
func TryLock(path string) (*Lock, error) { return try(path, syscall.LOCK_EX) }

// TryShare is like TryLock, and keeps out only those who call that.
func TryShare(path string) (*Lock, error) { return try(path, syscall.LOCK_SH) }

func try(path string, how int) (*Lock, error) {
	if err := MakeDirectory(filepath.Dir(path)); err != nil {
		return nil, err
	}
	file, err := Open(path, os.O_RDONLY|os.O_CREATE|os.O_EXCL, 0o600)
	created := err == nil
	if errors.Is(err, fs.ErrExist) {
		file, err = Open(path, os.O_RDONLY, 0)
	}
	if err != nil {
		return nil, err
	}
	// Root must not give away a file that it only found: that may be a hard link to any other.
	if created || os.Geteuid() != 0 {
		shareWithWriters(file, filepath.Dir(path))
	}
	if err := tryFlock(file, how); err != nil {
		file.Close()
		return nil, err
	}
	return &Lock{file}, nil
}

func tryFlock(file *os.File, how int) error {
	err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrLocked
	}
	return err
}

// shareWithWriters opens a lock file to those who may write its directory, and to nobody else, since
// whoever can open it can hold it. Each step fails for a user who has no right to it, which is no harm.
func shareWithWriters(file *os.File, dir string) {
	info, err := os.Stat(dir)
	if err != nil {
		return
	}
	owner, write := info.Sys().(*syscall.Stat_t), info.Mode()&0o022
	_ = file.Chown(-1, int(owner.Gid))
	_ = file.Chown(int(owner.Uid), -1)
	_ = file.Chmod(0o600 | write | write<<1)
}

// Held reports whether the lock still keeps others out, which ends when its file is deleted.
func (l *Lock) Held() bool { return l != nil && isAt(l.file, l.file.Name()) }

// isAt reports whether path leads to an open file.
func isAt(file *os.File, path string) bool {
	open, openErr := file.Stat()
	named, namedErr := os.Stat(path)
	return openErr == nil && namedErr == nil && os.SameFile(open, named)
}

// Release lets go of the lock.
func (l *Lock) Release() {
	if l != nil {
		l.file.Close()
	}
}
