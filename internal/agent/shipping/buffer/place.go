package buffer

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/store"
)

const (
	spoolSuffix = ".spool"
	// configName is the file in a spool that holds the path of the configuration that filled it.
	configName    = "config"
	maxConfigSize = 4096
)

// Place says where a spool is, and whose. The zero Place is that of no spool.
type Place struct {
	Path string
	// Config is the absolute path of the configuration file, if there is one.
	Config string
	// Shared is set in the state directory, where the programs of several users meet.
	Shared bool
	// former is where an explicit directory would have put the spool.
	former string
}

// Named returns the place of an output's spool in a directory that its configuration names.
func Named(directory, output, config string) Place {
	return Place{Path: filepath.Join(directory, url.PathEscape(output)+spoolSuffix), Config: config}
}

// Default returns the place of an output's spool in the state directory. Each configuration file
// has its own, whatever is written in it, and another when root runs it.
func Default(directory, output, config string) Place {
	sum := sha256.Sum256(fmt.Append(nil, config, os.Geteuid() == 0))
	p := Named(directory, fmt.Sprintf("%s.%x", output, sum[:4]), config)
	p.Shared, p.former = true, Named(directory, output, config).Path
	return p
}

// checkOwner keeps a process out of another user's directory. That user could not read or delete
// what it left there, and could lead it astray with a symbolic link.
func (p Place) checkOwner() error {
	check := func(path string, stat func(string) (fs.FileInfo, error)) error {
		if info, err := stat(path); err == nil && owner(info) != os.Geteuid() && owner(info) != 0 {
			return fmt.Errorf("%s belongs to another user (%d)", path, owner(info))
		}
		return nil
	}
	if p.Shared {
		if err := check(filepath.Dir(p.Path), os.Stat); err != nil {
			return err
		}
	}
	return check(p.Path, os.Lstat)
}

func owner(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// adopt takes over what this user left while the configuration still named the state directory
// as its buffer_directory.
func (p Place) adopt() error {
	if p.former == "" || exists(p.Path) {
		return nil
	}
	if config, err := configOf(p.former); err != nil || config != "" && config != p.Config {
		return nil // it is not ours
	}
	for _, lock := range []string{filepath.Join(p.former, store.StateName), p.former} {
		held, err := store.OpenLocked(lock, syscall.O_NOFOLLOW)
		if errors.Is(err, store.ErrLocked) {
			return nil
		}
		defer held.Close()
	}
	// The spool itself goes last, so that the next start finishes what a crash cut short.
	for _, suffix := range []string{format1Suffix, ""} {
		if info, err := os.Lstat(p.former + suffix); err == nil && owner(info) == os.Geteuid() {
			if err := os.Rename(p.former+suffix, p.Path+suffix); err != nil {
				return err
			}
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// recordConfig writes the file configName. It has no error, since a full disk must not hold up delivery.
func (p Place) recordConfig() {
	if config, _ := configOf(p.Path); config != p.Config {
		path := filepath.Join(p.Path, configName)
		store.RemoveTemporaryFiles(path)
		_ = store.WriteFile(path, []byte(p.Config+"\n"), spoolFormat.Mode)
	}
}

// configOf returns "" for a spool that does not say.
func configOf(spool string) (string, error) {
	text, err := store.ReadFile(filepath.Join(spool, configName), maxConfigSize)
	if store.IsMissing(err) {
		return "", nil
	}
	return strings.TrimSuffix(string(text), "\n"), err
}

// Strays returns the spools beside those in use that nothing will send, as after an output or the
// configuration file was renamed between two runs.
func Strays(used []Place) (paths []string) {
	if len(used) == 0 {
		return nil
	}
	directory := filepath.Dir(used[0].Path)
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		path := filepath.Join(directory, entry.Name())
		if !strings.HasSuffix(path, spoolSuffix) || slices.ContainsFunc(used, func(p Place) bool { return p.Path == path }) {
			continue
		}
		if config, err := configOf(path); err == nil && (config == used[0].Config || !exists(config)) {
			paths = append(paths, path)
		}
	}
	return paths
}
