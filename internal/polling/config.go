// Package polling has what the program around a collector tells it: what to read, and how a host
// wants to be read. A backend in another module needs none of it.
package polling

import (
	"cmp"
	"errors"
	"os"
	"time"

	"github.com/rdmastat/rdmastat/internal/option"
)

// Config is the keys of the [[inputs.rdmastat]] table that say what is read. Start from
// [DefaultConfig]; collector.New checks it.
type Config struct {
	Backends       []string        `toml:"backends"`
	DeviceInclude  []string        `toml:"device_include"`
	DeviceExclude  []string        `toml:"device_exclude"`
	Representors   bool            `toml:"representors"`
	CounterInclude []string        `toml:"counter_include"`
	CounterExclude []string        `toml:"counter_exclude"`
	SlowCounters   SlowCounters    `toml:"slow_counters"`
	Timeout        option.Duration `toml:"timeout"`
	SlowInterval   option.Duration `toml:"slow_interval"`
	HostSys        string          `toml:"host_sys"`
	HostProc       string          `toml:"host_proc"`

	// Backend holds each backend's own table, which only that backend can check.
	Backend map[string]map[string]any `toml:"backend"`
}

// DefaultSlowInterval also stands in for a SlowInterval of 0.
const DefaultSlowInterval = time.Minute

// DefaultConfig returns the defaults, with the roots taken from $HOST_SYS and $HOST_PROC
// where those are set.
func DefaultConfig(backends []string) Config {
	return Config{
		Backends:     backends,
		Representors: true,
		Timeout:      option.Duration(5 * time.Second),
		SlowInterval: option.Duration(DefaultSlowInterval),
		HostSys:      cmp.Or(os.Getenv("HOST_SYS"), "/sys"),
		HostProc:     cmp.Or(os.Getenv("HOST_PROC"), "/proc"),
	}
}

// Options are what a command, and not the configuration, decides.
type Options struct {
	// Unabridged is for showing the host to a person. The backends then set aside the options that
	// only keep a database small, and keep those that say what must not be read. Every counter is read
	// in every poll.
	Unabridged bool
	// SurveyInterval, if positive, replaces that of every survey, and NoSurveys turns them off.
	SurveyInterval time.Duration
	NoSurveys      bool
	// History has the polls read what only the history needs: addresses, announcements and the devices' users.
	History bool
	// Brief says that the program ends too soon to hear what comes by itself, such as LLDP.
	Brief bool
}

// SlowCounters chooses the counters that are read only each slow_interval. It holds globs on the
// kernel's names, or "minor" for all of counters/ but the bytes, the packets and link_downed.
type SlowCounters []string

// MinorCounters is that word.
const MinorCounters = "minor"

// UnmarshalTOML lets "minor" be written without brackets. Telegraf's parser calls it, and so does ours.
func (s *SlowCounters) UnmarshalTOML(decode func(any) error) error {
	var (
		word string
		list []string
	)
	switch {
	case decode(&word) == nil && word == MinorCounters:
		*s = SlowCounters{word}
	case decode(&list) == nil:
		*s = list
	default:
		return errors.New(`write "minor", or a list of globs in brackets, such as ["port_rcv_*", "VL15_dropped"]`)
	}
	return nil
}
