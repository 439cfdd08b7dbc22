package memory

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/counters/delta"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Bounds on the memory. What lies beyond them is judged without one.
const (
	maxDevices  = 8192
	maxCounters = 256 // of a port
	maxRequests = 256
	// MaxFlaps is how many rises of one flap counter are kept.
	MaxFlaps = 64
)

// moment is a time on the memory's own clock, which never steps. It starts long after 0, so that 0
// can stand for never.
type moment = time.Duration

const firstMoment moment = 2 * Longest

// stored is the memory as the state file has it. Unexported fields last only as long as the process.
type stored struct {
	Now moment `json:"now"`
	// Kept is the longest memory that any of its runs has asked for.
	Kept       time.Duration `json:"kept,omitempty"`
	Devices    []*device     `json:"devices"`
	Conditions []*condition  `json:"standing"`
	// Requests are those that have been obeyed.
	Requests []obeyed `json:"requests,omitempty"`
	// Damaged is when the memory before this one was lost.
	Damaged moment `json:"damaged,omitempty"`
}

type device struct {
	Name         string      `json:"name"`
	GUID         string      `json:"guid,omitempty"`
	Address      string      `json:"pci_address,omitempty"`
	Model        string      `json:"model,omitempty"`
	BoardID      string      `json:"board_id,omitempty"`
	Where        *node.Where `json:"where,omitempty"`
	Registration uint64      `json:"registration"`
	// Transient marks what may go: a function that goes with its pod, or a device that is only a name.
	Transient bool `json:"transient,omitempty"`

	Seen         moment `json:"seen"`
	Reregistered moment `json:"reregistered,omitempty"`
	// Cleared ends the kernel's lines up to then: it was forgotten, or has been registered anew since.
	Cleared moment `json:"cleared,omitempty"`
	// Missed is the first poll without it, while it is missing.
	Missed moment `json:"missed,omitempty"`
	// Bus is the most that its way to the CPU has carried, in Gb/s.
	Bus   best    `json:"bus,omitzero"`
	Ports []*port `json:"ports"`

	// identity spares the search for a device that has not changed. It is nil until this run has seen it.
	identity *node.Identity
	// Polls in a row in which it was missing, did not answer, or had no uverbs entry.
	missing, silent, unopenable int
	// waiting is since when it has been held up by a lock of the kernel's.
	waiting moment
	// The starts of the last two slow readings.
	slowRead, slowBefore time.Time
	// What has happened in any poll of this run, which a check holds against it.
	answered, wasLate, wasFailing, wasMissing bool
}

// best is the highest that a rate has been, and when it last was.
type best struct {
	Rate float64 `json:"rate,omitempty"`
	Seen moment  `json:"rate_seen,omitempty"`
}

type port struct {
	Number    int    `json:"number"`
	LinkLayer string `json:"link_layer,omitempty"`
	// The last moments at which it was active, and carried traffic or was held by a process.
	Active moment `json:"active,omitempty"`
	Used   moment `json:"used,omitempty"`
	// Lost says that it has been out by no one's doing since it was last active.
	Lost bool `json:"lost,omitempty"`
	// SetDown is the last moment at which its netdev was down on purpose, or had just changed namespace.
	SetDown moment `json:"set_down,omitempty"`
	// Local says that its netdev is in our namespace.
	Local bool `json:"local,omitempty"`
	// Retired says that its past was forgotten while it was out.
	Retired bool `json:"retired,omitempty"`
	best
	// Bonded says that it had its best rate as a bond.
	Bonded bool `json:"bonded,omitempty"`
	// Addressed is when it last had an IP address of this host's.
	Addressed moment     `json:"addressed,omitempty"`
	Settings  settings   `json:"settings,omitzero"`
	Counters  []*counter `json:"counters"`

	wasActive bool   // in the last poll
	settled   moment // the end of its bring-up since its device was registered anew
	// The last polls that found the link down, and that found packets to have come in.
	seenDown, heard moment
	// trained is the last that found it down, or to have been so.
	trained moment
}

// settings are a port's RoCE settings, and what they were before they last changed.
type settings struct {
	Digest    string `json:"digest"`
	MTU       int64  `json:"mtu,omitempty"`
	MTUBefore int64  `json:"mtu_before,omitempty"`
	Read      moment `json:"read"`
	Changed   span   `json:"changed,omitzero"`
}

// counter follows one counter of errors or flaps.
type counter struct {
	Measurement string       `json:"measurement"`
	Name        string       `json:"name"`
	Netdev      string       `json:"netdev,omitempty"`
	Series      string       `json:"series,omitempty"`
	Label       string       `json:"label,omitempty"`
	Check       node.Check   `json:"check"`
	Fault       metric.Fault `json:"fault,omitempty"`
	Fatal       bool         `json:"fatal,omitempty"`

	// The tracker spans restarts, and goes by moments. It starts anew after whatever resets the counter.
	delta.Tracker
	// Packets is the port's count when the counter was last read.
	Packets int64 `json:"packets,omitempty"`
	// Undated is what it had counted when it was first read.
	Undated event `json:"undated,omitzero"`
	// Full runs from when it was seen to reach its maximum to when it was last seen there.
	Full span `json:"full,omitzero"`

	Flaps []event `json:"flaps,omitempty"`
	// Two leaky buckets, for the limit and for gross faults. Run is the errors since the first was
	// last empty. Excess and Gross are the Run as it was when each last ran over.
	Level      float64  `json:"level,omitempty"`
	GrossLevel float64  `json:"gross_level,omitempty"`
	Run        run      `json:"run,omitzero"`
	Excess     overflow `json:"excess,omitzero"`
	Gross      overflow `json:"gross,omitzero"`

	meaning metric.Meaning
	// unwatched says that the frames know nothing of Value, as after a restart or a rename.
	unwatched bool
	// watched sums the deltas that this run has seen happen.
	watched int64
	// outranked marks a count of lost carriers where the card counts the link's own losses.
	outranked bool
}

