package collector

import (
	"math"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file makes the standing points of the counters that a poll has spared. Each has the name and
// tags of the poll's own point, and the fields that this lacks.

// heldTraffic has each field of rdma_traffic as it was when all its sources were last read together.
type heldTraffic [schema.TrafficFields]struct {
	trafficValue
	time     time.Time
	linkRate float64
}

// recall remembers the fresh values, and fills in the old ones or drops them.
func (h *heldTraffic) recall(values []trafficValue, now time.Time, linkRate float64) []trafficValue {
	for i, v := range values {
		last := &h[v.field]
		if v.old {
			values[i].backend, values[i].value, values[i].saturated = last.backend, last.value, last.saturated
		} else {
			last.trafficValue, last.time, last.linkRate = v, now, linkRate
		}
	}
	return slices.DeleteFunc(values, func(v trafficValue) bool { return h[v.field].time.IsZero() })
}

func (a *assembly) addOldCounters(l *layout, samples []sample, tags []metric.Tag, from origin) {
	from.raw = true
	for _, group := range l.groups() {
		var at time.Time
		for _, col := range group.columns {
			if s := &samples[col.index]; s.isOld() && s.value <= math.MaxInt64 {
				a.fields, at = append(a.fields, metric.Int(col.key, int64(s.value))), older(at, *s.readAt)
			}
		}
		a.endStanding(group.measurement, group.kind, tags, from, at)
	}
}

func (a *assembly) addOldTraffic(
	h *portHistory, last *heldTraffic, now []trafficValue, tags []metric.Tag, from origin,
) {
	var at time.Time
	for _, v := range now {
		if v.old && !v.saturated {
			a.fields, at = append(a.fields, metric.Int(v.field.String(), v.value)), older(at, last[v.field].time)
		}
	}
	a.endStanding(schema.Traffic, metric.Counter, tags, from, at)
	for _, v := range now {
		if then := &last[v.field]; v.old && a.c.rates {
			a.fields = h.appendRates(a.fields, []trafficValue{then.trafficValue}, then.linkRate)
		}
	}
	a.endStanding(schema.Rates, metric.Gauge, tags, from, at)
}

// addOldUsage completes the point of an account that is in use.
func (a *assembly) addOldUsage(fresh metric.Point, p *portLedger, acc *account, from origin) {
	var at time.Time
	for f, readAt := range p.old {
		if !readAt.IsZero() && p.counts(acc, f) {
			a.fields = append(a.fields, metric.Int(schema.UsageFields[f].String(), acc.totals[f].Value))
			at = older(at, readAt)
		}
	}
	a.endStanding(schema.Usage, metric.Counter, fresh.Tags, from, at)
}

// endStanding is like endPoint.
func (a *assembly) endStanding(name string, kind metric.Kind, tags []metric.Tag, from origin, at time.Time) {
	if fields := a.takeFields(name, tags, from); len(fields) > 0 {
		from.spared = true
		a.Standing = append(a.Standing, metric.Point{Name: name, Kind: kind, Time: at, Tags: tags, Fields: fields})
		a.standingOrigins = append(a.standingOrigins, from)
	}
}

// older picks the time of a point whose values were not all read together. It passes over a zero a.
func older(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}
