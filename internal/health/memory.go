package health

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/counters/delta"
	"github.com/rdmastat/rdmastat/internal/node"
)

// Bounds on the memory. What lies beyond them is judged without one.
const (
	maxDevices  = 8192
	maxCounters = 256 // of a port
	maxFlaps    = 64  // of a counter
)

// moment is a time on the memory's own clock, which never steps and runs on across restarts.
// It starts long after 0, so that 0 can stand for never.
type moment = time.Duration

const firstMoment moment = 2 * maxMemory

// memory is what the engine knows of earlier polls. Its exported fields are the state file.
type memory struct {
	Now moment `json:"now"`
	// Kept is the longest memory that any of its runs has asked for.
	Kept     time.Duration   `json:"kept,omitempty"`
	Devices  []*deviceMemory `json:"devices"`
	Standing []*standing     `json:"standing"`
}

type deviceMemory struct {
	Name         string `json:"name"`
	GUID         string `json:"guid,omitempty"`
	Address      string `json:"pci_address,omitempty"`
	Registration uint64 `json:"registration"`
	// Transient marks what may go: a function that goes with its pod, or a device that is only a name.
	Transient bool `json:"transient,omitempty"`

	Seen         moment        `json:"seen"`
	Reregistered moment        `json:"reregistered,omitempty"`
	Ports        []*portMemory `json:"ports"`

	// identity spares the search for a device that has not changed. It is nil until this engine has seen it.
	identity *node.Identity
	// Polls in a row in which it was missing, did not answer, or had no uverbs entry.
	missing, silent, unopenable int
	// What has happened in any poll of this engine, which a check holds against it.
	answered, wasLate, wasFailing, wasMissing bool
}

type portMemory struct {
	Number int    `json:"number"`
	Active moment `json:"active,omitempty"`
	// Used is when it last carried traffic, or was held by a process.
	Used moment `json:"used,omitempty"`
	// Rate is the highest in memory, RateSeen when the port last had it, and Bonded whether as a bond.
	Rate     float64          `json:"rate,omitempty"`
	RateSeen moment           `json:"rate_seen,omitempty"`
	Bonded   bool             `json:"bonded,omitempty"`
	Counters []*counterMemory `json:"counters"`

	wasActive bool   // in the last poll
	settled   moment // the end of its bring-up since its device was registered anew
	// The last polls that found the link down, and that found packets to have come in.
	seenDown, heard moment
}

// counterMemory follows one counter of errors or flaps.
type counterMemory struct {
	Measurement string `json:"measurement"`
	Name        string `json:"name"`
	Netdev      string `json:"netdev,omitempty"`
	Series      string `json:"series,omitempty"`
	Label       string `json:"label,omitempty"`
	Check       Kind   `json:"check"`
	Fatal       bool   `json:"fatal,omitempty"`

	// The tracker spans restarts, and goes by moments. It starts anew after whatever resets the counter.
	delta.Tracker
	// Packets is the port's count when the counter was last read.
	Packets int64 `json:"packets,omitempty"`
	// Undated is what it had counted when it was first read.
	Undated event `json:"undated,omitzero"`

	Flaps []event `json:"flaps,omitempty"`
	// A leaky bucket. Level is its fill, Run the errors since it was last empty, and Excess the Run as
	// it was when the bucket last ran over.
	Level  float64 `json:"level,omitempty"`
	Run    event   `json:"run,omitzero"`
	Excess event   `json:"excess,omitzero"`

	// unwatched says that the frames know nothing of Value, as after a restart or a rename.
	unwatched bool
	// watched sums the deltas that this engine has seen happen.
	watched int64
	// outranked marks a count of lost carriers where the card counts the link's own losses.
	outranked bool
}

// event is what was counted at some time from From to To.
type event struct {
	Count int64  `json:"count"`
	From  moment `json:"from"`
	To    moment `json:"to"`
	// At is the time that it is judged by. If nobody watched, that is the earliest possible, so
	// that an old event never passes for a new one.
	At moment `json:"at"`
}

func (d *deviceMemory) port(number int) *portMemory {
	for _, p := range d.Ports {
		if p.Number == number {
			return p
		}
	}
	p := &portMemory{Number: number}
	d.Ports = append(d.Ports, p)
	return p
}

func (p *portMemory) counter(id node.CounterID) *counterMemory {
	for _, c := range p.Counters {
		if c.Name == id.Name && c.Measurement == id.Measurement && c.Netdev == id.Netdev && c.Series == id.Series {
			return c
		}
	}
	c := &counterMemory{Measurement: id.Measurement, Name: id.Name, Netdev: id.Netdev, Series: id.Series}
	if len(p.Counters) < maxCounters {
		p.Counters = append(p.Counters, c)
	}
	return c
}

func (d *deviceMemory) eachCounter(f func(*counterMemory)) {
	for _, p := range d.Ports {
		for _, c := range p.Counters {
			f(c)
		}
	}
}

// dropBaselines follows whatever may have reset the counters.
func (d *deviceMemory) dropBaselines() {
	d.eachCounter(func(c *counterMemory) { c.Started, c.Undated = false, event{} })
	for _, p := range d.Ports {
		p.wasActive = false
	}
}

// clear forgets the port's past. The counters keep their values, so that it does not come back.
func (p *portMemory) clear() {
	p.Active, p.Used, p.Rate, p.RateSeen = 0, 0, 0, 0
	for _, c := range p.Counters {
		c.Undated, c.Flaps, c.Level, c.Run, c.Excess = event{}, nil, 0, event{}, event{}
		c.Started = c.Started && !c.unwatched // what it has counted since is of the past too
	}
}

// expire frees what is older than the oldest moment. The checks do not rely on it.
func (m *memory) expire(oldest moment) {
	m.Devices = slices.DeleteFunc(m.Devices, func(d *deviceMemory) bool { return d.Seen < oldest })
	for _, d := range m.Devices {
		for _, p := range d.Ports {
			p.Counters = slices.DeleteFunc(p.Counters, func(c *counterMemory) bool {
				c.Flaps = slices.DeleteFunc(c.Flaps, func(e event) bool { return e.At < oldest })
				return c.Read < oldest
			})
		}
	}
}

// standing is a finding that has been given, by what it is about.
type standing struct {
	subject
	Status  Status `json:"status"`
	Message string `json:"message"`
	Since   moment `json:"since"`
	// Last is when its evidence was last there, and worded when Message was last renewed.
	Last   moment `json:"last"`
	worded moment
	// unjudged marks one that this run has not looked at, and only keeps for others.
	unjudged bool
}

type subject struct {
	Check  Kind   `json:"check"`
	Device string `json:"device,omitempty"`
	Port   int    `json:"port"` // or node.NoPort
}
