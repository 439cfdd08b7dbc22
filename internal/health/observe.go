package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/counters/delta"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file takes a poll into the memory.

// Where a driver does not tell, the link is taken to be this fast, and full of packets this long.
const (
	usualRate       = 100e9
	usualPacketBits = 8 * 4096
)

// unansweredResends is how often a queue pair can try one packet before it has to give up.
const unansweredResends = 7

// lastFlaps is how long after a link has first come up it may still be training.
const lastFlaps = 2 * time.Minute

// stateFlaps is the engine's own count of a port's falls from active to down, for drivers that have none.
var stateFlaps = node.CounterID{Name: "seen by polling"}

func (e *Engine) observe(d known) {
	m := d.memory
	m.Seen = e.memory.Now
	m.wasLate, m.wasFailing = m.wasLate || !d.Answered, m.wasFailing || d.Failing
	m.silent = streak(m.silent, !d.Answered || d.Failing)
	m.unopenable = streak(m.unopenable, d.Uverbs.Known && !d.Uverbs.Value)
	m.answered = m.answered || m.silent == 0
	for _, p := range d.Ports {
		if p.Role == node.Link {
			port := m.port(p.Number)
			e.followBringUp(p, port, m.Reregistered == e.memory.Now)
			e.observePort(d.Device, p, port)
		}
	}
	if d.Whole != nil {
		e.observePort(d.Device, d.Whole, m.port(node.NoPort))
	}
	for _, detail := range d.Details {
		if detail.Fresh {
			e.observeDetail(detail, m.port(detail.Port))
		}
	}
}

func streak(length int, goesOn bool) int {
	if goesOn {
		return length + 1
	}
	return 0
}

// link is what the rules need to know of a port.
type link struct {
	rate float64
	// packets is 1 more than its count in both directions, and 0 if that is not known.
	packets int64
	// down says that errors are to be expected, and tell nothing new.
	down bool
	// unanswered says that it sent packets since the last poll, and received none.
	unanswered bool
	// settled is the end of its bring-up. What may have been counted before is not held against it.
	settled moment
}

// since is the link over all the polls after a counter's last reading, which for a cached one are many.
func (l link) since(read moment, m *portMemory) link {
	l.down, l.unanswered = l.down || m.seenDown > read, l.unanswered && m.heard <= read
	return l
}

func (e *Engine) observePort(d *node.Device, p *node.Port, m *portMemory) {
	now := e.memory.Now
	packets, moved := packetsOf(p)
	on := link{
		rate: cmp.Or(p.Rate, m.Rate, usualRate), packets: packets,
		down: p.State != "" && !p.Active(), unanswered: moved && isDeaf(p), settled: max(e.endOfBoot(), m.settled),
	}
	if on.down {
		m.seenDown = now
	}
	if moved && !on.unanswered {
		m.heard = now
	}
	for i := range p.Counters {
		switch c := &p.Counters[i]; {
		case c.Cached():
		case c.Meaning == metric.LinkDowns || c.Meaning == metric.CarrierDowns:
			counter := m.counter(c.CounterID)
			counter.outranked = counter.outranked || c.Meaning == metric.CarrierDowns && hasPHYCount(p)
			e.addFlaps(counter, e.advance(counter, Flaps, c.Value, c.Change, on.settled))
		case c.Meaning == metric.Errors:
			counter := m.counter(c.CounterID)
			e.observeErrors(c, counter, on.since(counter.Read, m))
		}
	}
	if m.wasActive && p.State == node.StateDown && now >= on.settled {
		counter := m.counter(stateFlaps)
		counter.Check, counter.Read = Flaps, now
		e.addFlaps(counter, event{Count: 1, From: m.Active, To: now, At: now})
	}
	if p.State != "" {
		m.wasActive = p.Active()
	}
	if !p.Active() || e.settling {
		return
	}
	m.Active = now
	if moved || on.packets == 0 && isHeld(d) {
		m.Used = now
	}
	bonded := p.Bond != "" // a bond's rate is the sum of several links'
	if p.Rate > 0 && (p.Rate >= m.Rate || !e.remembers(m.RateSeen) || bonded != m.Bonded) {
		e.urgent = e.urgent || p.Rate != m.Rate
		m.Rate, m.RateSeen, m.Bonded = p.Rate, now, bonded
	}
}

