// Package view is a window of one host's history as plain data: what "rdmastat history -json" prints,
// and all that a reader of many hosts needs. Its text is printable when it is made; clean what you decode.
package view

import (
	"slices"
	"strconv"
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
)

const (
	// Format heads each History.
	Format = "rdmastat-history"
	// Version does not change for new keys.
	Version = 1

	// MaxSteps is the most steps that a window is divided into.
	MaxSteps = 60
	// MaxEvents bounds the events of a window.
	MaxEvents = 2000
	// LeastPause is the shortest time between two spans in which a port was busy.
	LeastPause = time.Minute
)

// History is what a host saw from Since to Until. All times are by its own clock, which said Now when it answered.
type History struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	Host    string    `json:"host"`
	Now     time.Time `json:"now"`
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until"`
	// StepSeconds divides the window for the ports' series. The last step may be shorter.
	StepSeconds float64 `json:"step_seconds"`
	// Polls is how many the window has. With none, nothing is known.
	Polls int `json:"polls"`

	// Events are in the order in which they happened. Those of the kind gap cover all the time in which
	// the host or a device was not watched, also at the window's ends. The findings and owners that were
	// there at Since come first, with their own times.
	Events []node.Event `json:"events"`
	// EventsOmitted counts those beyond MaxEvents. The most frequent are thinned out first.
	EventsOmitted int `json:"events_omitted,omitempty"`
	// Unseen names what was out of sight in some poll of the window.
	Unseen []Source `json:"unseen,omitempty"`

	// Addresses are the host's IP addresses, without those of its loopback device.
	Addresses []Held[string] `json:"addresses,omitempty"`
	Ports     []Port         `json:"ports"`
}

// Source is a source of events that a host may lack.
type Source string

// The sources.
const (
	KernelLog Source = "kernel_log"
	Owners    Source = "owners"
	Findings  Source = "findings"
)

// Held is a value, with the first and the last poll of the window that saw it.
type Held[T comparable] struct {
	Value T         `json:"value"`
	From  time.Time `json:"from"`
	To    time.Time `json:"to"`
}

// Span is a stretch of time.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Port is one link. What has no times is as last seen in the window, and its changes are events.
type Port struct {
	Device string `json:"device"`
	// Port is nil for the counters of a device as a whole.
	Port *int `json:"port,omitempty"`
	Facts
	// GIDs are spelt as [net/netip.Addr] does, so that of an IPv4 address is ::ffff:10.0.0.1.
	GIDs []Held[string] `json:"gids,omitempty"`
	LIDs []Held[int64]  `json:"lids,omitempty"`

	// Busy is when it received a fiftieth of its peak or more, to within a poll.
	Busy []Span `json:"busy,omitempty"`
	// Watched has for each step the seconds that its deltas cover. A poll's delta is spread over
	// the steps since the poll before, whose time the first step can have more of. A step with 0 was not watched.
	Watched []float64 `json:"watched_seconds"`
	// Counters has all those of traffic, and of the rest those that counted in the window.
	Counters []Counter `json:"counters,omitempty"`
	// Classes are those that the port has any counter of, so that a quiet one is told from a missing one.
	Classes []node.CounterClass `json:"classes,omitempty"`
}

// Facts are what seldom changes about a port.
type Facts struct {
	Driver    string `json:"driver,omitempty"`
	Model     string `json:"model,omitempty"`
	Firmware  string `json:"firmware,omitempty"`
	LinkLayer string `json:"link_layer,omitempty"`
	Netdev    string `json:"netdev,omitempty"`
	// Virtual marks a virtual function or a sub-function.
	Virtual bool           `json:"virtual,omitempty"`
	State   node.PortState `json:"state,omitempty"`
	// Rate is in bits per second.
	Rate float64 `json:"rate,omitempty"`
	// Settings are those that should agree among peers, such as mtu, pfc_mask and trust.
	Settings map[string]string `json:"settings,omitempty"`
	Where    *node.Where       `json:"where,omitempty"`
}

// Name is "mlx5_0/1", and the bare device for its own counters.
func (p *Port) Name() string {
	if p.Port == nil {
		return p.Device
	}
	return p.Device + "/" + strconv.Itoa(*p.Port)
}

// Sum adds up the counters of some classes, step by step. It is as long as Watched. Several counters
// may count one loss of the link, so take those from the events.
func (p *Port) Sum(classes ...node.CounterClass) []int64 {
	sum := make([]int64, len(p.Watched))
	for _, c := range p.Counters {
		if slices.Contains(classes, c.Class) {
			for i, delta := range c.Deltas[:min(len(c.Deltas), len(sum))] {
				sum[i] += delta
			}
		}
	}
	return sum
}

// Counter is what one counter counted in the window.
type Counter struct {
	Name  string            `json:"name"`
	Class node.CounterClass `json:"class"`
	Total int64             `json:"total"`
	// Deltas has one for each step, and is empty if Total is 0.
	Deltas []int64 `json:"deltas,omitempty"`
	// Saturated says that it was stuck at its maximum, and may have counted more.
	Saturated bool `json:"saturated,omitempty"`
}
