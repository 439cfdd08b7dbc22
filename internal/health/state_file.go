package health

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

const (
	// Root's check and an unprivileged daemon take turns with the files, so all may read them.
	fileMode        = 0o644
	maxRequestsSize = 1 << 20
)

// stateFile is the file with the two beside it: FILE.lock, whose holder alone may write, and
// FILE.forget, in which others ask the holder to forget. Any of its calls can hang with the disk.
type stateFile struct {
	path     string
	readOnly bool
	// open is openRegular, unless a test makes the disk hang.
	open func(path string, flags int) (*os.File, error)
	lock *os.File // nil unless it is held
	// obeyed is what FILE.forget held when it was last read.
	obeyed string
}

var errLocked = errors.New("another process holds its lock; give each daemon and each input a file of its own")

// openRegular follows no link and waits for no pipe, since root may run in another user's folder.
func openRegular(path string, flags int) (*os.File, error) {
	f, err := os.OpenFile(path, flags|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, fileMode)
	if errors.Is(err, syscall.ELOOP) {
		return nil, fmt.Errorf("%s is a link, which is never followed", path)
	} else if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		f.Close()
		return nil, cmp.Or(err, fmt.Errorf("%s is not a regular file", path))
	}
	if flags&os.O_CREATE != 0 {
		_ = f.Chmod(fileMode) // only its owner can, and then has done so
	}
	return f, nil
}

// own takes the lock, unless another process has it.
func (f *stateFile) own() error {
	if f.lock != nil && !f.lockIsInPlace() {
		f.release()
	}
	if f.lock != nil || f.readOnly {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(f.path), 0o755); err != nil {
		return err
	}
	lock, err := f.open(f.path+".lock", os.O_RDONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil
		}
		return err
	}
	f.lock = lock
	return nil
}

func (f *stateFile) lockIsInPlace() bool {
	held, heldErr := f.lock.Stat()
	named, namedErr := os.Stat(f.path + ".lock")
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

func (f *stateFile) release() {
	if f.lock != nil {
		f.lock.Close()
		f.lock = nil
	}
}

// load returns nil if there is no file yet. A file that it cannot use is set aside, or else never written.
func (f *stateFile) load() (*snapshot, error) {
	file, err := f.open(f.path, os.O_RDONLY)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.readOnly = true
		return nil, err
	}
	ownErr := f.own()
	if err != nil {
		return nil, ownErr
	}
	defer file.Close()
	saved, err := unpack(file)
	if err == nil {
		return saved, ownErr
	}
	aside := f.path + ".damaged"
	if !errors.Is(err, errNewerFormat) && f.lock != nil && os.Rename(f.path, aside) == nil {
		return nil, fmt.Errorf("it is damaged (%w), and was set aside as %s; the memory starts anew", err, aside)
	}
	f.release()
	f.readOnly = true
	return nil, err
}

// write replaces the file, unless that must be left alone.
func (f *stateFile) write(content []byte) error {
	if f.readOnly {
		return nil
	}
	if err := f.own(); err != nil || f.lock == nil {
		return cmp.Or(err, errLocked)
	}
	if err := replace(f.path, pack(content)); err != nil {
		// The temporary file's name would make each failure a new line in the log.
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			err = errno
		}
		return fmt.Errorf("it cannot be written: %w", err)
	}
	return f.dropRequests()
}

func replace(path string, content []byte) error {
	pending, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(fileMode))
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // it fails only where the write has
	if _, err := pending.Write(content); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// requests returns the globs to forget that it has not returned before.
func (f *stateFile) requests() []string {
	all := f.readRequests()
	fresh := strings.TrimPrefix(all, f.obeyed)
	f.obeyed = all
	return strings.FieldsFunc(fresh, func(r rune) bool { return r == '\n' })
}

// dropRequests follows a write. Until the state file shows their effect, its readers must obey them too.
func (f *stateFile) dropRequests() error {
	if f.obeyed == "" || f.readRequests() != f.obeyed {
		return nil
	}
	if err := os.Remove(f.path + ".forget"); err != nil {
		return err
	}
	f.obeyed = ""
	return nil
}

func (f *stateFile) readRequests() string {
	file, err := f.open(f.path+".forget", os.O_RDONLY)
	if err != nil {
		return "" // there seldom is one
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, maxRequestsSize))
	return string(content)
}

// Forget asks whoever keeps the state file to clear the past of the devices and ports that match.
func Forget(path string, globs []string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := openRegular(path+".forget", os.O_WRONLY|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return err
	}
	_, err = file.WriteString(strings.Join(globs, "\n") + "\n")
	return cmp.Or(err, file.Close())
}
