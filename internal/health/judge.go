package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// judge holds the findings on one poll. Its methods are the checks.
type judge struct {
	*Engine
	findings []Finding
	// ports are those that are judged.
	ports []port
}

// port is a link of this poll, or a device's own counters.
type port struct {
	*node.Port
	// Device takes the place of the port's own, which is only its identity.
	Device *node.Device
	memory *portMemory
	// group is the first of the expected groups that has it, if any does.
	group *group
}

// place is what a finding is about.
type place struct {
	device string
	port   int
}

var onHost = onDevice("")

func onDevice(name string) place { return place{name, node.NoPort} }

func (p port) place() place { return place{p.Device.Name, p.Number} }

func (e *Engine) judge(devices []known) *node.Verdict {
	j := judge{Engine: e, findings: []Finding{}, ports: make([]port, 0, len(devices))}
	j.devices(devices)
	active := 0
	for _, p := range j.ports {
		j.port(p)
		if p.Active() {
			active++
		}
	}
	j.rates()
	j.settings()
	j.expectations()
	j.owners()
	j.host(active)
	j.stand()

	slices.SortStableFunc(j.findings, func(a, b Finding) int {
		return cmp.Or(b.Status.Severity()-a.Status.Severity(), text.CompareNames(a.Device, b.Device))
	})
	return j.verdict(active)
}

func (j *judge) found(status Status, check Kind, at place, format string, args ...any) {
	if j.skip[check] || status == OK && !j.opts.Check {
		return
	}
	f := Finding{
		Status: status, Check: check, Device: text.Printable(at.device),
		Message: text.Printable(fmt.Sprintf(format, args...)),
	}
	if at.port != node.NoPort {
		f.Port = new(at.port)
	}
	j.findings = append(j.findings, f)
}

// foundUnlessSettling is for what a sound host shows too while its links come up.
func (j *judge) foundUnlessSettling(status Status, check Kind, at place, format string, args ...any) {
	switch {
	case !j.settling:
		j.found(status, check, at, format, args...)
	case status == Critical:
		j.found(Unknown, check, at, format+"; the host has just booted", args...)
	}
}

// notice is a note that the daemon logs.
func (j *judge) notice(message string) {
	j.found(OK, Visibility, onHost, "%s", message)
	j.logOnce(message)
}

// clock spells a moment in UTC, so that the findings of a fleet can be set side by side.
func (e *Engine) clock(at moment) string {
	return e.epoch.Add(at).UTC().Format(time.DateTime) + " UTC"
}

// when says "at" a time or, if nobody watched, "between" two.
func (j *judge) when(e event) string {
	switch {
	case e.To-e.At >= time.Minute:
		return "between " + strings.TrimSuffix(j.clock(e.At), " UTC") + " and " + j.clock(e.To)
	case j.opts.Check: // a message in the metrics must not change with time alone
		return "at " + j.clock(e.To) + ", " + spell((j.memory.Now - e.To).Round(time.Second)) + " ago"
	}
	return "at " + j.clock(e.To)
}

// spell writes 24h for 24h0m0s.
func spell(d time.Duration) string {
	if d >= time.Minute {
		d = d.Round(time.Second)
	}
	return withoutZeros.Replace(d.Round(100 * time.Millisecond).String())
}

var withoutZeros = strings.NewReplacer("h0m0s", "h", "m0s", "m")