// endOfBoot is when boot_grace runs out, and 0 if no allowance is made.
func (e *Engine) endOfBoot() moment {
	if e.opts.Check || e.last.Boot.ID == "" {
		return 0
	}
	return e.memory.Now - e.last.Boot.Age + e.grace
}

// followBringUp gives boot_grace to a link that trains anew, as after a reset of the firmware.
func (e *Engine) followBringUp(p *node.Port, m *portMemory, reregistered bool) {
	switch now := e.memory.Now; {
	case p.Active():
		m.settled = min(m.settled, now+lastFlaps)
	case reregistered && !e.opts.Check:
		m.settled = now + e.grace
	}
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

// hasPHYCount reports whether the card itself counts the losses of an Ethernet link.
func hasPHYCount(p *node.Port) bool {
	return !p.Device.Virtual() && slices.ContainsFunc(p.Counters, func(c node.Counter) bool {
		return c.Meaning == metric.LinkDowns && c.Netdev != ""
	})
}

// isHeld reports whether a program has queue pairs on a device whose one port they must use.
func isHeld(d *node.Device) bool {
	if d.PortCount != 1 {
		return false
	}
	return d.Flows.Value > 0 || slices.ContainsFunc(d.Owners, func(o node.Owner) bool {
		return o.Kind != node.KernelOwner && o.QueuePairs.Value > 0
	})
}

func (e *Engine) observeErrors(c *node.Counter, m *counterMemory, on link) {
	if m.Read == 0 {
		m.Label = c.Label
	}
	first := !m.Started
	rise := e.advance(m, Errors, c.Value, c.Change, on.settled)
	if rise.Count == 0 && m.Level == 0 && !first {
		m.Packets = on.packets
		return
	}
	fault := c.Fault
	// Any host that has been up for a while has some of these, and saturation has its own finding.
	if fault == metric.Discarded || fault == metric.Resent || fault == metric.Failed || c.Saturated {
		m.Undated = event{}
	}
	limit := e.errorRule(fault, on.rate)
	if fault == metric.Resent && on.unanswered {
		// Some drivers, such as rxe, resend to a dead peer for good, and never count a failure.
		limit.burst = min(limit.burst, e.Failures+unansweredResends)
		m.Level = min(m.Level, limit.burst)
	}
	e.addErrors(m, rise, limit, on)
}

func (e *Engine) observeDetail(d node.Detail, port *portMemory) {
	on := link{rate: cmp.Or(port.Rate, usualRate), down: d.Port != node.NoPort && !port.wasActive}
	for _, v := range d.Values {
		check, limit, settled := Bus, rule{}, e.endOfBoot()
		switch v.Meaning {
		case metric.UncorrectedErrors:
			check, limit, settled = Errors, e.errorRule(metric.BitErrors, on.rate), max(settled, port.settled)
		case metric.BusErrorsCorrected:
			limit = rule{burst: e.BusErrorBurst, perSecond: e.BusErrorsPerSecond}
		case metric.BusErrorsNonfatal, metric.BusErrorsFatal:
		case metric.FirmwareErrors:
			check = Firmware
		default:
			continue
		}
		m := port.counter(node.CounterID{Measurement: d.Measurement, Name: v.Key, Netdev: d.Netdev, Series: d.Label})
		m.Label, m.Fatal = text.Printable(d.Label), v.Meaning == metric.BusErrorsFatal
		e.addErrors(m, e.advance(m, check, v.Int(), v.Change, settled), limit, on)
	}
}

// dropOwnBaselines follows a new registration. The counts of the bus and the firmware are the card's
// and go on: it is their gravest faults from which a driver recovers by registering anew.
func (d *deviceMemory) dropOwnBaselines() {
	var kept []*counterMemory
	d.eachCounter(func(c *counterMemory) {
		if c.Started && (c.Check == Bus || c.Check == Firmware) {
			kept = append(kept, c)
		}
	})
	d.dropBaselines()
	for _, c := range kept {
		c.Started, c.unwatched = true, true
	}
}

// advance takes a counter's next value, and returns what it has counted. That is the frame's delta,
// unless the memory knows more: the value before this process began, or before the device was renamed.
func (e *Engine) advance(m *counterMemory, check Kind, value int64, change node.Change, settled moment) event {
	now, last := e.memory.Now, m.Tracker
	step := m.Advance(value, delta.At(now), 0)
	risen := event{From: last.Read, To: now, At: now}
	if cameBack := last.Before != nil && step.Known && !step.Reset && step.Delta != value-last.Value; cameBack {
		risen.From = last.Before.Read
	}
	if step.Reset {
		m.Undated = event{}
	}
	switch {
	case !last.Started:
		risen.From, m.Undated = now, event{Count: value, To: now, At: now}
	case m.unwatched && e.remembers(risen.From):
		risen.Count, risen.At = step.Delta, risen.From
	case m.unwatched:
		m.Undated = event{Count: step.Delta, To: now, At: now}
	case last.Before != nil:
		risen.Count = min(step.Delta, change.Delta.Value)
	default:
		risen.Count = change.Delta.Value
	}
	if !m.unwatched {
		m.watched += risen.Count
	}
	m.Check, m.unwatched = check, m.unwatched && step.Doubtful
	if risen.From < settled {
		// Whoever reads the state file must not find these flaps, and take them for new.
		e.urgent = e.urgent || check == Flaps && risen.Count > 0 && !e.settling
		risen.Count = 0
	}
	return risen
}

func (e *Engine) addFlaps(m *counterMemory, flaps event) {
	if flaps.Count == 0 {
		return
	}
	if len(m.Flaps) < maxFlaps {
		e.urgent = true
	} else {
		m.Flaps = slices.Delete(m.Flaps, 0, 1)
	}
	m.Flaps = append(m.Flaps, flaps)
}

func (e *Engine) addErrors(m *counterMemory, rise event, limit rule, on link) {
	if float64(m.Undated.Count) <= limit.burst {
		m.Undated = event{}
	}
	seconds := (rise.To - rise.From).Seconds()
	packets := float64(on.packets - m.Packets)
	if on.packets == 0 || m.Packets == 0 || packets < 0 {
		packets = seconds * on.rate / usualPacketBits
	}
	m.Packets = on.packets
	if on.down || e.opts.MaxErrors.Known && m.Check == Errors && rise.At == rise.To {
		rise.Count = 0
	}

	stands := e.memory.Now-m.Excess.At < e.hold(m)
	if m.Level == 0 && !stands {
		m.Run = event{From: rise.From}
	}
	m.Level = max(0, m.Level+float64(rise.Count)-limit.perSecond*seconds-limit.perPacket*packets)
	if rise.Count > 0 {
		m.Run = event{Count: delta.Add(m.Run.Count, rise.Count), From: m.Run.From, To: rise.To, At: rise.At}
	}
	if m.Level > limit.burst && rise.Count > 0 {
		m.Excess, e.urgent = m.Run, e.urgent || !stands
	}
	m.Level = min(m.Level, limit.burst)
}

// hold is how long a counter's excess stands.
func (e *Engine) hold(m *counterMemory) time.Duration {
	if m.Fatal {
		return min(time.Duration(e.FlapQuiet), e.horizon)
	}
	return min(time.Duration(e.Quiet), e.horizon)
}

func (e *Engine) remembers(at moment) bool { return e.memory.Now-at < e.horizon }
