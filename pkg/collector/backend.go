package collector

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// ErrAbsent is how a backend says that the host or a device lacks what it reads.
// An error that matches [fs.ErrPermission] makes the backend "denied", and any other "failed".
// A single value that cannot be read is no error: pass it to [Report.Unreadable] and go on.
var ErrAbsent = errors.New("not available")

// Backend is one source of facts. The collector contains its panics and does not wait for it
// beyond the deadline; when ctx has ended, it should ask the kernel for nothing more.
type Backend interface {
	// Open returns the reader of one device, or nil if there is nothing to read. It is called
	// for many devices at once, and again when a device's identity changes.
	Open(dev *Device) Reader
	// ReadHost reports what belongs to no one device, once a poll, after the devices. Unless
	// a device fared worse, its error is the backend's status.
	ReadHost(ctx context.Context, r *Report) error
	// Close releases what the backend holds. Readers that hang may outlive it.
	Close()
}

// Reader reads one device. At each stage the backends run in their [Plugin.Order].
type Reader interface {
	// Read reports the facts of one stage. While a call for a later stage hangs, calls for
	// StageCounters go on, so that stage must share no unguarded state with the others.
	Read(ctx context.Context, stage Stage, r *Report) error
	// Close is called once all other calls have returned.
	Close()
}

// SlowReader is a [Reader] with values that change slowly, or are costly to read.
type SlowReader interface {
	// SlowReadings is called once, right after Open.
	SlowReadings() []SlowReading
}

// SlowReading is run each slow_interval in the background, after the counters and beside any other
// call. It has the device's timeout, and if it hangs it costs only its own values.
type SlowReading struct {
	// Name tells it from the backend's others, and is the subject of its timeout.
	Name string
	// Once has it run only until it has given a point, for each registration of the device.
	Once bool
	// Read reports points and problems only. They hold until the next reading ends.
	Read func(ctx context.Context, r *Report) error
}

// Stage orders the reads of one device, so that those least likely to hang come first.
type Stage uint8

// The stages. A management function has only StageState.
const (
	StageCounters Stage = iota // reads that involve only the device
	StageState                 // reads that may wait for a host-wide lock
	StageNetdev                // reads that hold such a lock while they wait for firmware
)

// Env is what a backend gets from the collector.
type Env struct {
	Host kernel.Host
	// Recording asks the backend to read all that any of its options could ask for.
	Recording bool
	// Unabridged says that the host is shown to a person. Set aside the options that only keep a
	// database small, and keep those that say what must not be read.
	Unabridged bool
	// Brief says that the program ends too soon to hear what comes by itself, such as LLDP.
	Brief bool
	// History says that a history is kept, so that what only it needs is worth reading.
	History bool
	// Listed says that the configuration has the backend on. One that is off is still made to check
	// its table, to explain itself and for a recording.
	Listed bool
	// SlowInterval is the time between two runs of a [SlowReading].
	SlowInterval time.Duration
	// Timeout is the time that the reading of a device may take.
	Timeout time.Duration

	listed   []string
	options  map[string]any
	counters option.Filter
	devices  *atomic.Pointer[[]string]
}

// of returns one backend's Env.
func (e Env) of(backend string, tables map[string]map[string]any) *Env {
	e.options, e.Listed = tables[backend], slices.Contains(e.listed, backend)
	return &e
}

// FiltersCounters reports whether [Env.WantsCounter] can say no.
func (e *Env) FiltersCounters() bool {
	return !e.counters.Include.Empty() || !e.counters.Exclude.Empty()
}

// Decode binds the backend's table to a struct with toml tags, and refuses unknown keys.
func (e *Env) Decode(options any) error { return option.Decode(e.options, options) }

// WantsCounter reports whether a raw counter name passes the filters. One that does not
// should not be read.
func (e *Env) WantsCounter(name string) bool { return e.counters.Pass(name) }

// DevicePaths returns the sysfs directories of the present devices that pass the filters.
func (e *Env) DevicePaths() []string { return *e.devices.Load() }
