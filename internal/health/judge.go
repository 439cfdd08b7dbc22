package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
)

// judge runs the rules on one poll.
type judge struct {
	*Engine
	// at is the time of this poll, and before that of the last look at the host, if there was one.
	at, before time.Time
	// settling says that the host has just booted, and that what happens is not held against it.
	settling bool

	// devices and ports are those that are judged, and active counts the ports that are.
	devices []device
	ports   []port
	active  int
	ignored []member
	gone    []memory.Missing
	// held are the conditions of the last verdict.
	held []memory.Condition

	// rule is the one that is running.
	rule     *rule
	findings []*finding
}

// device is one of this poll, with its past. A secondary one is no link of the host's own, and has none.
type device struct {
	*node.Device
	place     place
	past      memory.Device
	secondary bool
	// active says that one of its ports that are judged is.
	active bool
}

// port is a link of this poll with its past, or a device's own counters.
type port struct {
	*node.Port
	device *device
	place  place
	past   memory.Port
	// group is the first of the expected groups that has it, if any does.
	group *group
}

// place is what a finding is about.
type place struct {
	memory.Place
	where *node.Where
	// outside says that the expected groups describe the host without it.
	outside bool
}

var onHost = place{Place: memory.Place{Port: node.NoPort}}

func placeOf(p *node.Port) memory.Place {
	return memory.Place{Device: p.Device.Name, Address: p.Device.PCIAddress, Port: p.Number}
}

func placeOfDevice(name, address string) memory.Place {
	return memory.Place{Device: name, Address: address, Port: node.NoPort}
}

func (e *Engine) judge(examined []*node.Device) *node.Verdict {
	j := &judge{Engine: e, settling: e.memory.Settling(), gone: e.memory.Missing(), held: e.memory.Held()}
	j.at, j.before = e.memory.Clock()
	j.gather(examined)
	for _, j.rule = range e.rules {
		first := len(j.findings)
		j.run()
		j.carryOver()
		j.findings = j.findings[:first+len(slices.DeleteFunc(j.findings[first:], j.adjust))]
	}
	return j.verdict()
}

func (j *judge) run() {
	if j.skip[j.rule.name] {
		return
	}
	for i := range j.devices {
		if d := &j.devices[i]; j.rule.device != nil && (!d.secondary || j.rule.required) {
			j.rule.device(j, d)
		}
	}
	for i := range j.ports {
		if j.rule.port != nil {
			j.rule.port(j, &j.ports[i])
		}
	}
	if j.rule.host != nil {
		j.rule.host(j)
	}
}

// gather finds the devices and ports that are to be judged.
func (j *judge) gather(examined []*node.Device) {
	j.devices, j.ports = make([]device, 0, len(j.last.Devices)), make([]port, 0, len(examined))
	next := 0
	for _, d := range j.last.Devices {
		judged := device{Device: d, place: place{Place: placeOfDevice(d.Name, d.PCIAddress), where: d.Where}}
		judged.secondary = next == len(examined) || examined[next] != d
		if !j.ignores(judged.place.Place) {
			j.devices = append(j.devices, judged)
		}
		if !judged.secondary {
			j.gatherPorts(d, next)
			next++
		}
	}
}

// gatherPorts is given the device's index among those that are examined.
func (j *judge) gatherPorts(of *node.Device, index int) {
	var d *device
	if n := len(j.devices); n > 0 && j.devices[n-1].Device == of {
		d = &j.devices[n-1]
		d.past, d.place.outside = j.memory.Device(index), len(j.groups) > 0 && len(of.Ports) > 0
	}
	first := len(j.ports)
	for _, p := range of.Counted() {
		switch m := memberOf(p); {
		case p.Role != node.Link:
		case j.ignores(m.Place):
			j.ignored = append(j.ignored, m)
		default:
			at, group := place{m.Place, cmp.Or(p.Where, of.Where), j.isOutside(m)}, j.groupOf(m)
			j.ports = append(j.ports, port{p, d, at, j.memory.Port(index, p.Number), group})
			d.place.outside, d.active = d.place.outside && group == nil, d.active || p.Active()
			if p.Active() {
				j.active++
			}
		}
	}
	if last := len(j.ports) - 1; last >= first && j.ports[last].Number == node.NoPort {
		j.ports[last].place = d.place
	}
}

// scope is that of the running rule on a place.
func (j *judge) scope(at place) scope { return scope{j.policy, j.rule.name, at.Place} }

// isWithin reports whether a time, which may be zero for never, is less than so long ago.
func (j *judge) isWithin(period option.Duration, t time.Time) bool {
	return !t.IsZero() && j.at.Sub(t) < min(time.Duration(period), j.horizon)
}

func (j *judge) remembers(t time.Time) bool { return j.isWithin(option.Duration(j.horizon), t) }

func (j *judge) verdict() *node.Verdict {
	// Of one status, what is wrong with a device of this host explains the rest.
	rank := func(f *finding) int {
		switch {
		case !f.isOwn():
			return 2
		case f.Device == "" && f.Status != OK:
			return 1
		}
		return 0
	}
	slices.SortStableFunc(j.findings, func(a, b *finding) int {
		return cmp.Or(b.Status.Severity()-a.Status.Severity(), rank(a)-rank(b), text.CompareNames(a.Device, b.Device))
	})
	file := j.memory.File()
	v := &node.Verdict{
		ActivePorts: j.active, Watched: j.span(), Conditions: j.conditions(), Findings: []Finding{},
		Unsaved: file.Unsaved != nil || file.Unread != nil,
		Waiting: slices.ContainsFunc(j.devices, func(d device) bool { return d.WaitsForLock() }),
	}
	for _, f := range j.findings {
		v.Findings = append(v.Findings, f.Finding)
	}
	if len(v.Findings) > 0 {
		v.Status = v.Findings[0].Status
	}
	for _, d := range j.last.Devices {
		if j.ignores(placeOfDevice(d.Name, d.PCIAddress)) {
			v.Ignored = append(v.Ignored, d.Name)
		}
	}
	return v
}
