package collector

import (
	"cmp"
	"errors"
	"os"
	"time"

	"github.com/rdmastat/rdmastat/internal/option"
)

// Config is the keys of the [[inputs.rdmastat]] table that say what is read. Start from
// [DefaultConfig]; [New] checks it.
type Config struct {
	// Backends are those to run. If it is nil, they are the registered ones that run by default.
	Backends       []string        `toml:"backends"`
	DeviceInclude  []string        `toml:"device_include"`
	DeviceExclude  []string        `toml:"device_exclude"`
	Representors   bool            `toml:"representors"`
	CounterInclude []string        `toml:"counter_include"`
	CounterExclude []string        `toml:"counter_exclude"`
	SlowCounters   slowCounters    `toml:"slow_counters"`
	Timeout        option.Duration `toml:"timeout"`
	SlowInterval   option.Duration `toml:"slow_interval"`
	HostSys        string          `toml:"host_sys"`
	HostProc       string          `toml:"host_proc"`

	// Backend holds each backend's own table, which only that backend can check.
	Backend map[string]map[string]any `toml:"backend"`
}

const defaultSlowInterval = time.Minute

// DefaultConfig returns the defaults, with the roots taken from $HOST_SYS and $HOST_PROC
// where those are set.
func DefaultConfig() Config {
	return Config{
		Backends:     defaultBackends(),
		Representors: true,
		Timeout:      option.Duration(5 * time.Second),
		SlowInterval: option.Duration(defaultSlowInterval),
		HostSys:      cmp.Or(os.Getenv("HOST_SYS"), "/sys"),
		HostProc:     cmp.Or(os.Getenv("HOST_PROC"), "/proc"),
	}
}

// slowCounters chooses the counters that are read only each slow_interval. It holds globs on the
// kernel's names, or "minor" for all of counters/ but the bytes, the packets and link_downed.
type slowCounters []string

const minorCounters = "minor"

// UnmarshalTOML lets "minor" be written without brackets. Telegraf's parser calls it, and so does ours.
func (s *slowCounters) UnmarshalTOML(decode func(any) error) error {
	var (
		word string
		list []string
	)
	switch {
	case decode(&word) == nil && word == minorCounters:
		*s = slowCounters{word}
	case decode(&list) == nil:
		*s = list
	default:
		return errors.New(`write "minor", or a list of globs in brackets, such as ["port_rcv_*", "VL15_dropped"]`)
	}
	return nil
}
