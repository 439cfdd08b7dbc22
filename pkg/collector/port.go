package collector

import (
	"errors"
	"fmt"
	"math"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

var errOverflow = errors.New("the value does not fit a signed 64-bit integer")

// addPort writes the points of a port, or those of the device's own counters for NoPort.
func (a *assembly) addPort(t *deviceState, port Port, facts portFacts) {
	if port.Number == NoPort && len(facts.counters) == 0 {
		return
	}
	h, tags := t.history.port(port.Number), t.tags.forPort(port.Number)
	if !h.layout.fits(facts.counters) {
		h.layout = a.c.newLayout(t.session.device, port, tags, facts.counters)
	}
	from := origin{device: t, port: port.Number}

	if port.Number != NoPort {
		a.addFields(facts.fields)
		a.addBond(facts.bond)
		if port.Role == Link {
			a.addSaturated(t, port, h, facts.counters)
		}
		a.endPoint(schema.Port, metric.Gauge, t.tags.ports[port.Number].all, from)
	}
	for _, group := range h.layout.groups() {
		a.addColumns(t, port, group.columns, facts.counters)
		a.endPoint(group.measurement, group.kind, tags, origin{device: t, port: port.Number, raw: true})
	}

	linkRate := t.session.device.capacity(facts.field("rate_bits_per_second").Float())
	var traffic []trafficValue
	if port.Role == Link {
		traffic = t.history.traffic(port.Number, facts, t.timing)
	}
	last := t.held.keep(port.Number, h.layout, facts, a.Time)
	if last != nil {
		traffic = last.traffic.recall(traffic, a.Time, linkRate)
	}
	for _, v := range traffic {
		if !v.saturated && !v.old {
			a.fields = append(a.fields, metric.Int(v.field.String(), v.value))
		}
	}
	a.endPoint(schema.Traffic, metric.Counter, tags, from)
	if a.c.rates {
		a.fields = h.appendRates(a.fields, traffic, linkRate)
		a.endPoint(schema.Rates, metric.Gauge, tags, from)
	}
	if last != nil && facts.hasOld {
		a.addOldCounters(h.layout, facts.counters, tags, from)
		a.addOldTraffic(h, &last.traffic, traffic, tags, from)
	}
	if facts.costlyCalls > 0 {
		a.noteCostly(t, port.Number, facts.costlyCalls)
	}
	a.noteTraffic(t, port, traffic, last)
	if t.status != nil {
		a.describePort(t, port, facts, traffic)
	}
}

// capacity is the link rate that the device's traffic is a share of, or 0 if it has no utilization.
func (d *Device) capacity(linkRate float64) float64 {
	if d.SharesLink() {
		return 0
	}
	return linkRate
}

func (a *assembly) addBond(bond *BondStatus) {
	if bond == nil {
		return
	}
	a.fields = append(a.fields, metric.Int("members", int64(len(bond.Members))))
	if up := bond.Up(); up.Known {
		a.fields = append(a.fields, metric.Int("members_up", int64(up.Value)))
	}
}

func (a *assembly) addSaturated(t *deviceState, port Port, h *portHistory, samples []sample) {
	saturated, counted := a.countSaturated(t, port, h, samples)
	// A reading that hung among the counters has not seen them all.
	if counted && t.timing.Ended > 0 {
		a.fields = append(a.fields, metric.Int("saturated_counters", saturated))
	}
}

func (a *assembly) addColumns(t *deviceState, port Port, columns []column, samples []sample) {
	for _, col := range columns {
		if s := &samples[col.index]; s.value > math.MaxInt64 {
			a.Problems = append(a.Problems, counterProblem(Unreadable, t.Name, port, s.counterID, errOverflow))
		} else if !s.isOld() {
			a.fields = append(a.fields, metric.Int(col.key, int64(s.value)))
		}
	}
}

// countSaturated has no answer if no counter that can stick was read, or if the count has fallen
// while some of those could not be. One that was spared counts as it was last read.
func (a *assembly) countSaturated(t *deviceState, port Port, h *portHistory, samples []sample) (n int64, counted bool) {
	narrow := 0
	for i := range h.layout.standard {
		col := &h.layout.standard[i]
		if col.ceiling != 0 {
			narrow++
		}
		if !col.saturated(samples) {
			continue
		}
		if col.stuck == nil {
			problem := counterProblem(Notice, t.Name, port, samples[col.index].counterID, errSaturated(t.Name, port))
			col.stuck = &problem
		}
		a.Problems = append(a.Problems, *col.stuck)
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

func errSaturated(device string, port Port) error {
	return &Gap{
		Code:   CodeSaturated,
		What:   "saturated: it is stuck at its maximum until someone clears the port's counters",
		Remedy: fmt.Sprintf("find what drove them up, then clear them with perfquery -R -C %s -P %d", device, port.Number),
	}
}

func counterProblem(cause Cause, device string, port Port, id counterID, err error) Problem {
	subject := id.name
	if port.Number != NoPort {
		subject = fmt.Sprintf("port %d %s", port.Number, id.name)
	}
	p := newProblem(cause, device, "", subject, err)
	p.Port, p.Set, p.Counter = port.Number, id.set, id.name
	return p
}
