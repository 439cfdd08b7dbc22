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

// This file takes a frame's counters into the memory.

// Flaps is the check of the counters that count a link's losses.
const Flaps node.Check = "flaps"

// Policy says which other counters are followed, and how much each may count.
type Policy interface {
	// Follows returns the check that judges the counters of a meaning, or "".
	Follows(metric.Meaning) node.Check
	Limit(Place, Kind, Link) Bucket
}

// Place is a port, or with [node.NoPort] a device.
type Place struct {
	Device, Address string
	Port            int
}

// Kind is what a counter counts.
type Kind struct {
	Check   node.Check
	Meaning metric.Meaning
	Fault   metric.Fault
}

// Link is what a limit may depend on.
type Link struct {
	// Rate is in bits per second.
	Rate float64 `json:"rate"`
	// Unanswered says that it has sent packets and received none.
	Unanswered bool `json:"unanswered,omitempty"`
}

// Bucket says how much a counter may count. It holds Burst, and leaks with time and traffic.
type Bucket struct {
	Burst     float64 `json:"burst,omitempty"`
	PerSecond float64 `json:"per_second,omitempty"`
	PerPacket float64 `json:"per_packet,omitempty"`
	// Gross is how many times as much makes a gross fault, or 0.
	Gross float64 `json:"gross,omitempty"`
	// Quiet is how long errors must pause for the next to begin a new run.
	Quiet time.Duration `json:"-"`
}

func (b Bucket) leak(seconds, packets float64) float64 {
	return b.PerSecond*seconds + b.PerPacket*packets
}

// gross takes a limit of none for one of one, so that a single error is never gross.
func (b Bucket) gross() Bucket {
	return Bucket{Burst: max(b.Burst, 1) * b.Gross, PerSecond: b.PerSecond * b.Gross, PerPacket: b.PerPacket * b.Gross}
}

// fallsByPolling is our own count of a port's falls from active to down, for drivers that have none.
var fallsByPolling = node.CounterID{Name: "seen by polling"}

// circumstances are those under which a port's counters have counted.
type circumstances struct {
	Place
	Link
	// packets is 1 more than the count in both directions, and 0 if that is not known.
	packets int64
	// down says that errors are to be expected, and tell nothing new.
	down bool
	// trained is when the link was last seen down, or counted a loss.
	trained moment
	// settled is the end of its bring-up. What may have been counted before is not held against it.
	settled moment
}

// countPort reports whether the port has moved any packets.
func (m *Memory) countPort(p *node.Port, owner *device, past *port, takenDown bool) (moved bool) {
	on := circumstances{
		Place: owner.place(p.Number), down: p.State != "" && !p.Active(), settled: max(m.endOfBoot(), past.settled),
	}
	on.packets, moved = packetsOf(p)
	on.Link = Link{Rate: cmp.Or(p.Rate, past.Rate, usualRate), Unanswered: moved && isDeaf(p)}
	if on.down {
		past.seenDown, past.trained = m.Now, m.Now
	}
	if moved && !on.Unanswered {
		past.heard = m.Now
	}

	counted := countsOwnFlaps(p)
	addFlaps := func(c *counter, flaps event, inferred bool) {
		if flaps.Count > 0 {
			past.trained = m.Now
		}
		if c.outranked = inferred && counted; takenDown {
			flaps.Count--
		}
		m.addFlaps(c, flaps)
	}
	for i := range p.Counters {
		if c := &p.Counters[i]; !c.Cached() && (c.Meaning == metric.LinkDowns || c.Meaning == metric.CarrierDowns) {
			own := past.counter(c.CounterID)
			own.Check = Flaps
			addFlaps(own, m.advance(own, c.Value, c.Change, c.Saturated, on), c.Meaning == metric.CarrierDowns)
		}
	}
	on.trained = past.trained
	for i := range p.Counters {
		if c := &p.Counters[i]; !c.Cached() && c.Meaning != metric.NoMeaning && m.settings.Policy.Follows(c.Meaning) != "" {
			// A cached counter is read after many polls, in any of which the link may have been down.
			own, since := past.counter(c.CounterID), on
			since.down, since.Unanswered = on.down || past.seenDown > own.Read, on.Unanswered && past.heard <= own.Read
			own.Label, own.Fault = c.Label, c.Fault
			m.count(own, c.Meaning, c.Value, c.Change, c.Saturated, since)
		}
	}
	if fall := (event{1, span{past.Active, m.Now}, m.Now}); past.wasActive && p.State == node.StateDown {
		own := past.counter(fallsByPolling)
		own.Check, own.Read = Flaps, m.Now
		if m.Now >= on.settled && !m.inMaintenance(on.Place, fall) {
			addFlaps(own, fall, true)
		}
	}
	return moved
}

