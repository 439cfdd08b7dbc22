// Package store keeps rdmastat's files: it finds the state directory, and has atomic files, locks
// and a checksummed log.
package store

import (
	"os"
	"path/filepath"
	"strings"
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
