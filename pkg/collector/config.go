package collector

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"
)

// Config is the [[inputs.rdmastat]] table. Start from [DefaultConfig]; [New] checks it.
type Config struct {
	// Backends are those to run. If it is nil, they are the registered ones that run by default.
	Backends       []string     `toml:"backends"`
	DeviceInclude  []string     `toml:"device_include"`
	DeviceExclude  []string     `toml:"device_exclude"`
	Representors   bool         `toml:"representors"`
	CounterInclude []string     `toml:"counter_include"`
	CounterExclude []string     `toml:"counter_exclude"`
	SlowCounters   SlowCounters `toml:"slow_counters"`
	VendorTags     []string     `toml:"vendor_tags"`
	Rates          bool         `toml:"rates"`
	Timeout        Duration     `toml:"timeout"`
	SlowInterval   Duration     `toml:"slow_interval"`
	HostSys        string       `toml:"host_sys"`
	HostProc       string       `toml:"host_proc"`
	Replay         string       `toml:"replay"`
	StateDirectory string       `toml:"state_directory"`

	// Backend holds each backend's own table, which only that backend can check.
	Backend map[string]map[string]any `toml:"backend"`
	Vendor  map[string]VendorConfig   `toml:"vendor"`
	Device  []DeviceConfig            `toml:"device"`
}

// VendorConfig sets the tags of one vendor's devices.
type VendorConfig struct {
	// VendorTags replaces the global selection, unless it is nil.
	VendorTags []string          `toml:"vendor_tags"`
	StaticTags map[string]string `toml:"static_tags"`
}

// DeviceConfig gives fixed tags to the devices whose names match.
type DeviceConfig struct {
	Match      []string          `toml:"match"`
	StaticTags map[string]string `toml:"static_tags"`
}

const defaultSlowInterval = time.Minute

// DefaultConfig returns the defaults, with the roots taken from $HOST_SYS and $HOST_PROC
// where those are set.
func DefaultConfig() Config {
	return Config{
		Backends:     defaultBackends(),
		Representors: true,
		VendorTags:   []string{"vendor", "driver"},
		Timeout:      Duration(5 * time.Second),
		SlowInterval: Duration(defaultSlowInterval),
		HostSys:      cmp.Or(os.Getenv("HOST_SYS"), "/sys"),
		HostProc:     cmp.Or(os.Getenv("HOST_PROC"), "/proc"),
	}
}

// SlowCounters chooses the counters that are read only each slow_interval. It holds globs on the
// kernel's names, or "minor" for all of counters/ but the bytes, the packets and link_downed.
type SlowCounters []string

const minorCounters = "minor"

// UnmarshalTOML lets "minor" be written without brackets. Telegraf's parser calls it, and so does ours.
func (s *SlowCounters) UnmarshalTOML(decode func(any) error) error {
	var (
		word string
		list []string
	)
	switch {
	case decode(&word) == nil && word == minorCounters:
		*s = SlowCounters{word}
	case decode(&list) == nil:
		*s = list
	default:
		return errors.New(`write "minor", or a list of globs in brackets, such as ["port_rcv_*", "VL15_dropped"]`)
	}
	return nil
}

// Duration is a length of time, written as in Telegraf: "1m30s", "1d", or a number of seconds.
type Duration time.Duration

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	s := strings.TrimSpace(string(text))
	if parsed, err := time.ParseDuration(s); err == nil {
		*d = Duration(parsed)
		return nil
	}
	unit := time.Second
	if days, ok := strings.CutSuffix(s, "d"); ok {
		s, unit = days, 24*time.Hour
	}
	n, err := strconv.ParseFloat(s, 64)
	if err != nil || math.IsNaN(n) || math.Abs(n*float64(unit)) >= math.MaxInt64 {
		return fmt.Errorf(`%.64q is not a duration; write one such as "10s", "500ms" or "1m30s"`, text)
	}
	*d = Duration(math.Round(n * float64(unit)))
	return nil
}

func (d Duration) String() string { return time.Duration(d).String() }