func (m *Memory) countDetail(d node.Detail, owner *device) {
	for _, v := range d.Values {
		if m.settings.Policy.Follows(v.Meaning) == "" {
			continue
		}
		past := owner.port(d.Port)
		on := circumstances{Place: owner.place(d.Port), Link: Link{Rate: cmp.Or(past.Rate, usualRate)}, trained: past.trained}
		on.down, on.settled = d.Port != node.NoPort && !past.wasActive, max(m.endOfBoot(), past.settled)
		own := past.counter(node.CounterID{Measurement: d.Measurement, Name: v.Key, Netdev: d.Netdev, Series: d.Label})
		own.Label, own.Fatal = text.Printable(d.Label), v.Meaning == metric.BusErrorsFatal
		if v.Meaning == metric.UncorrectedErrors {
			own.Fault = metric.BitErrors
		}
		m.count(own, v.Meaning, v.Int(), v.Change, false, on)
	}
}

func (d *device) place(port int) Place { return Place{d.Name, d.Address, port} }

// endOfBoot is when boot_grace runs out, and 0 if no allowance is made.
func (m *Memory) endOfBoot() moment {
	if m.settings.Check || m.last.Boot.ID == "" {
		return 0
	}
	return m.Now - m.last.Boot.Age + m.settings.Grace
}

// packetsOf knows no count where a direction is missing, cached, in doubt or stuck at its maximum.
func packetsOf(p *node.Port) (packets int64, moved bool) {
	directions := 0
	for i := range p.Counters {
		c := &p.Counters[i]
		if (c.Meaning == metric.PacketsIn || c.Meaning == metric.PacketsOut) && !c.Saturated && !c.Cached() && !c.Doubtful {
			directions, packets, moved = directions+1, packets+c.Value, moved || c.Delta.Value > 0
		}
	}
	if directions < 2 {
		return 0, moved
	}
	return packets + 1, moved
}

// isDeaf reports whether the port is known to have received nothing since the last poll.
func isDeaf(p *node.Port) bool {
	for i := range p.Counters {
		if c := &p.Counters[i]; c.Meaning == metric.PacketsIn {
			return c.Delta.Known && c.Delta.Value == 0 && !c.Saturated
		}
	}
	return false
}

// countsOwnFlaps reports whether the card itself can count the losses of its link. On Ethernet only
// a netdev's statistics do, and a virtual function's count may never be filled.
func countsOwnFlaps(p *node.Port) bool {
	return !p.Device.Virtual() && slices.ContainsFunc(p.Counters, func(c node.Counter) bool {
		return c.Meaning == metric.LinkDowns && !c.Saturated && (c.Netdev != "" || p.LinkLayer == node.InfiniBand)
	})
}

