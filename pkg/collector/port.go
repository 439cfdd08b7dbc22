package collector

import (
	"errors"
	"fmt"
	"math"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

var (
	errOverflow  = errors.New("the value does not fit a signed 64-bit integer")
	errSaturated = errors.New("saturated: it is stuck at its maximum until someone clears the port's counters")
)

// addPort writes the points of a port, or those of the device's own counters for NoPort.
func (a *assembly) addPort(t *deviceState, port Port, facts portFacts) {
	if port.Number == NoPort && len(facts.counters) == 0 {
		return
	}
	h := t.history.port(port.Number)
	if !h.layout.fits(facts.counters) {
		h.layout = a.c.newLayout(t.session.device, port, facts.counters)
	}
	tags := t.tags.forPort(port.Number)

	if port.Number != NoPort {
		a.addFields(facts.fields)
		// A reading that hung among the counters has not seen them all.
		if saturated, known := a.countSaturated(t, port, h, facts.counters); known && t.timing.Ended > 0 {
			a.fields = append(a.fields, metric.Int("saturated_counters", saturated))
		}
		a.endPoint("rdma_port", metric.Gauge, t.tags.ports[port.Number].all)
	}
	a.addColumns(t, port, h.layout.standard, facts.counters)
	a.endPoint("rdma_counters", metric.Counter, tags)
	a.addColumns(t, port, h.layout.hardware, facts.counters)
	a.endPoint("rdma_hw_counters", metric.Counter, tags)
	a.addColumns(t, port, h.layout.gauges, facts.counters)
	a.endPoint("rdma_hw_gauges", metric.Gauge, tags)

	traffic := t.history.traffic(port.Number, facts)
	for _, v := range traffic {
		a.fields = append(a.fields, metric.Int(v.field.String(), v.value))
	}
	a.endPoint("rdma_traffic", metric.Counter, tags)
	if a.c.rates {
		rate, _ := metric.Point{Fields: facts.fields}.Field("rate_bits_per_second")
		a.fields = h.appendRates(a.fields, traffic, t.timing, rate.Float())
		a.endPoint("rdma_rates", metric.Gauge, tags)
	}
}

func (a *assembly) addColumns(t *deviceState, port Port, columns []column, samples []sample) {
	for _, col := range columns {
		if v := samples[col.index].value; v <= math.MaxInt64 {
			a.fields = append(a.fields, metric.Int(col.key, int64(v)))
		} else {
			a.Problems = append(a.Problems, Problem{Cause: Unreadable, Device: t.Name, Subject: counterSubject(port, col), Err: errOverflow})
		}
	}
}

// countSaturated has no answer if no counter that can stick was read, or if the count has fallen
// while some of those could not be.
func (a *assembly) countSaturated(t *deviceState, port Port, h *portHistory, samples []sample) (n int64, known bool) {
	narrow := 0
	for i := range h.layout.standard {
		col := &h.layout.standard[i]
		if col.ceiling != 0 {
			narrow++
		}
		if !col.saturated(samples) {
			continue
		}
		if col.subject == "" {
			col.subject = counterSubject(port, *col)
		}
		a.Problems = append(a.Problems, Problem{Cause: Notice, Device: t.Name, Subject: col.subject, Err: errSaturated})
		n++
	}
	if narrow == 0 || narrow < h.narrow && n < h.saturated {
		return 0, false
	}
	h.narrow, h.saturated = narrow, n
	return n, true
}

func (col column) saturated(samples []sample) bool {
	return col.ceiling != 0 && samples[col.index].value == col.ceiling
}

func counterSubject(port Port, col column) string {
	if port.Number == NoPort {
		return col.key
	}
	return fmt.Sprintf("port %d %s", port.Number, col.key)
}
