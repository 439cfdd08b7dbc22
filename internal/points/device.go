package points

import (
	"maps"
	"slices"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func (b *builder) addDevice(d *node.Device) {
	known := b.devices[d.Name]
	if known == nil || known.identity != d.Identity {
		known = &device{identity: d.Identity, tags: b.tagger.forDevice(d.Identity)}
		b.devices[d.Name] = known
	}
	known.frame = b.frames
	tags := known.tags

	b.put(schema.DeviceUp.Of(flag(d.Answered && !d.Failing)))
	putKnown(b, schema.DevicePorts.Of, int64(d.PortCount))
	putKnown(b, schema.DevicePCIeSpeed.Of, d.PCIe.Speed)
	putKnown(b, schema.DevicePCIeSpeedMax.Of, d.PCIe.MaxSpeed)
	putKnown(b, schema.DevicePCIeWidth.Of, int64(d.PCIe.Width))
	putKnown(b, schema.DevicePCIeWidthMax.Of, int64(d.PCIe.MaxWidth))
	if slowest, ok := d.PCIePath.Slowest(); ok {
		b.put(schema.DevicePCIePathSpeed.Of(slowest.Speed), schema.DevicePCIePathWidth.Of(int64(slowest.Width)))
	}
	b.end(schema.Device, tags.all, d.Name, nil)
	if load := d.Load.Value; d.Load.Known {
		b.put(schema.LoadDriverCalls.Of(load.Calls), schema.LoadDriverSeconds.Of(load.Took.Seconds()))
		b.end(schema.Load, tags.selected, d.Name, nil)
	}

	for _, p := range d.Ports {
		b.addLink(p, tags.ports[p.Number].all)
		b.addCounters(p, tags.forPort(p.Number))
	}
	if d.Whole != nil {
		b.addCounters(d.Whole, tags.selected)
	}
	for _, r := range d.Records {
		b.addRecord(r, d.Name, tags.forPort(r.Port))
	}
	for _, a := range d.Accounts {
		b.addAccount(a, d.Name, tags.forPort(a.Port))
	}
	b.addBackground(d, known)
}

// putKnown leaves out a value of 0, which stands for one that is not known.
func putKnown[T int64 | float64](b *builder, field func(T) metric.Field, value T) {
	if value != 0 {
		b.put(field(value))
	}
}

func (b *builder) addAccount(a node.Account, device string, common []metric.Tag) {
	tags := append(slices.Clip(a.Tags), metric.Tag{Key: "attribution", Value: string(a.Attribution)})
	for _, c := range a.Totals {
		if !c.Cached() {
			b.put(metric.Int(c.Name, c.Value))
		}
	}
	b.put(schema.UsageSeconds.Of(a.Covers.Seconds()))
	r := node.Record{Point: metric.Point{Name: schema.Usage, Tags: tags, Fields: b.take()}}
	if a.LastUsed != nil {
		r.Cached, r.Time = true, *a.LastUsed
	}
	b.addRecord(r, device, common)

	if at := b.putCached(a.Totals, b.putValue); at != nil {
		r.Cached, r.Time, r.Fields = true, *at, b.take()
		b.addRecord(r, device, common)
	}
}

// addBackground adds the points of a run that has just ended, or lists them as cached.
func (b *builder) addBackground(d *node.Device, known *device) {
	for _, run := range d.Background {
		points, made := known.outcomes[run.Outcome]
		if !made {
			points = known.conform(b.tagger, run.Outcome)
		}
		l := &b.cached
		if run.Fresh {
			l = &b.fresh
		}
		for _, p := range points {
			l.add(p, origin{device: d.Name, backend: run.Backend})
		}
	}
	maps.DeleteFunc(known.outcomes, func(o *node.Outcome, _ []metric.Point) bool {
		return !slices.ContainsFunc(d.Background, func(run node.Background) bool { return run.Outcome == o })
	})
}

func (d *device) conform(t *tagger, o *node.Outcome) (points []metric.Point) {
	for _, r := range o.Records {
		if p, ok := t.conform(r.Point, d.tags.forPort(r.Port), o.Time); ok && !r.Baseline {
			points = append(points, p)
		}
	}
	if d.outcomes == nil {
		d.outcomes = map[*node.Outcome][]metric.Point{}
	}
	d.outcomes[o] = points
	return points
}
