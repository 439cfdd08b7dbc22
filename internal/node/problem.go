package node

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Cause says how bad a [Problem] is, and so what becomes of its backend's status.
type Cause uint8

// The causes.
const (
	Absent     Cause = iota // the host lacks the backend, which is normal
	Notice                  // something is left out on purpose or by the kernel's design
	Unreadable              // one value could not be read
	Denied                  // a backend lacks a permission
	TimedOut                // no answer came in time
	Failed                  // a backend failed or panicked
)

// Code says why something is left out, in a word or two that doctor prints.
type Code string

// The codes.
const (
	CodeAbsent      Code = "absent"        // the host has no such thing
	CodeUnsupported Code = "unsupported"   // the driver has no such thing
	CodeNotLoaded   Code = "not loaded"    // a kernel module is missing
	CodeNotMounted  Code = "not mounted"   // a file system is missing
	CodeOtherNetns  Code = "another netns" // it is in another network namespace
	CodeOtherPidns  Code = "another pidns" // it is in another pid namespace
	CodeOff         Code = "off"           // an option has not been turned on
	CodeFiltered    Code = "filtered"      // the configuration keeps it out
	CodeSlowed      Code = "slowed"        // it is costly, and read only each slow_interval
	CodeSaturated   Code = "saturated"     // a counter is stuck at its maximum
	CodeDenied      Code = "denied"        // this user or sandbox may not read it
	CodeRefused     Code = "EINVAL"        // the driver or firmware refuses the read
	CodeUnreadable  Code = "unreadable"    // the read failed otherwise, or gave no value
	CodeTimedOut    Code = "timed out"
	CodeFailed      Code = "failed"
	CodeNotMapped   Code = "not mapped" // the driver may well count it, under a name that rdmastat does not know
	CodeHarmless    Code = "harmless"   // nothing is lost, since another backend stands in
)

// Gap says what is left out, and how to get it. As an error, returned or reported by a backend,
// it gives the [Problem] its code and remedy.
type Gap struct {
	Code Code
	// What must make sense alone. If it is empty, Err says it.
	What string
	// Remedy is empty if nothing can or need be done.
	Remedy string
	// Err is the cause, if any, such as the kernel's error.
	Err error
	// Quiet keeps it to the debug log, for what is usual on many hosts.
	Quiet bool
}

func (g *Gap) Error() string {
	if g.What == "" && g.Err != nil {
		return g.Err.Error()
	}
	return g.What
}

func (g *Gap) Unwrap() error { return g.Err }

// Problem is one reason why something is missing from a poll.
type Problem struct {
	Cause   Cause
	Device  string // empty for the host as a whole
	Backend string // empty for the collector's own reads
	Subject string // the file or request, if the problem is about one
	Message string
	// SelfContained says that Message makes sense without Backend and Subject.
	SelfContained bool
	// Fault says that the error is none that a healthy device gives while it is restricted or being removed.
	Fault bool

	Code Code
	Port int // or NoPort
	// Counter and Set name the raw counter that the problem is about, if it is about one.
	Counter string
	Set     CounterSet
	// Remedy is empty if nothing can or need be done.
	Remedy string
	// Background marks a problem of a survey or a slow reading, which costs no other value.
	Background bool
	// Quiet is that of the [Gap].
	Quiet bool
}

const (
	remedyDenied  = "run as a user who may read it, or relax the container's or the service's sandbox"
	remedyRefused = "the driver refuses the request; a newer kernel or firmware may not"
	remedyFailed  = `see dmesg; if it goes on, report it with the file from "rdmastat record -o FILE"`
	remedyLate    = "look in dmesg for a firmware error or reset; raise timeout if it is only slow, " +
		"or keep the device out with device_exclude"
)

// NewProblem returns a problem about no port, with the code and remedy of err if that is a [Gap].
func NewProblem(cause Cause, device, backend, subject string, err error) Problem {
	p := Problem{Cause: cause, Device: device, Backend: backend, Subject: subject, Port: NoPort}
	p.Message, p.Fault = err.Error(), isFault(err)
	p.Code, p.Remedy = usualRemedy(cause, err)
	if gap, ok := errors.AsType[*Gap](err); ok {
		p.Code, p.Remedy, p.Quiet = cmp.Or(gap.Code, p.Code), gap.Remedy, gap.Quiet
		p.SelfContained = gap.What != "" && cause != Unreadable
	}
	return p
}

// CounterProblem returns a problem with the value of a raw counter.
func CounterProblem(cause Cause, device string, port int, counter Source, err error) Problem {
	subject := counter.Name
	if port != NoPort {
		subject = fmt.Sprintf("port %d %s", port, counter.Name)
	}
	p := NewProblem(cause, device, "", subject, err)
	p.Port, p.Set, p.Counter = port, counter.Set, counter.Name
	return p
}

func isFault(err error) bool {
	harmless := []error{fs.ErrPermission, fs.ErrNotExist, errors.ErrUnsupported, syscall.EINVAL, syscall.ENODEV}
	return !slices.ContainsFunc(harmless, func(target error) bool { return errors.Is(err, target) })
}

func usualRemedy(cause Cause, err error) (Code, string) {
	switch {
	case cause == TimedOut:
		return CodeTimedOut, remedyLate
	case cause == Failed:
		return CodeFailed, remedyFailed
	case errors.Is(err, fs.ErrPermission):
		return CodeDenied, remedyDenied
	case cause != Unreadable:
		return CodeAbsent, ""
	case errors.Is(err, syscall.EINVAL):
		return CodeRefused, remedyRefused
	}
	return CodeUnreadable, remedyFailed
}

// String gives the problem as one line of clean text. It ends with the remedy where the problem
// will last until somebody acts.
func (p Problem) String() string {
	line := text.Join(": ", p.Device, p.Backend, p.Subject, p.Message)
	if p.Remedy != "" && (p.Cause == Notice || p.Cause == Denied) {
		line += "; " + p.Remedy
	}
	return metric.Clean(line)
}

// Gap gives the problem without its device.
func (p Problem) Gap() Gap {
	if p.SelfContained {
		return Gap{Code: p.Code, What: p.Message, Remedy: p.Remedy}
	}
	return Gap{Code: p.Code, What: text.Join(": ", p.Backend, p.Subject, p.Message), Remedy: p.Remedy}
}
