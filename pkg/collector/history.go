package collector

import (
	"math"
	"math/bits"
	"slices"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// history is what derived values need from a device's earlier polls. It ends with the device's
// registration, since the counters then start anew.
type history struct {
	ports map[int]*portHistory
	// onPorts has a bit for each field of rdma_traffic that some port has had.
	onPorts uint64
	scratch []trafficValue
	ledger  ledger
}

type portHistory struct {
	layout *layout
	fields [schema.TrafficFields]fieldHistory

	state        metric.Field
	stateChanges int64

	// The counters that can stick and those that had, when last counted.
	narrow    int
	saturated int64

	// For a Status: all other counters, and all that the port had in the last one.
	counters     map[CounterID]*lastRead
	lastCounters []Counter
}

type fieldHistory struct {
	lastRead
	seen     bool
	spelling int
	rateKey  string
	difference
}

// trafficValue is a field of rdma_traffic in one poll.
type trafficValue struct {
	field   schema.TrafficField
	backend string
	value   int64
	// saturated keeps it out of the points, where a flat line would look healthy.
	saturated bool
	// old says that a source was spared. The value is then the last one, and has no rise.
	old       bool
	rise      Optional[int64]
	perSecond Optional[float64]
}

func (h *history) port(number int) *portHistory {
	if h.ports[number] == nil {
		if h.ports == nil {
			h.ports = map[int]*portHistory{}
		}
		h.ports[number] = &portHistory{}
	}
	return h.ports[number]
}

// forgetLayouts follows a change of identity, on which they depend.
func (h *history) forgetLayouts() {
	for _, p := range h.ports {
		p.layout = nil
	}
}

// traffic returns a port's fields of rdma_traffic, valid until the next call. The device's own
// counters must come after the ports', and give only what no port does.
func (h *history) traffic(port int, facts portFacts, now kernel.DeviceTiming) []trafficValue {
	p, values := h.ports[port], h.scratch[:0]
	for _, d := range p.layout.traffic {
		if port != NoPort {
			h.onPorts |= 1 << d.field
		} else if h.onPorts&(1<<d.field) != 0 {
			continue
		}
		// A lesser source counts differently, so it must not stand in when the best one fails.
		f := &p.fields[d.field]
		if f.seen && d.spelling > f.spelling {
			continue
		}
		f.valid = f.valid && d.spelling == f.spelling
		f.seen, f.spelling = true, d.spelling

		if facts.hasOld && d.isOld(facts.counters) {
			values = append(values, trafficValue{field: d.field, old: true})
			continue
		}
		v, fits := d.value(facts.counters)
		if fits && len(d.taken) > 0 {
			v.value, fits = f.subtract(v.value, d.taken, facts.counters)
		}
		if !fits {
			f.valid = false
			continue
		}
		v.rise, v.perSecond = f.advance(v.value, now)
		if v.saturated {
			f.valid, v.perSecond = false, Optional[float64]{}
		}
		values = append(values, v)
	}
	if state := facts.field("state_code"); state.Key != "" && port != NoPort {
		values = append(values, p.countStateChanges(state, now))
	}
	h.scratch = values
	return values
}

func (p *portHistory) countStateChanges(state metric.Field, now kernel.DeviceTiming) trafficValue {
	if p.state.Key != "" && p.state != state {
		p.stateChanges++
	}
	p.state = state
	v := trafficValue{field: schema.StateChanges, value: p.stateChanges}
	v.rise, v.perSecond = p.fields[v.field].advance(v.value, now)
	return v
}

func (d derivation) isOld(samples []sample) bool {
	old := func(col column) bool { return samples[col.index].isOld() }
	return slices.ContainsFunc(d.terms, old) || slices.ContainsFunc(d.taken, old)
}

func (d derivation) value(samples []sample) (v trafficValue, fits bool) {
	v = trafficValue{field: d.field, backend: samples[d.terms[0].index].backend}
	var sum, carry uint64
	for _, term := range d.terms {
		sum, carry = bits.Add64(sum, samples[term.index].value, 0)
		if carry != 0 {
			return v, false
		}
		v.saturated = v.saturated || term.saturated(samples)
	}
	overflow, scaled := bits.Mul64(sum, d.scale)
	v.value = int64(scaled)
	return v, overflow == 0 && scaled <= math.MaxInt64
}

// appendRates adds the fields of rdma_rates.
func (p *portHistory) appendRates(dst []metric.Field, values []trafficValue, linkRate float64) []metric.Field {
	for _, v := range values {
		if !v.perSecond.Known {
			continue
		}
		f := &p.fields[v.field]
		if f.rateKey == "" {
			f.rateKey = v.field.String() + schema.RateSuffix
		}
		dst = append(dst, metric.Float(f.rateKey, v.perSecond.Value))
		switch share := utilization(v.perSecond, linkRate); {
		case share.Known && v.field == schema.RxBytes:
			dst = append(dst, metric.Float("rx_utilization", share.Value))
		case share.Known && v.field == schema.TxBytes:
			dst = append(dst, metric.Float("tx_utilization", share.Value))
		}
	}
	return dst
}
