// Package points turns a frame into the points that outputs and Telegraf get. It gives them their
// tags, and settles clashes of names. Nothing reads them back.
package points

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Maker makes the points of successive frames. What it keeps between them only saves work.
type Maker struct {
	tagger  *tagger
	rates   bool
	devices map[string]*device
	// backends has the tags of each one's point.
	backends map[string][]metric.Tag

	series seriesIndex
	// What the last frame needed spares the next one from growing.
	lastPoints, lastFields int
	origins                []origin
	frames                 uint64
}

// device holds what changes only with a device's identity.
type device struct {
	identity *node.Identity
	tags     *deviceTags
	// outcomes has the points of the latest runs in the background.
	outcomes map[*node.Outcome][]metric.Point
	// frame is the last that had the device.
	frame uint64
}

// New checks the settings. Each part of its error begins with its key. The host's name may be empty.
func New(settings Settings, global map[string]string, host string) (*Maker, error) {
	t, err := newTagger(settings, global)
	t.host = withTags(t.host, metric.Tag{Key: "host", Value: host})
	m := &Maker{tagger: t, rates: settings.Rates, devices: map[string]*device{}, backends: map[string][]metric.Tag{}}
	m.series.seen = map[uint64]*metric.Point{}
	return m, err
}

// builder makes the points of one frame.
type builder struct {
	*Maker
	now time.Time
	// fresh are the points of this poll, and cached those that an earlier one has delivered.
	fresh, cached list
	// fields backs the points of our own measurements. Those from start on await the end of their point.
	fields   []metric.Field
	start    int
	problems []node.Problem
}

// list is some points, and where each comes from.
type list struct {
	points  []metric.Point
	origins []origin
}

type origin struct {
	// backend is empty for our own points.
	device, backend string
	// cached marks a point of an earlier poll that has the fields which the poll's own point lacks.
	cached bool
}

func (l *list) add(p metric.Point, from origin) {
	l.points, l.origins = append(l.points, p), append(l.origins, from)
}

// Make returns the frame's points, followed by the caller's own about the host, and what had to be left out.
func (m *Maker) Make(f *node.Frame, own ...metric.Point) (metric.Batch, []node.Problem) {
	m.frames++
	b := builder{Maker: m, now: f.Time, fields: make([]metric.Field, 0, m.lastFields)}
	b.fresh = list{make([]metric.Point, 0, m.lastPoints), m.origins[:0]}
	byName := func(a, b *node.Device) int { return cmp.Compare(a.Name, b.Name) }
	for _, d := range sorted(f.Devices, byName) {
		b.addDevice(d)
	}
	maps.DeleteFunc(m.devices, func(_ string, d *device) bool { return d.frame != m.frames })
	for _, r := range f.Records {
		b.addRecord(r, "", m.tagger.host)
	}
	b.addBackends(f.Backends)
	if f.Verdict != nil {
		b.addVerdict(f)
	}
	for _, p := range own {
		b.addRecord(node.Record{Point: p}, "", m.tagger.host)
	}

	m.lastPoints, m.lastFields, m.origins = len(b.fresh.points), len(b.fields), b.fresh.origins
	b.mergeRepeated(&b.fresh)
	b.mergeRepeated(&b.cached)
	clear(m.series.seen)
	return metric.Batch{Time: f.Time, Points: b.fresh.points, Standing: b.cached.points}, b.problems
}

// put adds fields to the open point.
func (b *builder) put(fields ...metric.Field) { b.fields = append(b.fields, fields...) }

// take closes the open point, and returns its fields.
func (b *builder) take() []metric.Field {
	fields := slices.Clip(b.fields[b.start:])
	b.start = len(b.fields)
	return fields
}

// end makes a point of the open one, unless that is empty. With a time, it is a cached one.
func (b *builder) end(measurement string, tags []metric.Tag, device string, cachedAt *time.Time) {
	fields := b.take()
	if len(fields) == 0 {
		return
	}
	l, p := &b.fresh, metric.Point{Name: measurement, Time: b.now, Tags: tags, Fields: fields}
	if cachedAt != nil {
		l, p.Time = &b.cached, *cachedAt
	}
	m := schema.Lookup(measurement)
	p.Kind = m.Kind
	// The names are fit already, unless they meet one of the user's or that of a port's role.
	meets := func(f metric.Field) bool { return f.Key == "port_role" || b.tagger.users[f.Key] }
	if slices.ContainsFunc(fields, meets) {
		p.Tags = nil
		p, _ = b.tagger.conform(p, tags, p.Time)
	} else {
		p.Tags = b.tagger.renameUsers(tags, func(key string) bool { return declares(m, key) })
	}
	l.add(p, origin{device: device, cached: cachedAt != nil})
}

func (b *builder) addRecord(r node.Record, device string, tags []metric.Tag) {
	l, at := &b.fresh, b.now
	if r.Cached {
		l, at = &b.cached, r.Time
	}
	if p, ok := b.tagger.conform(r.Point, tags, at); ok && !r.Baseline {
		l.add(p, origin{device, r.Backend, r.Cached})
	}
}

func (b *builder) addBackends(backends []node.Backend) {
	byName := func(a, b node.Backend) int { return cmp.Compare(a.Name, b.Name) }
	for _, backend := range sorted(backends, byName) {
		if backend.State == node.BackendOff {
			continue
		}
		b.put(schema.CollectorStatus.Of(string(backend.State)), schema.CollectorUp.Of(flag(backend.State == node.BackendOK)),
			schema.CollectorDuration.Of(int64(backend.Took)), schema.CollectorUnreadable.Of(backend.Unreadable),
			schema.CollectorTimeouts.Of(backend.Timeouts))
		b.put(backend.Facts...)
		fields := conformFields(b.take(), func(key string) bool { return schema.IsReserved(key) || key == "backend" })
		tags := b.tagger.renameUsers(b.backendTags(backend.Name), func(key string) bool { return hasField(fields, key) })
		b.fresh.add(metric.Point{Name: schema.Collector, Time: b.now, Tags: tags, Fields: fields}, origin{})
	}
}

func (m *Maker) backendTags(name string) []metric.Tag {
	if m.backends[name] == nil {
		collector := schema.Lookup(schema.Collector)
		host := m.tagger.renameUsers(m.tagger.host, func(key string) bool { return declares(collector, key) })
		m.backends[name] = withTags(host, pairs("backend", name)...)
	}
	return m.backends[name]
}

// sorted copies a list only if it is not in order.
func sorted[T any](list []T, compare func(a, b T) int) []T {
	if !slices.IsSortedFunc(list, compare) {
		list = slices.Clone(list)
		slices.SortFunc(list, compare)
	}
	return list
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}
