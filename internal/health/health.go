// Package health judges a host's health from a few polls.
package health

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/snapshot"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// Kind names a check.
type Kind string

// The checks.
const (
	State      Kind = "state"      // a port is not active
	Ports      Kind = "ports"      // too few ports are active
	Rate       Kind = "rate"       // a port is slower than expected
	Siblings   Kind = "siblings"   // a port is slower than others of its model
	PCIe       Kind = "pcie"       // the PCIe link is below the card's
	Saturated  Kind = "saturated"  // counters are stuck at their maximum
	Errors     Kind = "errors"     // errors rose
	Flaps      Kind = "flaps"      // the link went down
	QPs        Kind = "qps"        // a process has queue pairs in ERR
	Answer     Kind = "answer"     // a device did not answer
	Visibility Kind = "visibility" // something could not be examined
)

// Optional lists the checks that can be skipped. Without the others, a dead host could pass.
func Optional() []Kind { return []Kind{State, Siblings, PCIe, Saturated, Errors, Flaps, QPs} }

// Options say what is expected of the host.
type Options struct {
	MinPorts int
	// MinRate is in bits per second.
	MinRate float64
	// MaxErrors is by how much an error counter may rise in the window.
	MaxErrors int64
	// Ignore matches devices, and ports as in mlx4_0/2.
	Ignore option.Globs
	Skip   []Kind
	// Input is the collector's configuration, for saying what it keeps out of sight.
	Input collector.Config
}

// Window gathers what happened over successive polls. Its zero value is ready.
type Window struct {
	began time.Time
	last  *snapshot.Host
	rises map[string]map[snapshot.Counter]int64 // by port name
	ports map[string]*snapshot.Port             // each as last seen
	// seen has the latest of every device in any poll. Those in late failed to answer in some
	// poll, and those in gone were missing from a later one.
	seen       map[string]*snapshot.Device
	late, gone map[string]bool
}

// Add takes the next poll.
func (w *Window) Add(h *snapshot.Host) {
	if w.last == nil {
		w.began, w.rises = h.Time, map[string]map[snapshot.Counter]int64{}
		w.ports, w.seen = map[string]*snapshot.Port{}, map[string]*snapshot.Device{}
		w.late, w.gone = map[string]bool{}, map[string]bool{}
	}
	for name, port := range h.PortsByName() {
		for counter, rise := range port.RiseToMaximum(w.ports[name]) {
			if w.rises[name] == nil {
				w.rises[name] = map[snapshot.Counter]int64{}
			}
			w.rises[name][counter] += rise
		}
		w.ports[name] = port
	}
	for name := range w.seen {
		w.gone[name] = w.gone[name] || !slices.ContainsFunc(h.Devices, func(d *snapshot.Device) bool { return d.Name == name })
	}
	for _, d := range h.Devices {
		w.seen[d.Name], w.late[d.Name] = d, w.late[d.Name] || !d.Answered
	}
	w.last = h
}

// Span returns the time from the first poll to the last.
func (w *Window) Span() time.Duration { return w.last.Time.Sub(w.began) }

// Judge gives the verdict. The window must hold a poll.
func (w *Window) Judge(opts Options) Report {
	j := judge{Window: w, Options: opts, findings: []Finding{}}
	ports := j.devices()
	for _, p := range ports {
		j.port(p, ports)
	}
	j.owners()
	active := 0
	for _, p := range ports {
		if p.Active() {
			active++
		}
	}
	j.host(active)

	slices.SortStableFunc(j.findings, func(a, b Finding) int {
		return cmp.Or(b.Status.gravity()-a.Status.gravity(), snapshot.CompareNames(a.Device, b.Device))
	})
	r := Report{
		Host: snapshot.Printable(w.last.Name), Time: w.last.Time, Window: w.Span().Round(time.Millisecond).Seconds(),
		ActivePorts: &active, Findings: j.findings,
	}
	if len(r.Findings) > 0 {
		r.Status = r.Findings[0].Status
	}
	r.Code = int(r.Status)
	return r
}

// NoVerdict is the report of a check that could not be made.
func NoVerdict(why error) Report {
	finding := Finding{Status: Unknown, Check: Visibility, Message: snapshot.Printable(why.Error())}
	host, _ := os.Hostname()
	return Report{Status: Unknown, Code: int(Unknown), Host: snapshot.Printable(host), Time: time.Now(), Findings: []Finding{finding}}
}

// judge holds the findings so far. Its methods are the checks.
type judge struct {
	*Window
	Options
	findings []Finding
}

// place is what a finding is about. The zero value is the host.
type place struct {
	device string
	port   *int
}

func onDevice(name string) place { return place{device: name} }

func onPort(p *snapshot.Port) place {
	if p.Number == collector.NoPort {
		return onDevice(p.Device.Name)
	}
	return place{p.Device.Name, &p.Number}
}

func (j *judge) found(status Status, check Kind, at place, format string, args ...any) {
	if !slices.Contains(j.Skip, check) {
		message := snapshot.Printable(fmt.Sprintf(format, args...))
		j.findings = append(j.findings, Finding{status, check, snapshot.Printable(at.device), at.port, message})
	}
}

func (j *judge) host(active int) {
	h := j.last
	for _, p := range h.Problems {
		if p.Cause >= collector.TimedOut || p.Cause == collector.Unreadable && p.Device != "" {
			j.found(Unknown, Visibility, place{}, "%v", p)
		}
	}
	if active < j.MinPorts {
		j.found(Critical, Ports, place{}, "%s, expected at least %d", snapshot.Plural(active, "active port"), j.MinPorts)
	}
	switch {
	case len(h.Devices) == 0 && len(h.Excluded) > 0:
		j.found(Unknown, Visibility, place{}, "device_include and device_exclude leave none of %s", strings.Join(h.Excluded, ", "))
	case len(h.Devices) == 0:
		j.found(Unknown, Visibility, place{}, `no RDMA device is visible; "rdmastat doctor" says why`)
	case active == 0 && !slices.ContainsFunc(j.findings, func(f Finding) bool { return f.Status >= Critical }):
		j.found(Unknown, Visibility, place{}, "no port in use is left to examine")
	}
	j.blindSpots()
}

// blindSpots notes what the flags and the configuration keep from being examined.
func (j *judge) blindSpots() {
	if j.Span() == 0 {
		j.found(OK, Visibility, place{}, "rising errors and flaps were not watched for, since there was only one poll")
	}
	if len(j.Input.CounterInclude)+len(j.Input.CounterExclude) > 0 {
		j.found(OK, Visibility, place{}, "counters that counter_include and counter_exclude leave out were not examined")
	}
	for _, b := range []struct{ name, gives string }{
		{"sysfs", "link rates, PCIe links and standard counters"}, {"nldev", "queue pairs"}, {"ethtool", "errors of Ethernet links"},
	} {
		if !slices.Contains(j.Input.Backends, b.name) {
			j.found(OK, Visibility, place{}, "%s were not examined: backends lacks %q", b.gives, b.name)
		}
	}
}
