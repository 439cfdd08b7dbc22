package counters

import (
	"cmp"
	"math"
	"time"

	"github.com/rdmastat/rdmastat/internal/counters/delta"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file works out the fields of rdma_traffic.

// field is what one of them needs of earlier polls.
type field struct {
	// spelling is that of the best source so far, and settled says that no lesser one may stand in.
	spelling int
	settled  bool

	// counted sums the deltas of the terms, each of which wraps and is cleared by itself. The tracker
	// follows that sum, and so joins the polls in which some term was cached or in doubt.
	counted int64
	reset   bool
	tracker delta.Tracker
	difference

	// last is the field when all its sources were last read together, with the link rate at that time.
	last     node.Counter
	readAt   time.Time
	linkRate float64
}

var stateChangesInfo = trafficInfo(schema.StateChanges, "")

func trafficInfo(f schema.TrafficField, backend string) *node.CounterInfo {
	return &node.CounterInfo{
		CounterID: node.CounterID{Measurement: schema.Traffic, Name: f.String()},
		Backend:   backend, Meaning: f.Meaning(), Fault: f.Fault(), Derived: true,
	}
}

// addTraffic must see the device's own counters after the ports', since they give only what no port does.
func (d *device) addTraffic(out *node.Port, p *port, raw []node.Counter, now delta.When, at time.Time) {
	for i := range p.layout.traffic {
		how := &p.layout.traffic[i]
		if out.Number != node.NoPort {
			d.onPorts |= 1 << how.field
		} else if d.onPorts&(1<<how.field) != 0 {
			continue
		}
		// A lesser source counts differently, so it must not stand in when the best one fails.
		f := &p.fields[how.field]
		if f.settled && how.spelling > f.spelling {
			continue
		}
		if how.spelling != f.spelling {
			*f = field{spelling: how.spelling}
		}
		f.settled = true
		if c, ok := f.next(how, raw, now); ok && c.Cached() {
			out.Counters = append(out.Counters, f.cached(out.Rate))
		} else if ok {
			f.last, f.readAt, f.linkRate = c, at, out.Rate
			out.Counters = append(out.Counters, c)
		}
	}
	if out.State != "" {
		out.Counters = append(out.Counters, p.countStateChanges(out.StateCode, now))
	}
}

// next reports whether the field has a value. If that is cached, it returns only a source that is.
func (f *field) next(how *derivation, raw []node.Counter, now delta.When) (c node.Counter, ok bool) {
	c.CounterInfo = how.info
	restarted, rated := false, true
	for i, index := range how.columns {
		term := &raw[index]
		c.CachedAt, c.Saturated = cmp.Or(c.CachedAt, term.CachedAt), c.Saturated || i < how.added && term.Saturated
		c.Doubtful, f.reset = c.Doubtful || term.Doubtful, f.reset || term.Reset
		restarted = restarted || !term.Cached() && !term.Doubtful && !term.Delta.Known
		rated = rated && term.PerSecond.Known
		f.counted = delta.Add(f.counted, min(term.Delta.Value, math.MaxInt64/how.scale)*how.scale)
	}
	if restarted {
		f.tracker = delta.Tracker{}
	}
	if c.Cached() {
		return c, !f.readAt.IsZero()
	}
	if c.Value, ok = how.sum(raw); !ok {
		f.tracker = delta.Tracker{}
		return c, false
	}
	taken := how.columns[how.added:]
	switch {
	case len(taken) > 0 && c.Doubtful:
		c.Value, f.zeroed = f.highest, f.zeroed || c.Value == 0
		return c, f.started
	case c.Doubtful:
		return c, true
	case len(taken) > 0:
		if c.Value, ok = f.subtract(c.Value, taken, raw, f.reset); !ok {
			return c, false
		}
		f.counted = c.Value
	}
	c.Change = Change(f.tracker.Advance(f.counted, now, 0))
	c.Reset, f.reset = f.reset, false
	if c.Saturated && f.last.Saturated {
		c.Delta = node.Optional[int64]{}
	}
	if !rated || f.last.Saturated {
		c.PerSecond = node.Optional[float64]{}
	}
	return c, true
}

// cached keeps no rate of bytes that would now be held against another link rate.
func (f *field) cached(linkRate float64) node.Counter {
	c := f.last
	c.CachedAt, c.Delta, c.Reset = new(f.readAt), node.Optional[int64]{}, false
	if linkRate != f.linkRate && (c.Meaning == metric.BytesIn || c.Meaning == metric.BytesOut) {
		c.PerSecond = node.Optional[float64]{}
	}
	return c
}

// sum adds and scales the field's terms.
func (d *derivation) sum(raw []node.Counter) (value int64, fits bool) {
	for _, index := range d.columns[:d.added] {
		if value += raw[index].Value; value < 0 {
			return 0, false
		}
	}
	return value * d.scale, value <= math.MaxInt64/d.scale
}

func (p *port) countStateChanges(state int64, now delta.When) node.Counter {
	if p.state.Known && p.state.Value != state {
		p.stateChanges++
	}
	p.state = node.Some(state)
	step := p.fields[schema.StateChanges].tracker.Advance(p.stateChanges, now, 0)
	return node.Counter{CounterInfo: stateChangesInfo, Value: p.stateChanges, Change: Change(step)}
}
