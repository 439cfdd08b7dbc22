package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/pkg/collector"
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
var stateFlaps = collector.CounterID{Name: "seen by polling"}

func (e *Engine) observe(d known) {
	m := d.memory
	m.Seen = e.memory.Now
	m.wasLate, m.wasFailing = m.wasLate || !d.Answered, m.wasFailing || d.Failing
	m.silent = streak(m.silent, !d.Answered || d.Failing)
	m.unopenable = streak(m.unopenable, d.Uverbs.Known && !d.Uverbs.Value)
	m.answered = m.answered || m.silent == 0
	for _, p := range d.Ports {
		if p.Role == collector.Link {
			port := m.port(p.Number)
			e.followBringUp(p, port, m.Reregistered == e.memory.Now)
			e.observePort(p, port)
		}
	}
	if d.Whole != nil {
		e.observePort(d.Whole, m.port(collector.NoPort))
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

// since is the link over all the polls after a counter's last reading, which at the slow pace are many.
func (l link) since(read moment, m *portMemory) link {
	l.down, l.unanswered = l.down || m.seenDown > read, l.unanswered && m.heard <= read
	return l
}

func (e *Engine) observePort(p *collector.PortStatus, m *portMemory) {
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
		case c.Old:
		case c.Meaning == metric.LinkDowns || c.Meaning == metric.CarrierDowns:
			counter := m.counter(c.CounterID)
			counter.outranked = counter.outranked || c.Meaning == metric.CarrierDowns && hasPHYCount(p)
			e.addFlaps(counter, e.advance(counter, Flaps, c.Value, c.Rise, on.settled))
		case c.Meaning == metric.Errors:
			counter := m.counter(c.CounterID)
			e.observeErrors(p, c, counter, on.since(counter.Read, m))
		}
	}
	if m.wasActive && p.State == collector.StateDown && now >= on.settled {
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
	if moved || on.packets == 0 && isHeld(p.Device) {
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
func (e *Engine) followBringUp(p *collector.PortStatus, m *portMemory, reregistered bool) {
	switch now := e.memory.Now; {
	case p.Active():
		m.settled = min(m.settled, now+lastFlaps)
	case reregistered && !e.opts.Check:
		m.settled = now + e.grace
	}
}

// packetsOf knows no count where a direction is missing, old, or stuck at its maximum.
func packetsOf(p *collector.PortStatus) (packets int64, moved bool) {
	directions := 0
	for i := range p.Counters {
		c := &p.Counters[i]
		if (c.Meaning == metric.PacketsIn || c.Meaning == metric.PacketsOut) && !c.Saturated && !c.Old {
			directions, packets, moved = directions+1, packets+c.Value, moved || c.Rise.Value > 0
		}
	}
	if directions < 2 {
		return 0, moved
	}
	return packets + 1, moved
}

// isDeaf reports whether the port is known to have received nothing since the last poll.
func isDeaf(p *collector.PortStatus) bool {
	for i := range p.Counters {
		if c := &p.Counters[i]; c.Meaning == metric.PacketsIn {
			return c.Rise.Known && c.Rise.Value == 0 && !c.Saturated
		}
	}
	return false
}

// hasPHYCount reports whether the card itself counts the losses of an Ethernet link.
func hasPHYCount(p *collector.PortStatus) bool {
	return !p.Device.Virtual() && slices.ContainsFunc(p.Counters, func(c collector.Counter) bool {
		return c.Meaning == metric.LinkDowns && c.Netdev != ""
	})
}

// isHeld reports whether a program has queue pairs on a device whose one port they must use.
func isHeld(d *collector.DeviceStatus) bool {
	if d.PortCount != 1 {
		return false
	}
	return d.Flows.Value > 0 || slices.ContainsFunc(d.Owners, func(o collector.Owner) bool {
		return o.Kind != collector.KernelOwner && o.QueuePairs.Value > 0
	})
}

func (e *Engine) observeErrors(p *collector.PortStatus, c *collector.Counter, m *counterMemory, on link) {
	if m.Read == 0 {
		m.Label = c.Label
	}
	first := !m.Baseline
	rise := e.advance(m, Errors, c.Value, c.Rise, on.settled)
	if rise.Count == 0 && m.Level == 0 && !first {
		m.Packets = on.packets
		return
	}
	fault := p.Fault(*c)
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

func (e *Engine) observeDetail(d collector.Detail, port *portMemory) {
	on := link{rate: cmp.Or(port.Rate, usualRate), down: d.Port != collector.NoPort && !port.wasActive}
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
		m := port.counter(collector.CounterID{Measurement: d.Measurement, Name: v.Key, Netdev: d.Netdev, Series: d.Label})
		m.Label, m.Fatal = text.Printable(d.Label), v.Meaning == metric.BusErrorsFatal
		e.addErrors(m, e.advance(m, check, v.Int(), v.Rise, settled), limit, on)
	}
}

// dropOwnBaselines follows a new registration. The counts of the bus and the firmware are the card's
// and go on: it is their gravest faults from which a driver recovers by registering anew.
func (d *deviceMemory) dropOwnBaselines() {
	var kept []*counterMemory
	d.eachCounter(func(c *counterMemory) {
		if c.Baseline && (c.Check == Bus || c.Check == Firmware) {
			kept = append(kept, c)
		}
	})
	d.dropBaselines()
	for _, c := range kept {
		c.Baseline, c.unwatched = true, true
	}
}

// advance takes a counter's next value, and returns its rise. Where the collector has not watched the
// counter since the memory last did, the memory's value stands in.
func (e *Engine) advance(
	m *counterMemory, check Kind, value int64, rise collector.Optional[int64], settled moment,
) event {
	now := e.memory.Now
	risen := event{From: m.Read, To: now, At: now}
	switch {
	case !m.Baseline:
		risen.From, m.Undated = now, event{Count: value, To: now, At: now}
	case value < m.Value:
		m.Undated = event{}
	case m.unwatched:
		risen.Count, risen.At = value-m.Value, m.Read
		if !e.remembers(m.Read) {
			risen.Count, m.Undated = 0, event{Count: value - m.Value, To: now, At: now}
		}
	default:
		risen.Count = rise.Value
		m.watched += rise.Value
	}
	m.Check, m.Value, m.Read, m.Baseline, m.unwatched = check, value, now, true, false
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
		m.Run = event{Count: saturatingAdd(m.Run.Count, rise.Count), From: m.Run.From, To: rise.To, At: rise.At}
	}
	if m.Level > limit.burst && rise.Count > 0 {
		m.Excess, e.urgent = m.Run, e.urgent || !stands
	}
	m.Level = min(m.Level, limit.burst)
}

func saturatingAdd(a, b int64) int64 { return max(a+b, a, b) }

// hold is how long a counter's excess stands.
func (e *Engine) hold(m *counterMemory) time.Duration {
	if m.Fatal {
		return min(time.Duration(e.FlapQuiet), e.horizon)
	}
	return min(time.Duration(e.Quiet), e.horizon)
}

func (e *Engine) remembers(at moment) bool { return e.memory.Now-at < e.horizon }
