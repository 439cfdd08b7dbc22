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
			e.observePort(p, m.port(p.Number))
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
	// packets is its count in both directions, and 0 if it has none.
	packets int64
	// down says that errors are to be expected, and tell nothing new.
	down bool
	// unanswered says that it sent packets since the last poll, and received none.
	unanswered bool
}

func (e *Engine) observePort(p *collector.PortStatus, m *portMemory) {
	now := e.memory.Now
	on := link{rate: cmp.Or(p.Rate, m.Rate, usualRate), down: p.State != "" && !p.Active()}
	moved, deaf := false, false
	for i := range p.Counters {
		if c := &p.Counters[i]; c.Meaning == metric.PacketsIn || c.Meaning == metric.PacketsOut {
			on.packets += c.Value + 1
			moved = moved || c.Rise.Value > 0
			deaf = deaf || c.Meaning == metric.PacketsIn && c.Rise.Known && c.Rise.Value == 0
		}
	}
	on.unanswered = moved && deaf
	for i := range p.Counters {
		switch c := &p.Counters[i]; c.Meaning {
		case metric.LinkDowns, metric.CarrierDowns:
			counter := m.counter(c.CounterID)
			e.addFlaps(counter, e.advance(counter, Flaps, c.Value, c.Rise))
		case metric.Errors:
			e.observeErrors(p, c, m.counter(c.CounterID), on)
		}
	}
	if m.wasActive && p.State == collector.StateDown {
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
	if p.Rate > 0 && (p.Rate >= m.Rate || !e.remembers(m.RateSeen)) {
		e.urgent = e.urgent || p.Rate != m.Rate
		m.Rate, m.RateSeen = p.Rate, now
	}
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
	rise := e.advance(m, Errors, c.Value, c.Rise)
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
		check, limit := Bus, rule{}
		switch v.Meaning {
		case metric.UncorrectedErrors:
			check, limit = Errors, e.errorRule(metric.BitErrors, on.rate)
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
		e.addErrors(m, e.advance(m, check, v.Int(), v.Rise), limit, on)
	}
}

// advance takes a counter's next value, and returns its rise. Where the collector has not watched the
// counter since the memory last did, the memory's value stands in.
func (e *Engine) advance(m *counterMemory, check Kind, value int64, rise collector.Optional[int64]) event {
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
	if e.settling {
		risen.Count = 0
	}
	return risen
}

func (e *Engine) addFlaps(m *counterMemory, flaps event) {
	if flaps.Count == 0 || e.settling {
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
