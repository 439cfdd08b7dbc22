package collector

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

var errManagement = errors.New("an NVLink management function is not asked for counters")

// assembly turns the reports of one poll into its points.
type assembly struct {
	*Result
	c *Collector
	// fields backs all the points that the collector makes; those from start on await endPoint.
	fields []metric.Field
	start  int
}

func (c *Collector) assemble(result *Result) {
	a := assembly{Result: result, c: c, fields: make([]metric.Field, 0, c.lastFields)}
	a.Points = make([]metric.Point, 0, c.lastPoints)
	a.Devices = make([]*Device, 0, len(c.devices))
	for _, t := range c.devices {
		a.addDevice(t)
	}
	for _, b := range c.backendsByName {
		a.addHost(b)
	}
	for _, b := range c.backendsByName {
		a.addStatus(b)
	}
	c.lastPoints, c.lastFields = len(a.Points), len(a.fields)
}

func (a *assembly) addDevice(t *deviceState) {
	r := t.reading
	if r == nil {
		r = &reading{}
	}
	up := int64(1)
	if t.timing.Late {
		up = 0
		a.Problems = append(a.Problems, Problem{
			Cause: TimedOut, Device: t.Name, Backend: t.timing.LateIn, Err: fmt.Errorf("no answer within %v", a.c.timeout),
		})
	}
	switch {
	case !r.missing:
		a.Problems = append(a.Problems, r.problems...)
	case t.timing.Late:
		// A replay finds nothing where the recorded device hung, which is not a second problem.
	default:
		a.Problems = append(a.Problems, r.problems...)
		return
	}
	var dev *Device
	if t.session != nil {
		dev = t.session.device
	} else {
		dev = &Device{Name: t.Name}
	}
	a.Devices = append(a.Devices, dev)
	if dev.Management {
		a.Problems = append(a.Problems, Problem{Cause: Absent, Device: t.Name, Err: errManagement})
	}

	a.fields = append(a.fields, metric.Int("up", up))
	if len(dev.Ports) > 0 {
		a.fields = append(a.fields, metric.Int("ports", int64(len(dev.Ports))))
	}
	a.addFields(r.facts(NoPort).fields)
	a.endPoint("rdma_device", metric.Gauge, t.tags.all)
	if t.session == nil {
		return
	}
	for _, port := range dev.Ports {
		a.addPort(t, port, r.facts(port.Number))
	}
	a.addPort(t, Port{Number: NoPort}, r.facts(NoPort))
	for _, p := range r.points {
		a.Points = a.appendWithCommonTags(a.Points, p.Point, t.tags.forPort(p.port), a.Time)
	}
	a.addSurveys(t)
}

func (a *assembly) addHost(b *backend) {
	if b.timing.Late {
		a.Problems = append(a.Problems, Problem{Cause: TimedOut, Backend: b.name, Err: errors.New("no answer in time")})
	}
	if !b.fresh {
		return
	}
	a.Problems = append(a.Problems, b.job.problems...)
	for _, p := range b.job.points {
		tags := a.c.tagger.host
		if i, ok := a.c.find(p.Tag("device")); ok {
			tags = a.c.devices[i].tags.forPort(p.port)
		}
		a.Points = a.appendWithCommonTags(a.Points, p.Point, tags, a.Time)
	}
}

// appendWithCommonTags appends a backend's point to dst, with the common tags and with names that every output can hold.
func (a *assembly) appendWithCommonTags(dst []metric.Point, p metric.Point, common []metric.Tag, at time.Time) []metric.Point {
	if len(p.Fields) == 0 {
		return dst
	}
	cloned := false
	for i, f := range p.Fields {
		key := a.c.tagger.fieldKey(f.Key, p.Tags)
		if key == f.Key {
			continue
		}
		for hasField(p.Fields, key) {
			key += "_"
		}
		if !cloned {
			p.Fields, cloned = slices.Clone(p.Fields), true
		}
		p.Fields[i].Key = key
	}
	p.Tags, p.Time = withTags(common, p.Tags...), at
	return append(dst, p)
}

// addFields adds fields from Report.Set to the open point, in the order of their keys, which
// does not depend on the backends that gave them.
func (a *assembly) addFields(fields []metric.Field) {
	slices.SortFunc(fields, compareKeys)
	for _, f := range fields {
		if !hasField(a.fields[a.start:], f.Key) {
			a.fields = append(a.fields, f)
		}
	}
}

// endPoint makes a point of the fields added since the last one, if there are any.
func (a *assembly) endPoint(name string, kind metric.Kind, tags []metric.Tag) {
	if fields := a.fields[a.start:]; len(fields) > 0 {
		a.Points = append(a.Points, metric.Point{Name: name, Kind: kind, Time: a.Time, Tags: tags, Fields: slices.Clip(fields)})
	}
	a.start = len(a.fields)
}

func compareKeys(a, b metric.Field) int { return strings.Compare(a.Key, b.Key) }
