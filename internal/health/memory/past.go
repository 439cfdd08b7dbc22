package memory

import (
	"cmp"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/counters/delta"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file has what the rules can learn. Its times are zero for never.

func (m *Memory) time(at moment) time.Time {
	if at == 0 {
		return time.Time{}
	}
	return m.epoch.Add(at).UTC()
}

func (m *Memory) moment(t time.Time) moment {
	if t.IsZero() {
		return 0
	}
	return t.Sub(m.epoch)
}

// Clock returns the time of the last frame, and that of the look at the host before it.
func (m *Memory) Clock() (now, before time.Time) { return m.time(m.Now), m.time(m.before) }

// TroubledPolls counts those in a row that had a card without a driver or without a device.
func (m *Memory) TroubledPolls() int { return m.troubled }

// Device is the past of a device.
type Device struct {
	// Polls in a row in which it did not answer, or had no uverbs entry.
	Silent, Unopenable int
	// What has happened in any poll of this run.
	Answered, WasLate, WasFailing bool
	// Waiting is since when a lock of the kernel's has held it up.
	Waiting      time.Time
	Reregistered time.Time
	// Cleared is the time up to which the kernel's lines about it are over.
	Cleared time.Time
	// SlowBefore is the start of the slow readings before the latest.
	SlowBefore time.Time
	// Bus is in Gb/s.
	Bus Best
	// Counters are those about no port that have anything to tell.
	Counters []Counter
}

// Best is the highest that a rate has been, and when it last was.
type Best struct {
	Rate float64
	Seen time.Time
}

// Device returns the past of one of the last frame's examined devices, by its place among them.
func (m *Memory) Device(index int) Device {
	d := m.present[index]
	return Device{
		Silent: d.silent, Unopenable: d.unopenable, Answered: d.answered, WasLate: d.wasLate, WasFailing: d.wasFailing,
		Waiting: m.time(d.waiting), Reregistered: m.time(d.Reregistered), Cleared: m.time(d.Cleared),
		SlowBefore: d.slowBefore,
		Bus:        Best{d.Bus.Rate, m.time(d.Bus.Seen)}, Counters: m.counters(d, d.findPort(node.NoPort)),
	}
}

// Port is the past of a port.
type Port struct {
	// The last times at which it was active, was in use, was down on purpose, and had an address.
	Active, Used, SetDown, Addressed time.Time
	// Down is the last time that this run saw it so.
	Down time.Time
	// Lost says that it has been out by no one's doing, and Retired that it was forgotten while out.
	Lost, Retired bool
	Best          Best
	Flaps         FlapCount
	Counters      []Counter
	// Its settings last changed between these times, and its MTU from MTUBefore.
	ChangedFrom, ChangedTo time.Time
	MTU, MTUBefore         int64
}

// Port is like Device, for one of its ports.
func (m *Memory) Port(device, number int) Port {
	d := m.present[device]
	p := d.findPort(number)
	if p == nil || number == node.NoPort {
		return Port{}
	}
	return Port{
		Active: m.time(p.Active), Used: m.time(p.Used), SetDown: m.time(p.SetDown), Addressed: m.time(p.Addressed),
		Down: m.time(p.seenDown), Lost: p.Lost, Retired: p.Retired, Best: Best{p.Rate, m.time(p.Seen)},
		Flaps: m.flaps(p), Counters: m.counters(d, p),
		ChangedFrom: m.time(p.Settings.Changed.From), ChangedTo: m.time(p.Settings.Changed.To),
		MTU: p.Settings.MTU, MTUBefore: p.Settings.MTUBefore,
	}
}

// Count is what was counted after From, and no later than To.
type Count struct {
	N        int64
	From, To time.Time
	// At is the time that it is judged by: To or, if nobody watched, From.
	At time.Time
}

func (m *Memory) asCount(e event) Count {
	return Count{e.Count, m.time(e.From), m.time(e.To), m.time(e.At)}
}

// FlapCount is how often a link has gone down, with the times of the latest.
type FlapCount struct {
	Count
	// Witness is the counter that saw most. Full says that it is stuck at its maximum, or was lately.
	Witness string
	Full    bool
}

// flaps goes by the counter that saw most, since several see the same flap, and not always in the same poll.
func (m *Memory) flaps(p *port) (most FlapCount) {
	var latest event
	for _, c := range p.Counters {
		if c.outranked {
			continue
		}
		// A counter that is full gives no evidence of quiet, so the flaps that filled it do not age.
		var sum int64
		for _, flap := range c.Flaps {
			if m.remembers(flap.At) || m.remembers(c.Full.To) && c.Full.From-flap.At < m.settings.Horizon {
				sum = delta.Add(sum, flap.Count)
			}
			if flap.At > latest.At {
				latest = flap
			}
		}
		if sum > most.N {
			most.N, most.Witness, most.Full = sum, c.String(), m.remembers(c.Full.To)
		}
	}
	latest.Count = most.N
	most.Count = m.asCount(latest)
	return most
}

func (c *counter) String() string { return text.Join(" ", c.Netdev, c.Label, c.Name) }

// Counter is what is remembered of one, within the horizon and under today's limits.
type Counter struct {
	Kind
	Name  string
	Fatal bool
	// Excess is its last run of errors that passed the limit, and Gross the last that was a gross fault.
	Excess, Gross Count
	// For a check: Recent is its last run, Watched what this run has seen it count, and Undated what it
	// had counted when it was first read.
	Recent           Count
	Watched, Undated int64
}

func (m *Memory) counters(d *device, p *port) (all []Counter) {
	if p == nil {
		return nil
	}
	for _, c := range p.Counters {
		// A gross fault that filled its counter has had no chance to be quiet.
		gross := m.remembers(c.Gross.At) || c.Gross.At != 0 && m.remembers(c.Full.To)
		if !m.remembers(c.Excess.At) && !gross && (!m.settings.Check || c.watched+c.Undated.Count+c.Run.Count == 0) {
			continue
		}
		told := Counter{Kind: c.kind(), Name: c.String(), Fatal: c.Fatal, Recent: m.asCount(c.Run.event), Watched: c.watched}
		if m.remembers(c.Undated.At) && !c.outranked {
			told.Undated = c.Undated.Count
		}
		at := d.place(p.Number)
		if m.remembers(c.Excess.At) && m.stillExceeds(at, c, c.Excess, func(b Bucket) Bucket { return b }) {
			told.Excess = m.asCount(c.Excess.event)
		}
		if gross && m.stillExceeds(at, c, c.Gross, Bucket.gross) {
			told.Gross = m.asCount(c.Gross.event)
		}
		all = append(all, told)
	}
	slices.SortFunc(all, func(a, b Counter) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// stillExceeds holds an overflow against a limit that has been changed since.
func (m *Memory) stillExceeds(at Place, c *counter, o overflow, scale func(Bucket) Bucket) bool {
	if c.meaning == metric.NoMeaning {
		return true // it has not been read yet, so its limit is not known
	}
	o.Link.Rate = cmp.Or(o.Link.Rate, usualRate)
	limit := m.settings.Policy.Limit(at, c.kind(), o.Link)
	limit.Quiet, o.Limit.Quiet = 0, 0
	bucket := scale(limit)
	return limit == o.Limit || float64(o.Count) > bucket.Burst+bucket.leak((o.To-o.From).Seconds(), o.Packets)
}

// Missing is a device that the last frame lacks, or that has been missing from one of this run.
type Missing struct {
	Name, Address, Model, BoardID string
	Where                         *node.Where
	// LinkLayers are by port. They are empty where they were not kept.
	LinkLayers map[int]string
	// It went after Seen, and no later than Missed.
	Seen, Missed time.Time
	// Polls counts those in a row that lack it. Watched says that this run has seen it, and then missed it.
	Polls   int
	Watched bool
}

// Missing returns those that pass the filter.
func (m *Memory) Missing() (all []Missing) {
	for _, d := range m.Devices {
		if d.missing == 0 && (!d.wasMissing || !m.settings.Check) || !m.settings.Filter.Pass(d.Name) {
			continue
		}
		gone := Missing{
			Name: d.Name, Address: d.Address, Model: d.Model, BoardID: d.BoardID, Where: d.Where, LinkLayers: map[int]string{},
			Seen: m.time(d.Seen), Missed: m.time(d.Missed), Polls: d.missing, Watched: d.wasMissing,
		}
		for _, p := range d.Ports {
			if p.Number != node.NoPort {
				gone.LinkLayers[p.Number] = p.LinkLayer
			}
		}
		all = append(all, gone)
	}
	return all
}
