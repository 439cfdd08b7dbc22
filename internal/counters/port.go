package counters

import (
	"fmt"
	"slices"

	"github.com/rdmastat/rdmastat/internal/counters/delta"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
)

// port is what deltas need of a port's earlier polls.
type port struct {
	layout *layout
	// raw has a tracker for each counter that the port has had, also if it is now unreadable.
	raw    map[rawID]*delta.Tracker
	fields [schema.TrafficFields]field
	// topRate is the highest link rate that it has had.
	topRate float64

	state        node.Optional[int64]
	stateChanges int64
	// The counters that can stick and those that had, when last counted.
	narrow    int
	saturated int64

	// counters is how many the last frame had.
	counters int
}

type rawID struct {
	set  node.CounterSet
	name string
}

func (t *Tracker) addPorts(d *device, dev *node.Device, r *node.Reading, s *node.Snapshot) {
	ports := t.ports.Take(len(r.Ports))
	dev.Ports = t.pointers.Take(len(ports))[:0]
	for i := range r.Ports {
		reading, now := &r.Ports[i], when(r, s)
		out, p := &ports[i], d.port(reading.Number)
		out.PortIdentity, out.LinkState, out.Device = reading.PortIdentity, reading.LinkState, r.Identity
		if shares := readsPhysical(r.Identity, s); !p.layout.fits(r.Identity, reading.Sources, shares) {
			p.layout = p.newLayout(r.Identity, reading, shares)
			t.infos.share(p.layout)
		}
		p.topRate = max(p.topRate, reading.Rate)
		out.Capacity = capacity(r, p.topRate)
		t.raw = p.appendRaw(t.raw[:0], reading, now, out.Capacity)

		out.Counters = t.counters.Take(max(p.counters, len(p.layout.shown)+len(p.layout.traffic)+1))[:0]
		for _, index := range p.layout.shown {
			out.Counters = append(out.Counters, t.raw[index])
		}
		if out.Role == node.Link {
			d.addTraffic(out, p, t.raw, now, s.Time)
			p.countSaturated(dev, out, t.raw)
		}
		switch {
		case out.Number != node.NoPort:
			dev.Ports = append(dev.Ports, out)
		case len(out.Counters) > 0:
			dev.Whole = out
		}
	}
}

func (d *device) port(number int) *port {
	if d.ports[number] == nil {
		d.ports[number] = &port{raw: map[rawID]*delta.Tracker{}}
	}
	return d.ports[number]
}

// readsPhysical reports whether the device's physical function is among those that are read.
// In a guest or a pod it is not, and then the device alone can tell of the link's errors.
func readsPhysical(dev *node.Identity, s *node.Snapshot) bool {
	if !dev.Virtual() {
		return false
	}
	for i := range s.Devices {
		if dev.IsFunctionOf(s.Devices[i].Identity) {
			return true
		}
	}
	return false
}

// capacity is the most bytes that a port can count in a second. Traffic between two processes of one
// host never reaches the link, and is bounded by the bus alone.
func capacity(r *node.Reading, linkRate float64) float64 {
	const (
		margin = 1.25
		// anyCard is the bits per second of a card of which too little is known.
		anyCard = 3.2e12
	)
	bus := node.PCIeLink{Width: r.PCIe.MaxWidth, Speed: r.PCIe.MaxSpeed}.Bandwidth() * 1e9
	if linkRate == 0 || bus == 0 {
		return margin * max(linkRate, anyCard) / 8
	}
	return margin * max(linkRate, bus) / 8
}

// appendRaw adds a counter for each of the layout's columns.
func (p *port) appendRaw(raw []node.Counter, r *node.PortReading, now delta.When, capacity float64) []node.Counter {
	for i, value := range r.Values {
		col := &p.layout.columns[i]
		c := node.Counter{CounterInfo: col.info, Value: value, Saturated: col.ceiling != 0 && uint64(value) == col.ceiling}
		if r.CachedAt != nil {
			c.CachedAt = r.CachedAt[i]
		}
		if col.tracker != nil && !c.Cached() {
			c.Change = Change(col.tracker.Advance(value, now, capacity/col.leastBytes))
		}
		if c.Saturated {
			c.PerSecond, c.Doubtful = node.Optional[float64]{}, false
		}
		raw = append(raw, c)
	}
	return raw
}

// countSaturated has no answer if no counter that can stick was read, or if the count has fallen
// while some of those could not be. A cached one counts as it was last read.
func (p *port) countSaturated(dev *node.Device, out *node.Port, raw []node.Counter) {
	if out.Number == node.NoPort {
		return
	}
	narrow, stuck := 0, int64(0)
	for _, index := range p.layout.shown {
		col := &p.layout.columns[index]
		if col.ceiling != 0 {
			narrow++
		}
		if !raw[index].Saturated {
			continue
		}
		if col.stuck == nil {
			col.stuck = new(saturatedProblem(dev.Name, out.Number, p.layout.sources[index]))
		}
		dev.Problems = append(slices.Clip(dev.Problems), *col.stuck)
		stuck++
	}
	if narrow == 0 || narrow < p.narrow && stuck < p.saturated {
		return
	}
	p.narrow, p.saturated = narrow, stuck
	// A reading that hung among the counters has not seen them all.
	if dev.Ended > 0 {
		out.SaturatedCounters = node.Some(stuck)
	}
}

func saturatedProblem(device string, port int, counter node.Source) node.Problem {
	return node.CounterProblem(node.Notice, device, port, counter, &node.Gap{
		Code:   node.CodeSaturated,
		What:   "saturated: it is stuck at its maximum until someone clears the port's counters",
		Remedy: fmt.Sprintf("find what drove them up, then clear them with perfquery -R -C %s -P %d", device, port),
	})
}
