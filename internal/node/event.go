package node

import (
	"fmt"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
)

// EventKind says what happened.
type EventKind string

// The kinds of event.
const (
	EventLinkDown   EventKind = "link_down"
	EventLinkUp     EventKind = "link_up"
	EventErrors     EventKind = "errors"  // one counter began to count, after a quiet time
	EventFinding    EventKind = "finding" // a condition began, or its status changed
	EventCleared    EventKind = "cleared"
	EventOwnerBegan EventKind = "owner_began"
	EventOwnerEnded EventKind = "owner_ended"
	EventChanged    EventKind = "changed"
	EventKernel     EventKind = "kernel"
	EventBoot       EventKind = "boot"
	EventGap        EventKind = "gap" // nothing was watched from From to To: of the device, or else of the host
)

// SomeProcesses is the Name of an [EventOwnerEnded] after which the owner still has others on the device.
const SomeProcesses = "processes"

// Event is something that happened after From, and no later than To. The two are at most a second apart
// where the kernel told the time, and what was so at the first look has no From. Its text is printable.
type Event struct {
	Kind   EventKind `json:"kind"`
	From   time.Time `json:"from,omitzero"`
	To     time.Time `json:"to"`
	Device string    `json:"device,omitempty"`
	// Port is a pointer since a switch has a port 0.
	Port    *int   `json:"port,omitempty"`
	Message string `json:"message"`

	// Name is the counter of errors, the check of a finding or of its end, the reason of a kernel line
	// or of a gap, or what has changed.
	Name string `json:"name,omitempty"`
	// Class is that of the counter, and Count its first delta. Count is also how often a link went down,
	// and how many kernel lines or processes the event stands for.
	Class CounterClass `json:"class,omitempty"`
	Count int64        `json:"count,omitempty"`
	// Unanswered is how many resends it counted from then on, while the port was not busy.
	Unanswered int64 `json:"unanswered,omitempty"`
	// Status, Blame and Action are those of a finding.
	Status Status `json:"status,omitzero"`
	Blame  Blame  `json:"blame,omitempty"`
	Action string `json:"action,omitempty"`
	// Where is a finding's, as it was when that began.
	Where *Where `json:"where,omitempty"`
	// Old and New are the values of what has changed.
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
	// PCIAddress and Fatal are those of a kernel line.
	PCIAddress string `json:"pci_address,omitempty"`
	Fatal      bool   `json:"fatal,omitempty"`
	// Holder took or left the device.
	Holder Holder `json:"owner,omitzero"`
}

// Place is "mlx5_0/1", the bare device, or "" for the host.
func (e Event) Place() string {
	if e.Port == nil {
		return e.Device
	}
	return fmt.Sprint(e.Device, "/", *e.Port)
}

// Holder is a job, a pod, or else all of one user's processes of one name.
type Holder struct {
	Job          string `json:"job,omitempty"`
	Pod          string `json:"pod,omitempty"`
	PodNamespace string `json:"pod_namespace,omitempty"`
	User         string `json:"user,omitempty"`
	// Command and PID are those of the first of its processes that was seen.
	Command string `json:"command,omitempty"`
	PID     int    `json:"pid,omitempty"`
}

// Printable returns the holder with names that are safe to show.
func (h Holder) Printable() Holder {
	for _, name := range []*string{&h.Job, &h.Pod, &h.PodNamespace, &h.User, &h.Command} {
		*name = text.Printable(*name)
	}
	return h
}

// CounterClass says what a counter tells, in a word that stays the same from release to release.
type CounterClass string

// The classes of traffic.
const (
	ClassBytesIn    CounterClass = "bytes_in"
	ClassBytesOut   CounterClass = "bytes_out"
	ClassPacketsIn  CounterClass = "packets_in"
	ClassPacketsOut CounterClass = "packets_out"
)

// The classes of a link that is lost or held back.
const (
	ClassLinkDowns  CounterClass = "link_downs"
	ClassCongestion CounterClass = "congestion"
	ClassPausesIn   CounterClass = "pauses_in"  // the far end stopped this port
	ClassPausesOut  CounterClass = "pauses_out" // this port stopped the far end
	// ClassPauseTimeOut is for how long it did, in microseconds.
	ClassPauseTimeOut CounterClass = "pause_time_out"
)

// The classes of errors, which are those of [metric.Fault].
const (
	ClassBitErrors   CounterClass = "bit_errors"
	ClassDamaged     CounterClass = "damaged"
	ClassUnstable    CounterClass = "unstable"
	ClassDiscarded   CounterClass = "discarded"
	ClassResent      CounterClass = "resent"
	ClassFailed      CounterClass = "failed"
	ClassInternal    CounterClass = "internal"
	ClassOtherErrors CounterClass = "other_errors"
)

// IsTraffic reports whether the class is one of bytes or packets.
func (c CounterClass) IsTraffic() bool {
	return c == ClassBytesIn || c == ClassBytesOut || c == ClassPacketsIn || c == ClassPacketsOut
}

// IsError reports whether the class is one of errors.
func (c CounterClass) IsError() bool {
	switch c {
	case ClassBitErrors, ClassDamaged, ClassUnstable, ClassDiscarded, ClassResent, ClassFailed, ClassInternal,
		ClassOtherErrors:
		return true
	}
	return false
}
