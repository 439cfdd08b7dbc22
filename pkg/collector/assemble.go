package collector

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

var errHostLate = errors.New("no answer in time")

// assembly turns the reports of one poll into its points, and its Status if it has one.
type assembly struct {
	*Result
	c     *Collector
	began time.Duration // the uptime at the start of the poll
	// fields backs all the points that the collector makes; those from start on await endPoint.
	fields []metric.Field
	start  int
	// One for each of Points, and of Standing.
	origins, standingOrigins []origin
}

// origin is where a point comes from.
type origin struct {
	device *deviceState // nil for the host
	port   int
	// backend is empty for the collector's own points. Those that are raw hold the backends' counters.
	backend  string
	raw      bool
	surveyed bool
	// spared marks a standing point that has the fields which the poll's own points lack.
	spared  bool
	ownTags []metric.Tag
}

func (c *Collector) assemble(result *Result, began time.Duration) {
	a := assembly{Result: result, c: c, fields: make([]metric.Field, 0, c.lastFields), origins: c.origins[:0]}
	a.began = began
	a.Points = make([]metric.Point, 0, c.lastPoints)
	a.Devices = make([]*Device, 0, len(c.devices))
	if c.wantsStatus {
		a.Status = c.newStatus(result)
	}
	for _, t := range c.devices {
		a.addDevice(t)
	}
	for _, b := range c.backendsByName {
		a.addHost(b)
	}
	for _, b := range c.backendsByName {
		a.addBackend(b)
	}
	a.mergeRepeatedSeries()
	if a.Status != nil {
		a.finishStatus()
	}
	clear(a.origins)
	c.lastPoints, c.lastFields, c.origins = len(a.Points), len(a.fields), a.origins
}

func (a *assembly) addDevice(t *deviceState) {
	t.status = nil
	r := t.reading
	if r == nil {
		r = &reading{}
	}
	up, failing := int64(1), false
	if t.timing.Late {
		up = 0
		err := fmt.Errorf("no answer within %v", a.c.timeout)
		a.Problems = append(a.Problems, newProblem(TimedOut, t.Name, t.timing.LateIn, "", err))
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
	switch failures := r.failures(); {
	case len(failures) == 0:
	case r.sparedAllCounters():
		t.held.due = 0 // the next poll asks them, and so tells whether it answers
	default:
		up, failing = 0, true
		a.Problems = append(a.Problems, failures...)
	}
	dev := t.identity
	a.Devices = append(a.Devices, dev)
	if dev.Management {
		a.Problems = append(a.Problems, newProblem(Absent, t.Name, "", "", errManagement))
	}
	if a.Status != nil {
		a.describeDevice(t, dev, r.facts(NoPort))
		t.status.Failing, t.status.PCIePath = failing, r.pcie
	}

	a.fields = append(a.fields, metric.Int("up", up))
	if dev.PortCount > 0 {
		a.fields = append(a.fields, metric.Int("ports", int64(dev.PortCount)))
	}
	a.addFields(r.facts(NoPort).fields)
	if slowest, known := r.pcie.Slowest(); known {
		a.fields = append(a.fields,
			metric.Float("pcie_path_speed_gts", slowest.Speed), metric.Int("pcie_path_width", int64(slowest.Width)))
	}
	a.endPoint(schema.Device, metric.Gauge, t.tags.all, origin{device: t})
	a.addLoad(t)
	if t.session == nil {
		return
	}
	for _, port := range dev.Ports {
		a.addPort(t, port, r.facts(port.Number))
	}
	a.addPort(t, Port{Number: NoPort}, r.facts(NoPort))
	for _, p := range r.points {
		a.addBackendPoint(p, t)
	}
	for _, p := range r.standing {
		a.addStandingPoint(p, t)
	}
	if t.status != nil {
		t.status.Owners = slices.Clone(r.owners)
		r.userList().describe(t.status)
	}
	a.addUsage(t, r.userList())
	a.addSurveys(t)
}

func (a *assembly) addHost(b *backend) {
	if b.timing.Late {
		a.Problems = append(a.Problems, newProblem(TimedOut, "", b.name, "", errHostLate))
	}
	if !b.fresh {
		return
	}
	a.Problems = append(a.Problems, b.job.problems...)
	for _, p := range b.job.points {
		var t *deviceState
		if i, ok := a.c.find(p.Tag("device")); ok {
			t = a.c.devices[i]
		}
		a.addBackendPoint(p, t)
	}
}

// addBackendPoint adds a point about a device, or with nil about the host.
func (a *assembly) addBackendPoint(p portPoint, t *deviceState) {
	tags := a.c.tagger.host
	if t != nil {
		tags = t.tags.forPort(p.port)
	}
	if point, ok := a.c.tagger.conform(p.Point, tags, a.Time); ok {
		a.Points = append(a.Points, point)
		a.origins = append(a.origins, origin{device: t, port: p.port, backend: p.backend, ownTags: p.Tags})
	}
}

func (a *assembly) addStandingPoint(p portPoint, t *deviceState) {
	if point, ok := a.c.tagger.conform(p.Point, t.tags.forPort(p.port), p.Time); ok {
		a.Standing = append(a.Standing, point)
		a.standingOrigins = append(a.standingOrigins, origin{device: t, port: p.port, backend: p.backend, spared: true})
	}
}

// addFields adds fields from Report.Set to the open point, in the order of their keys, which
// does not depend on the backends that gave them.
func (a *assembly) addFields(fields []metric.Field) {
	slices.SortFunc(fields, compareKeys)
	a.fields = append(a.fields, fields...)
}

// endPoint makes a point of the fields added since the last one, if there are any.
func (a *assembly) endPoint(name string, kind metric.Kind, tags []metric.Tag, from origin) {
	if fields := a.takeFields(name, tags, from); len(fields) > 0 {
		a.Points = append(a.Points, metric.Point{Name: name, Kind: kind, Time: a.Time, Tags: tags, Fields: fields})
		a.origins = append(a.origins, from)
	}
}

func (a *assembly) takeFields(name string, tags []metric.Tag, from origin) []metric.Field {
	fields := slices.Clip(a.fields[a.start:])
	a.start = len(a.fields)
	// A layout has seen to the raw counters, and our own names can meet only a user's tag.
	onlyOurs := name == schema.Traffic || name == schema.Rates || name == schema.Load
	if !from.raw && (!onlyOurs || len(a.c.tagger.fixed) > 0) {
		fields = conformFields(fields, func(key string) bool { return a.c.tagger.isTaken(key, tags, false) })
	}
	return fields
}

func compareKeys(a, b metric.Field) int { return strings.Compare(a.Key, b.Key) }
