package store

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

// ErrTooLarge is the error of [ReadFile] for a file above its limit.
var ErrTooLarge = errors.New("the file is too large")

// Open opens a regular file. It follows no link and waits for no pipe, since root may run in
// another user's directory.
func Open(path string, flags int, mode fs.FileMode) (*os.File, error) {
	f, err := os.OpenFile(path, flags|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, mode)
	if errors.Is(err, syscall.ELOOP) {
		return nil, fmt.Errorf("%s is a link, which is never followed", path)
	} else if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		f.Close()
		return nil, cmp.Or(err, fmt.Errorf("%s is not a regular file", path))
	}
	return f, nil
}

// ReadFile reads a regular file of at most limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := Open(path, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(content)) > limit {
		return nil, ErrTooLarge
	}
	return content, err
}

// IsMissing reports whether an error proves that there is no such file.
func IsMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// WriteFile replaces a file atomically, with a mode that the umask does not narrow.
func WriteFile(path string, content []byte, mode fs.FileMode) error {
	return writeFile(path, content, renameio.WithStaticPermissions(mode))
}

// WriteUserFile is [WriteFile] for a file that the user has asked for, whose umask decides who may read it.
func WriteUserFile(path string, content []byte) error {
	return writeFile(path, content, renameio.WithPermissions(0o644))
}

// PendingFile takes another's place with CloseAtomicallyReplace. Its maker defers Cleanup.
type PendingFile = renameio.PendingFile

// CreatePending is [WriteFile] for content that comes bit by bit.
func CreatePending(path string, mode fs.FileMode) (*PendingFile, error) {
	return createPending(path, renameio.WithStaticPermissions(mode))
}

func createPending(path string, mode renameio.Option) (*PendingFile, error) {
	return renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), mode)
}

func writeFile(path string, content []byte, mode renameio.Option) error {
	pending, err := createPending(path, mode)
	if err != nil {
		return withoutPath(err)
	}
	defer pending.Cleanup() //nolint:errcheck // it fails only where the write has
	if _, err := pending.Write(content); err != nil {
		return withoutPath(err)
	}
	return withoutPath(pending.CloseAtomicallyReplace())
}

// withoutPath drops the temporary file's random name, which would make each failure a new line in a log.
func withoutPath(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

// RemoveTemporaryFiles removes what killed calls of [WriteFile] have left beside a file. The caller
// must be the only one that may write that file.
func RemoveTemporaryFiles(path string) {
	dir := filepath.Dir(path)
	entries, _ := os.ReadDir(dir) // the next write reports a directory that is unusable
	for _, entry := range entries {
		number, ok := strings.CutPrefix(entry.Name(), "."+filepath.Base(path))
		if ok && number != "" && strings.Trim(number, "0123456789") == "" {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
