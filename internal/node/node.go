// Package node is a poll of one host as plain data. A [Snapshot] is what the poll read, and a [Frame]
// adds its deltas, the owners of its traffic and its verdict.
//
// Neither holds a cycle, a func or an error, so both can be stored and compared. Neither changes once
// it is handed on, and successive ones share what has not changed. Their text is as the host gave it,
// so clean it for where it is shown.
package node

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Optional is a value that may not be known.
type Optional[T any] struct {
	Value T
	Known bool
}

// Some returns a value that is known.
func Some[T any](value T) Optional[T] { return Optional[T]{value, true} }

// Poll is what a Snapshot and its Frame say of the host as a whole.
type Poll struct {
	// Host is the value of the host tag.
	Host string
	Time time.Time
	// Uptime is the same moment on a clock that never steps. Only the time between two polls of one
	// process means anything.
	Uptime time.Duration
	Boot   Boot
	// Backends are all that are registered, in the order in which they run.
	Backends []Backend
	// Excluded names the devices that the filters kept out.
	Excluded []string
	// Unbound are the RDMA cards that have no driver at all, by address, as of the last slow_interval.
	Unbound []UnboundCard
	// Deviceless are those that have a driver, and no RDMA device here.
	Deviceless []DevicelessCard
	// KernelLog is empty without the kmsg backend.
	KernelLog KernelLog
	// Addresses may be nil. They and Carriers, which came since the poll before, are read only for the history.
	Addresses *Addresses
	Carriers  []CarrierChange
	// Records and Problems are those about no one device.
	Records  []Record
	Problems []Problem
}

// Boot tells one boot of the host from another. It is empty if it cannot be read.
type Boot struct {
	ID string
	// Age is the time since the host booted.
	Age time.Duration
}

// UnboundCard is a PCI function of a known RDMA card that no driver has taken.
type UnboundCard struct {
	PCIAddress string
	// Vendor is as in [Identity].
	Vendor string
}

// DevicelessCard is such a function that has a driver, and no RDMA device in this network namespace.
type DevicelessCard struct {
	UnboundCard
	Driver string
	// Lent says that a guest or a pod has it.
	Lent bool
	// Expected says that it is good for nothing but RDMA, or that its like elsewhere in the host has a device.
	Expected bool
}

// Listed reports whether the poll's devices are all that the host has.
func (p *Poll) Listed() bool {
	return !slices.ContainsFunc(p.Problems, func(p Problem) bool {
		return p.Backend == "" && p.Device == "" && p.Cause >= TimedOut
	})
}

// BackendState is how a backend fared in a poll.
type BackendState string

// The states. All but BackendOff are values of the status field of rdma_collector.
const (
	BackendOff    BackendState = "off"
	BackendOK     BackendState = "ok"
	BackendAbsent BackendState = "absent"
	BackendDenied BackendState = "denied"
	BackendFailed BackendState = "failed"
)

// BackendInfo is what a backend says of itself when it is registered.
type BackendInfo struct {
	Name, Summary, Examines string
	Default                 bool
	// Meanings are those of all its fields.
	Meanings []metric.Meaning
}

// Backend is one backend in one poll.
type Backend struct {
	*BackendInfo
	State BackendState
	// Took is summed over the devices, without what runs in the background.
	Took                 time.Duration
	Unreadable, Timeouts int64
	// Facts are the fields that it adds to rdma_collector.
	Facts []metric.Field
}

// Reads reports whether any backend that is on has a field of the given meaning.
func (p *Poll) Reads(meaning metric.Meaning) bool {
	return slices.ContainsFunc(p.Backends, func(b Backend) bool {
		return b.State != BackendOff && slices.Contains(b.Meanings, meaning)
	})
}

// CannotOpen reports whether a device that the poll lacks is still listed, and could not be opened.
func (p *Poll) CannotOpen(device string) bool {
	return slices.ContainsFunc(p.Problems, func(problem Problem) bool { return problem.Device == device })
}

// Record is a row of a backend's own measurement, as the backend gave it: without the tags of the
// host, the device and the port, and with its names unchecked.
type Record struct {
	Backend string
	Port    int // or NoPort
	metric.Point
	// Cached says that an earlier poll has read it, at the point's Time.
	Cached bool
	// Baseline marks counters that are at 0 and may not be counting. They are tracked, and not shown.
	Baseline bool
}
