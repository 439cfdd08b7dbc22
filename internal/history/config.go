// Package history keeps a host's frames on disk, and tells what happened in a window of time.
//
// A [Recorder] writes what each poll saw, and needs to know nothing of earlier processes. Events come
// about when a [Source] is read, from the differences between its polls, and so span restarts and reboots.
package history

import (
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/rdmastat/rdmastat/internal/option"
)

// Sample is the history table with every key, each commented out at its default.
//
//go:embed sample.conf
var Sample string

const (
	minRetention = time.Minute
	minSize      = 1 << 20
)

// Config is the [inputs.rdmastat.history] table. Start from [DefaultConfig].
type Config struct {
	Enabled   bool            `toml:"enabled"`
	Retention option.Duration `toml:"retention"`
	MaxSize   option.Size     `toml:"max_size"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config {
	return Config{Enabled: true, Retention: option.Duration(14 * 24 * time.Hour), MaxSize: 128 << 20}
}

// Check reports all that is wrong. Each part of its error begins with its key.
func (c Config) Check() error {
	var errs []error
	if time.Duration(c.Retention) < minRetention {
		errs = append(errs, fmt.Errorf(`retention: %v is under a minute; write one such as "336h", `+
			"or set enabled = false", c.Retention))
	}
	if c.MaxSize < minSize {
		errs = append(errs, fmt.Errorf(`max_size: %d bytes are under 1MiB; write a size such as "128MiB"`, c.MaxSize))
	}
	return option.Within("history", errors.Join(errs...))
}

// Directory returns where a state directory has its history.
func Directory(stateDirectory string) string { return filepath.Join(stateDirectory, "history") }