type span struct {
	From moment `json:"from"`
	To   moment `json:"to"`
}

// event is what was counted at some time within a span.
type event struct {
	Count int64 `json:"count"`
	span
	// At is the time that it is judged by. If nobody watched, that is the earliest possible, so
	// that an old event never passes for a new one.
	At moment `json:"at"`
}

// run is errors, with the packets that passed meanwhile.
type run struct {
	event
	Packets float64 `json:"packets,omitempty"`
}

// overflow is a run, with all that it takes to hold it against another limit.
type overflow struct {
	run
	Link  Link   `json:"link,omitzero"`
	Limit Bucket `json:"limit,omitzero"`
}

func (d *device) port(number int) *port {
	if p := d.findPort(number); p != nil {
		return p
	}
	p := &port{Number: number}
	d.Ports = append(d.Ports, p)
	return p
}

func (d *device) findPort(number int) *port {
	if i := slices.IndexFunc(d.Ports, func(p *port) bool { return p.Number == number }); i >= 0 {
		return d.Ports[i]
	}
	return nil
}

func (p *port) counter(id node.CounterID) *counter {
	for _, c := range p.Counters {
		if c.Name == id.Name && c.Measurement == id.Measurement && c.Netdev == id.Netdev && c.Series == id.Series {
			return c
		}
	}
	c := &counter{Measurement: id.Measurement, Name: id.Name, Netdev: id.Netdev, Series: id.Series}
	if len(p.Counters) < maxCounters {
		p.Counters = append(p.Counters, c)
	}
	return c
}

func (d *device) eachCounter(f func(*counter)) {
	for _, p := range d.Ports {
		for _, c := range p.Counters {
			f(c)
		}
	}
}

// forgetWatching follows a break between two runs.
func (d *device) forgetWatching() {
	d.identity = nil
	d.eachCounter(func(c *counter) { c.unwatched = true })
}

// dropBaselines follows whatever may have reset the counters.
func (d *device) dropBaselines() {
	d.eachCounter(func(c *counter) { c.Started, c.Undated = false, event{} })
	for _, p := range d.Ports {
		p.wasActive = false
	}
}

// expire frees what is older than the oldest moment. A card that has gone stays, with all its past.
func (m *Memory) expire(oldest moment) {
	m.Devices = slices.DeleteFunc(m.Devices, func(d *device) bool { return d.Seen < oldest && d.Address == "" })
	for _, d := range m.present {
		for _, p := range d.Ports {
			p.Counters = slices.DeleteFunc(p.Counters, func(c *counter) bool {
				if c.Full.To < oldest {
					c.Flaps = slices.DeleteFunc(c.Flaps, func(e event) bool { return e.At < oldest })
				}
				return c.Read < oldest
			})
		}
	}
	m.Requests = slices.DeleteFunc(m.Requests, func(r obeyed) bool { return r.To < oldest })
}

// shift moves a memory to another clock.
func (s *stored) shift(by time.Duration) {
	move := func(moments ...*moment) {
		for _, at := range moments {
			if *at != 0 {
				*at = max(*at+by, 1)
			}
		}
	}
	moveEvent := func(e *event) { move(&e.From, &e.To, &e.At) }
	move(&s.Now, &s.Damaged)
	for i := range s.Requests {
		move(&s.Requests[i].From, &s.Requests[i].To)
	}
	for _, c := range s.Conditions {
		move(&c.Since, &c.Last, &c.Happened.From, &c.Happened.To)
	}
	for _, d := range s.Devices {
		move(&d.Seen, &d.Reregistered, &d.Cleared, &d.Missed, &d.Bus.Seen, &d.waiting)
		for _, p := range d.Ports {
			move(&p.Active, &p.Used, &p.SetDown, &p.Seen, &p.Addressed, &p.settled, &p.seenDown, &p.heard, &p.trained)
			move(&p.Settings.Read, &p.Settings.Changed.From, &p.Settings.Changed.To)
		}
		d.eachCounter(func(c *counter) {
			move(&c.Read, &c.Full.From, &c.Full.To)
			if c.Before != nil {
				move(&c.Before.Read, &c.Before.Left)
			}
			for i := range c.Flaps {
				moveEvent(&c.Flaps[i])
			}
			for _, e := range []*event{&c.Undated, &c.Run.event, &c.Excess.event, &c.Gross.event} {
				moveEvent(e)
			}
		})
	}
}
