// Package health judges a host's health from a few polls.
package health

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// Kind names a check.
type Kind string

// The checks.
const (
	State      Kind = "state"      // a port is not active, or a member of its bond is down
	Ports      Kind = "ports"      // too few ports are active
	Rate       Kind = "rate"       // a port is slower than expected
	Siblings   Kind = "siblings"   // a port is slower than others of its model
	PCIe       Kind = "pcie"       // a PCIe link is below what its ends can do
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
		return cmp.Or(b.Status.gravity()-a.Status.gravity(), text.CompareNames(a.Device, b.Device))
	})
	r := Report{
		Host: text.Printable(w.last.Host), Time: w.last.Time,
		Window: w.Span().Round(time.Millisecond).Seconds(), ActivePorts: &active, Findings: j.findings,
	}
	if len(r.Findings) > 0 {
		r.Status = r.Findings[0].Status
	}
	r.Code = int(r.Status)
	return r
}

// NoVerdict is the report of a check that could not be made.
func NoVerdict(why error) Report {
	finding := Finding{Status: Unknown, Check: Visibility, Message: text.Printable(why.Error())}
	host, _ := os.Hostname()
	return Report{
		Status: Unknown, Code: int(Unknown), Host: text.Printable(host), Time: time.Now(), Findings: []Finding{finding},
	}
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

func onPort(p *collector.PortStatus) place {
	if p.Number == collector.NoPort {
		return onDevice(p.Device.Name)
	}
	return place{p.Device.Name, &p.Number}
}

func (j *judge) found(status Status, check Kind, at place, format string, args ...any) {
	if !slices.Contains(j.Skip, check) {
		message := text.Printable(fmt.Sprintf(format, args...))
		j.findings = append(j.findings, Finding{status, check, text.Printable(at.device), at.port, message})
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
		j.found(Critical, Ports, place{}, "%s, expected at least %d", text.Plural(active, "active port"), j.MinPorts)
	}
	switch {
	case len(h.Devices) == 0 && len(h.Excluded) > 0:
		j.found(Unknown, Visibility, place{}, "device_include and device_exclude leave none of %s",
			strings.Join(h.Excluded, ", "))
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
	for _, b := range j.last.Backends {
		if b.State == collector.BackendOff && b.Default && b.Examines != "" {
			j.found(OK, Visibility, place{}, "%s were not examined: backends lacks %q", b.Examines, b.Name)
		}
	}
}
