package collector

import (
	"math"
	"slices"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file fills in a Status while the points are put together. None of it runs unless
// Options.Status is set.

func (a *assembly) describeDevice(t *deviceState, dev *Device, facts portFacts) {
	t.status = &DeviceStatus{Device: dev, Answered: !t.timing.Late, PCIe: PCIeLink{
		Width:    int(facts.field("pcie_width").Int()),
		MaxWidth: int(facts.field("pcie_width_max").Int()),
		Speed:    facts.field("pcie_speed_gts").Float(),
		MaxSpeed: facts.field("pcie_speed_max_gts").Float(),
	}}
	t.status.Registration = t.Inode
	t.status.Uverbs = a.c.uverbsOf(t)
	a.Status.Devices = append(a.Status.Devices, t.status)
}

func (a *assembly) describePort(t *deviceState, port Port, facts portFacts, traffic []trafficValue) {
	d, h := t.status, t.history.port(port.Number)
	p := &PortStatus{
		Port:       port,
		Device:     d,
		State:      PortState(facts.field("state").Text()),
		PhysState:  PhysState(facts.field("phys_state").Text()),
		Rate:       facts.field("rate_bits_per_second").Float(),
		BondStatus: facts.bond,
	}
	if a.c.brief {
		p.Counters = h.lastCounters[:0]
	} else {
		p.Counters = make([]Counter, 0, max(len(h.lastCounters), len(traffic)))
	}
	for _, group := range h.layout.groups() {
		d.hasStandard = d.hasStandard || group.measurement == schema.Standard && len(group.columns) > 0
		for _, col := range group.columns {
			s := &facts.counters[col.index]
			if s.value > math.MaxInt64 || a.c.brief && col.meaning == metric.NoMeaning && !col.saturated(facts.counters) {
				continue
			}
			c := Counter{
				CounterID: CounterID{Measurement: group.measurement, Name: col.key},
				Backend:   s.backend, Meaning: col.meaning, Value: int64(s.value), Saturated: col.saturated(facts.counters),
				Old: s.isOld(),
			}
			if port.Role != Link {
				c.Meaning = metric.NoMeaning // its link has counted it
			}
			if group.kind == metric.Counter && !c.Old {
				h.follow(&c, t.timing)
			}
			p.Counters = append(p.Counters, c)
			d.Yields = a.addYield(d.Yields, s.backend, group.measurement, 1)
		}
	}
	for _, v := range traffic {
		p.Counters = append(p.Counters, Counter{
			CounterID: CounterID{Measurement: schema.Traffic, Name: v.field.String()},
			Backend:   v.backend, Meaning: v.field.Meaning(), Value: v.value, Derived: true, Saturated: v.saturated,
			Old: v.old, Rise: v.rise, PerSecond: v.perSecond,
		})
	}
	switch {
	case port.Number != NoPort:
		d.Ports = append(d.Ports, p)
	case len(p.Counters) > 0:
		p.Path, d.Whole = d.Path, p
	}
}

// describePoint credits a finished point to its backend, and takes the counters out of it.
func (a *assembly) describePoint(p metric.Point, from origin) {
	if from.raw || from.spared {
		return
	}
	if from.device == nil || from.device.status == nil {
		a.Status.Yields = a.addYield(a.Status.Yields, from.backend, p.Name, len(p.Fields))
		return
	}
	t, d := from.device, from.device.status
	d.Yields = a.addYield(d.Yields, from.backend, p.Name, len(p.Fields))
	if from.backend == "" || from.surveyed {
		return
	}
	m := schema.Lookup(p.Name)
	if p.Kind == metric.Counter && t.history != nil {
		a.describeCounters(t, p, m, from)
	} else if from.port != NoPort {
		d.describeGauges(from.port, p, m)
	}
	for _, f := range p.Fields {
		switch m.Meanings[f.Key] {
		case metric.QueuePairs:
			d.QueuePairs = known(f.Int())
		case metric.CompletionQueues:
			d.CompletionQueues = known(f.Int())
		case metric.MemoryRegions:
			d.MemoryRegions = known(f.Int())
		case metric.Flows:
			d.Flows = known(f.Int())
		}
	}
}

func (a *assembly) describeCounters(t *deviceState, p metric.Point, m *metric.Measurement, from origin) {
	counters, h := &t.status.Counters, t.history.port(NoPort)
	place := seriesOf(p, from.ownTags, m)
	c := Counter{CounterID: CounterID{Measurement: p.Name, Netdev: place.netdev, Series: place.id}}
	c.Backend, c.Label = from.backend, place.label
	i := slices.IndexFunc(t.status.Ports, func(port *PortStatus) bool { return port.Number == from.port })
	if i >= 0 {
		counters, h = &t.status.Ports[i].Counters, t.history.port(from.port)
	}
	for _, f := range p.Fields {
		if f.Type() == metric.IntType && (!a.c.brief || m.Meanings[f.Key] != metric.NoMeaning) {
			c.Name, c.Meaning, c.Value = f.Key, m.Meanings[f.Key], f.Int()
			h.follow(&c, t.timing)
			if i < 0 && c.Meaning != metric.NoMeaning {
				whole := t.status.whole()
				whole.Counters = append(whole.Counters, c)
			} else {
				*counters = append(*counters, c)
			}
		}
	}
}

func (d *DeviceStatus) whole() *PortStatus {
	if d.Whole == nil {
		d.Whole = &PortStatus{Port: Port{Number: NoPort, Path: d.Path}, Device: d}
	}
	return d.Whole
}

func (a *assembly) addYield(yields []Yield, backend, measurement string, values int) []Yield {
	if a.c.brief {
		return nil
	}
	for i, y := range slices.Backward(yields) {
		if y.Backend == backend && y.Measurement == measurement {
			yields[i].Values += values
			return yields
		}
	}
	return append(yields, Yield{backend, measurement, values})
}

func (a *assembly) describeBackend(b *backend, state BackendState, facts []metric.Field) {
	for i := range a.Status.Backends {
		if own := &a.Status.Backends[i]; own.Name == b.name {
			own.State, own.Facts = state, slices.Clone(facts)
		}
	}
}

func (c *Collector) newStatus(result *Result) *Status {
	s := &Status{Host: metric.Point{Tags: c.tagger.host}.Tag("host"), Time: result.Time, Excluded: result.Excluded}
	s.Backends = make([]BackendStatus, len(c.plugins))
	for i, p := range c.plugins {
		s.Backends[i] = BackendStatus{Plugin: p, State: BackendOff}
	}
	return s
}

// finishStatus adds what needs all the points and problems.
func (a *assembly) finishStatus() {
	s := a.Status
	s.Unbound = a.c.inventory.unbound.latest
	for i, p := range a.Points {
		a.describePoint(p, a.origins[i])
	}
	for i, p := range a.Standing {
		a.describePoint(p, a.standingOrigins[i])
	}
	for _, p := range a.Problems {
		if i, ok := a.c.find(p.Device); ok && a.c.devices[i].status != nil {
			d := a.c.devices[i].status
			d.Problems = append(d.Problems, p)
		} else {
			s.Problems = append(s.Problems, p)
		}
	}
	for _, t := range a.c.devices {
		if t.status != nil && t.history != nil {
			t.history.forgetGoneCounters(t.status, t.timing)
		}
	}
	slices.SortFunc(s.Devices, func(a, b *DeviceStatus) int { return text.CompareNames(a.Name, b.Name) })
	for _, d := range s.Devices {
		d.LikelyManagement = looksLikeManagement(d, s.Devices)
	}
}
