package counters

import (
	"maps"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/counters/delta"
	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file follows the counters in the backends' own records.

// goneAfter is how long a counter that has vanished is remembered. One that a reading lacks goes on
// from the last that had it, so that no error is missed.
const goneAfter = time.Hour

type recordedID struct {
	port int
	node.CounterID
}

type recorded struct {
	info    *node.CounterInfo
	tracker delta.Tracker
	// poll is the last that had it.
	poll uint64
	// slow is the slow reading that gives it, if one does.
	slow *slowReading
}

// advance reports whether the value is the poll's first of this counter. A backend may repeat a series.
func (d *device) advance(id recordedID, value int64, now delta.When) (c *recorded, step node.Change, first bool) {
	c = d.recorded[id]
	if c == nil {
		c = &recorded{}
		d.recorded[id] = c
	}
	if c.poll == d.poll || value < 0 {
		return c, step, false
	}
	c.poll = d.poll
	return c, Change(c.tracker.Advance(value, now, 0)), true
}

// forgetGone keeps series that come and go from filling the memory.
func (d *device) forgetGone(now time.Duration) {
	if !d.sweep.Take(now, time.Minute) {
		return
	}
	maps.DeleteFunc(d.recorded, func(_ recordedID, c *recorded) bool {
		asked := now
		if c.slow != nil {
			asked = c.slow.outcome.Uptime // slow_interval may be longer than goneAfter
		}
		return asked-c.tracker.Read > goneAfter
	})
}

func (d *device) addRecords(dev *node.Device, now delta.When) {
	for i := range dev.Records {
		r := &dev.Records[i]
		if r.Cached {
			continue
		}
		m, port := schema.Lookup(r.Name), findPort(dev, r.Port)
		if isCounter(r, m) {
			d.addCounters(dev, port, r, m, now)
			continue
		}
		for _, f := range r.Fields {
			meaning := m.Meanings[f.Key]
			if count := objectCount(dev, meaning); count != nil {
				*count = node.Some(f.Int())
			}
			if port != nil && meaning != metric.NoMeaning && f.Finite() {
				port.Gauges = append(port.Gauges, node.Value{Field: f, Meaning: meaning})
			}
		}
	}
	for _, p := range dev.Ports {
		d.ports[p.Number].counters = len(p.Counters)
	}
}

func isCounter(r *node.Record, m *metric.Measurement) bool {
	if m.About != "" {
		return m.Kind == metric.Counter
	}
	return r.Kind == metric.Counter || m.Kind == metric.Counter
}

func findPort(dev *node.Device, number int) *node.Port {
	if i := slices.IndexFunc(dev.Ports, func(p *node.Port) bool { return p.Number == number }); i >= 0 {
		return dev.Ports[i]
	}
	return nil
}

func objectCount(dev *node.Device, meaning metric.Meaning) *node.Optional[int64] {
	switch meaning {
	case metric.QueuePairs:
		return &dev.QueuePairs
	case metric.CompletionQueues:
		return &dev.CompletionQueues
	case metric.MemoryRegions:
		return &dev.MemoryRegions
	case metric.Flows:
		return &dev.Flows
	}
	return nil
}

// addCounters takes a nil port for a record about none of the device's.
func (d *device) addCounters(dev *node.Device, port *node.Port, r *node.Record, m *metric.Measurement, now delta.When) {
	id := recordedID{r.Port, seriesOf(r)}
	for _, f := range r.Fields {
		if f.Type() != metric.IntType {
			continue
		}
		id.Name = f.Key
		c, step, first := d.advance(id, f.Int(), now)
		if !first {
			continue
		}
		if c.info == nil {
			c.info = &node.CounterInfo{
				CounterID: id.CounterID, Label: label(r, id.Series, m), Backend: r.Backend,
				Meaning: m.Meanings[f.Key], Fault: m.Faults[f.Key],
			}
			c.info.Name = metric.Clean(f.Key)
		}
		counters := &dev.Counters
		switch {
		case port != nil:
			counters = &port.Counters
		case c.info.Meaning != metric.NoMeaning:
			if dev.Whole == nil {
				dev.Whole = &node.Port{PortIdentity: node.PortIdentity{Number: node.NoPort, Path: dev.Path}, Device: dev.Identity}
			}
			counters = &dev.Whole.Counters
		}
		*counters = append(*counters, node.Counter{CounterInfo: c.info, Value: f.Int(), Change: step})
	}
}

// seriesOf gives a record's place among those of its port.
func seriesOf(r *node.Record) node.CounterID {
	id := node.CounterID{Measurement: r.Name}
	for _, tag := range r.Tags {
		switch {
		case tag.Key == "netdev":
			id.Netdev = tag.Value
		case tag.Value == "" || tag.Key == "device":
		case id.Series == "":
			id.Series = tag.Key + " " + tag.Value
		default:
			id.Series += " " + tag.Key + " " + tag.Value
		}
	}
	return id
}

func label(r *node.Record, series string, m *metric.Measurement) string {
	if m.Label != nil {
		guard.IgnorePanic(func() { series = m.Label(r.Point) })
	}
	return series
}
