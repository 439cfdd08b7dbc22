package collector

import (
	"math"
	"math/bits"
	"time"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// history is what derived values need from a device's earlier polls. It ends with the device's
// registration, since the counters then start anew.
type history struct {
	ports map[int]*portHistory
	// onPorts has a bit for each field of schema.Traffic that some port has had.
	onPorts uint64
	scratch []trafficValue
}

type portHistory struct {
	layout *layout
	fields []fieldHistory // as schema.Traffic

	state        metric.Field
	stateChanges int64

	// The counters that can stick and those that had, when last counted.
	narrow    int
	saturated int64
}

type fieldHistory struct {
	seen     bool
	spelling int

	rateKey      string
	valid        bool
	value        int64
	began, ended time.Duration
}

type trafficValue struct {
	field schema.TrafficField
	value int64
}

func (h *history) port(number int) *portHistory {
	if h.ports[number] == nil {
		if h.ports == nil {
			h.ports = map[int]*portHistory{}
		}
		h.ports[number] = &portHistory{fields: make([]fieldHistory, schema.TrafficFields)}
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
func (h *history) traffic(port int, facts portFacts) []trafficValue {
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
		if value, ok := d.value(facts.counters); ok {
			values = append(values, trafficValue{d.field, value})
		} else {
			f.valid = false
		}
	}
	if state, ok := (metric.Point{Fields: facts.fields}).Field("state_code"); ok && port != NoPort {
		if p.state.Key != "" && p.state != state {
			p.stateChanges++
		}
		p.state = state
		values = append(values, trafficValue{schema.StateChanges, p.stateChanges})
	}
	h.scratch = values
	return values
}

// value fails if a source is saturated or the result does not fit.
func (d derivation) value(samples []sample) (int64, bool) {
	var sum uint64
	for _, term := range d.terms {
		var carry uint64
		if sum, carry = bits.Add64(sum, samples[term.index].value, 0); carry != 0 || term.saturated(samples) {
			return 0, false
		}
	}
	overflow, scaled := bits.Mul64(sum, d.scale)
	return int64(scaled), overflow == 0 && scaled <= math.MaxInt64
}

// appendRates adds the rate of each value since it was last read, and remembers the value.
func (p *portHistory) appendRates(dst []metric.Field, values []trafficValue, now kernel.DeviceTiming, linkRate float64) []metric.Field {
	if now.Ended == 0 {
		return dst // the reading hung among the counters, so their time is unknown
	}
	for _, v := range values {
		f, name := &p.fields[v.field], v.field.String()
		if rate, ok := f.rate(v.value, now); ok {
			if f.rateKey == "" {
				f.rateKey = name + schema.RateSuffix
			}
			dst = append(dst, metric.Float(f.rateKey, rate))
			dst = appendUtilization(dst, name, rate*8/linkRate)
		}
		f.valid, f.value, f.began, f.ended = true, v.value, now.Began, now.Ended
	}
	return dst
}

// rate gives none across a decrease, be it a reset or a wrap. Nor does it when a slow reading
// leaves too uncertain when the counter was read.
func (f *fieldHistory) rate(value int64, now kernel.DeviceTiming) (float64, bool) {
	elapsed := (now.Began - f.began + now.Ended - f.ended) / 2
	blur := (now.Ended - now.Began - (f.ended - f.began)).Abs()
	if !f.valid || value < f.value || elapsed <= 0 || blur > max(elapsed/4, 100*time.Millisecond) {
		return 0, false
	}
	return float64(value-f.value) / elapsed.Seconds(), true
}

// appendUtilization allows for some jitter at line rate. Beyond that the link rate is wrong, as on
// a bond or where the kernel shows 2.5 Gb/s for a speed that it does not know.
func appendUtilization(dst []metric.Field, counter string, share float64) []metric.Field {
	const tolerated = 1.1
	switch {
	case math.IsNaN(share) || share > tolerated:
	case counter == "rx_bytes":
		dst = append(dst, metric.Float("rx_utilization", min(share, 1)))
	case counter == "tx_bytes":
		dst = append(dst, metric.Float("tx_utilization", min(share, 1)))
	}
	return dst
}
