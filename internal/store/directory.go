// Package store keeps rdmastat's files: it finds the state directory, and has atomic files, locks
// and a checksummed log.
package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// SystemDirectory is the state directory of root and of the packaged service.
const SystemDirectory = "/var/lib/rdmastat"

// GivenDirectory returns the one that $STATE_DIRECTORY names, or "".
func GivenDirectory() string {
	// systemd joins a unit's directories with colons.
	first, _, _ := strings.Cut(os.Getenv("STATE_DIRECTORY"), ":")
	return first
}

// DefaultDirectory returns the state directory for a configuration that names none. It is empty
// for a user who has no home.
func DefaultDirectory() string {
	if dir := GivenDirectory(); dir != "" {
		return dir
	}
	if os.Geteuid() == 0 {
		return SystemDirectory
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "rdmastat")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "state", "rdmastat")
	}
	return ""
}

// MakeDirectory makes a directory that is missing, with a mode that the umask does not narrow: a
// scheduler's check may be the first to run, and every user's must get in. Its parents follow the umask.
func MakeDirectory(dir string) error {
	const mode = 0o755
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(dir, mode) // which says what is in the way
	}
	if err := os.MkdirAll(dir, mode); err != nil {
		return err
	}
	if made, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0); err == nil {
		_ = made.Chmod(mode) // a file system without modes can still hold the files
		made.Close()
	}
	return nil
}

// makeSharedDirectory makes a missing directory for files of a mode. Making the first of those reports any error.
func makeSharedDirectory(dir string, fileMode fs.FileMode) {
	if MakeDirectory(filepath.Dir(dir)) != nil || os.Mkdir(dir, 0o700) != nil {
		return
	}
	if made, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0); err == nil {
		share(made, fileMode|fileMode&0o444>>2)
		made.Close()
	}
}

// share is for a file that this process has just made. A file system without modes can still hold it.
func share(made *os.File, mode fs.FileMode) {
	_ = made.Chmod(mode)
	if above, err := os.Stat(filepath.Dir(made.Name())); err == nil && os.Geteuid() == 0 {
		if owner := above.Sys().(*syscall.Stat_t); owner.Uid != 0 {
			_ = made.Chown(int(owner.Uid), int(owner.Gid))
		}
	}
}