// advance takes a counter's next value, and returns what is held against it. That is the frame's delta,
// unless the memory knows more: the value before this process began, or before the device was renamed.
func (m *Memory) advance(c *counter, value int64, change node.Change, saturated bool, on circumstances) event {
	now, last := m.Now, c.Tracker
	step := c.Advance(value, delta.At(now), 0)
	counted := event{span: span{last.Read, now}, At: now}
	if cameBack := last.Before != nil && step.Known && !step.Reset && step.Delta != value-last.Value; cameBack {
		counted.From = last.Before.Read
	}
	if step.Reset {
		c.Undated = event{}
	}
	switch {
	case !last.Started:
		counted.From, c.Undated = now, event{value, span{To: now}, now}
	case c.unwatched && m.remembers(counted.From):
		counted.Count, counted.At = step.Delta, counted.From
	case c.unwatched:
		c.Undated = event{step.Delta, span{To: now}, now}
	case last.Before != nil:
		counted.Count = min(step.Delta, change.Delta.Value)
	default:
		counted.Count = change.Delta.Value
	}
	if counted.Count > 0 && (counted.From < on.settled || m.inMaintenance(on.Place, counted)) {
		// Whoever reads the state file must not find these, and take them for new.
		m.urgent, counted.Count = m.urgent || !m.Settling(), 0
	}
	if !c.unwatched {
		c.watched += counted.Count
	}
	c.unwatched = c.unwatched && step.Doubtful

	switch {
	case saturated && counted.Count > 0:
		c.Full, m.urgent = span{now, now}, true
	case saturated && c.Full.To >= last.Read && c.Full.To != 0:
		c.Full.To = now
	}
	return counted
}

func (m *Memory) addFlaps(c *counter, flaps event) {
	if flaps.Count <= 0 || c.outranked {
		return
	}
	if len(c.Flaps) < MaxFlaps {
		m.urgent = true
	} else {
		c.Flaps = slices.Delete(c.Flaps, 0, 1)
	}
	c.Flaps = append(c.Flaps, flaps)
}

// count takes the next value of a counter that has a limit.
func (m *Memory) count(
	c *counter, meaning metric.Meaning, value int64, change node.Change, saturated bool, on circumstances,
) {
	// Where the driver counts no packets, the link is taken to be full of packets this long.
	const usualPacketBits = 8 * 4096
	c.Check, c.meaning = m.settings.Policy.Follows(meaning), meaning
	counted := m.advance(c, value, change, saturated, on)
	seconds, packets := (counted.To - counted.From).Seconds(), float64(on.packets-c.Packets)
	if on.packets == 0 || c.Packets == 0 || packets < 0 {
		packets = seconds * on.Rate / usualPacketBits
	}
	c.Packets = on.packets
	if on.down || m.settings.MaxErrors && meaning == metric.Errors && counted.At == counted.To {
		counted.Count = 0
	}
	if counted.Count == 0 && c.Level == 0 && c.GrossLevel == 0 && c.Undated.At != m.Now {
		return
	}

	limit := m.settings.Policy.Limit(on.Place, c.kind(), on.Link)
	if float64(c.Undated.Count) <= limit.Burst || saturated {
		c.Undated = event{}
	}
	m.fill(c, counted, packets, limit, on)
}

func (c *counter) kind() Kind { return Kind{c.Check, c.meaning, c.Fault} }

func (m *Memory) fill(c *counter, counted event, packets float64, limit Bucket, on circumstances) {
	goesOn := m.Now-c.Excess.At < limit.Quiet
	if c.Level == 0 && !goesOn {
		c.Run = run{event: event{span: span{From: counted.From}}}
	}
	c.Run.Packets += packets
	if counted.Count > 0 {
		c.Run.Count, c.Run.To, c.Run.At = delta.Add(c.Run.Count, counted.Count), counted.To, counted.At
	}
	runsOver := func(level *float64, b Bucket) bool {
		filled := max(0, min(*level, b.Burst)+float64(counted.Count)-b.leak((counted.To-counted.From).Seconds(), packets))
		*level = min(filled, b.Burst)
		return filled > b.Burst && counted.Count > 0
	}
	now := overflow{c.Run, on.Link, limit}
	if runsOver(&c.Level, limit) {
		c.Excess, m.urgent = now, m.urgent || !goesOn
		if m.remembers(c.Gross.At) {
			c.Gross.At = now.At // it has not been quiet
		}
	}
	// A healthy link counts thousands of errors as it falls and trains, as when its switch restarts.
	if on.trained >= counted.From {
		counted.Count = 0
	}
	if limit.Gross > 0 && runsOver(&c.GrossLevel, limit.gross()) {
		c.Gross, m.urgent = now, m.urgent || !m.remembers(c.Gross.At)
	}
}
