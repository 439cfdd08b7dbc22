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
	lock     *os.File // nil unless it is held
}

// openRegular follows no link and waits for no pipe, since root may run in another user's folder.
func openRegular(path string, flags int) (*os.File, error) {
	f, err := os.OpenFile(path, flags|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, fileMode)
	if err != nil {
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
	lock, err := openRegular(f.path+".lock", os.O_RDONLY|os.O_CREATE)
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
	file, err := openRegular(f.path, os.O_RDONLY)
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

func (f *stateFile) write(content []byte) error {
	if err := f.own(); err != nil || f.lock == nil {
		return err
	}
	pending, err := renameio.NewPendingFile(f.path,
		renameio.WithTempDir(filepath.Dir(f.path)), renameio.WithStaticPermissions(fileMode))
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // it fails only where the write has
	if _, err := pending.Write(pack(content)); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// requests returns the globs to forget. The lock's holder also takes them away.
func (f *stateFile) requests() []string {
	file, err := openRegular(f.path+".forget", os.O_RDONLY)
	if err != nil {
		return nil
	}
	defer file.Close()
	if f.lock != nil && os.Remove(file.Name()) != nil {
		return nil // they would be obeyed over and over
	}
	content, _ := io.ReadAll(io.LimitReader(file, maxRequestsSize))
	return strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
}

// Forget asks whoever keeps the state file to clear the past of the devices and ports that match.
func Forget(path string, globs []string) error {
	file, err := openRegular(path+".forget", os.O_WRONLY|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return err
	}
	_, err = file.WriteString(strings.Join(globs, "\n") + "\n")
	return cmp.Or(err, file.Close())
}
