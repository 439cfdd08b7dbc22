package collector

import (
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Result is all that one poll found.
type Result struct {
	metric.Batch
	// Devices are the devices that passed the filters, by name. One that has never answered
	// has only its Name.
	Devices []*Device
	// Excluded names the devices that the filters kept out.
	Excluded []string
	// Problems says what was left out and why. The collector logs each when it first occurs.
	Problems []Problem
}

// Failed reports whether a device timed out or a backend failed.
func (r *Result) Failed() bool {
	return slices.ContainsFunc(r.Problems, func(p Problem) bool { return p.Cause == TimedOut || p.Cause == Failed })
}

// Cause classifies a [Problem].
type Cause uint8

// The causes. Later releases may add more.
const (
	Absent     Cause = iota // the host lacks the backend, which is normal
	Notice                  // something is left out on purpose or by the kernel's design
	Unreadable              // one value could not be read
	Denied                  // a backend lacks a permission
	TimedOut                // no answer came in time
	Failed                  // a backend failed or panicked
)

// Problem is one reason why something is missing from a poll.
type Problem struct {
	Cause   Cause
	Device  string // empty for the host as a whole
	Backend string // empty for the collector's own reads
	Subject string // the file or request, if the problem is about one
	Err     error
}

// String gives the problem as one line of clean text.
func (p Problem) String() string {
	parts := []string{p.Device, p.Backend, p.Subject, p.Err.Error()}
	return metric.Clean(strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": "))
}
