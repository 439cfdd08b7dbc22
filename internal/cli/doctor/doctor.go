// Package doctor explains why a metric is missing, and how to get it.
package doctor

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// Exam is one poll, and what the collector has to say of it.
type Exam struct {
	Status      *collector.Status
	Explanation collector.Explanation
	Synthetic   bool
}

// Write explains the backends, the devices and the settings.
func (e Exam) Write(w io.Writer) error {
	var p page
	s := e.Status
	title := s.Host
	if e.Synthetic {
		title += " (synthetic)"
	}
	p.line(0, "Host "+title+": "+text.Plural(len(s.Devices), "RDMA device"))
	p.gaps(1, explain(e.hostProblems(""), nil))
	p.gaps(1, unboundCards(s))

	p.heading("Backends")
	e.backends(&p)
	if len(s.Devices)+len(s.Excluded) > 0 {
		p.heading("Devices")
	}
	for _, d := range s.Devices {
		e.device(&p, d)
	}
	if len(s.Excluded) > 0 {
		p.line(1, strings.Join(slices.SortedFunc(slices.Values(s.Excluded), text.CompareNames), ", "))
		p.filtered("the whole device, which is never opened", "change device_include or device_exclude")
	}
	if len(e.Explanation.Settings) > 0 {
		p.heading("Settings")
		p.gaps(1, e.Explanation.Settings)
	}
	return p.flush(w)
}

func (e Exam) hostProblems(backend string) []collector.Problem {
	others := func(p collector.Problem) bool { return p.Backend != backend }
	return slices.DeleteFunc(slices.Clone(e.Status.Problems), others)
}

func (e Exam) backends(p *page) {
	byName := func(a, b collector.BackendStatus) int { return cmp.Compare(a.Name, b.Name) }
	for _, b := range slices.SortedFunc(slices.Values(e.Status.Backends), byName) {
		if b.State != collector.BackendOff {
			e.backend(p, b)
		}
	}
	for _, b := range e.Status.Backends {
		if b.State == collector.BackendOff {
			p.line(1, b.Name+": off")
			remedy := fmt.Sprintf("add %q to backends", b.Name)
			gap := collector.Gap{Code: collector.CodeFiltered, What: "all that it reads", Remedy: remedy}
			if !b.Default {
				gap.Code, gap.What = collector.CodeOff, cmp.Or(b.Summary, gap.What)
			}
			p.gaps(2, []collector.Gap{gap})
		}
	}
}

func (e Exam) backend(p *page, b collector.BackendStatus) {
	title := b.Name + ": " + string(b.State)
	for _, f := range b.Facts {
		title += fmt.Sprintf(", %s %v", strings.ReplaceAll(f.Key, "_", " "), f.Value())
	}
	p.line(1, title)
	others := func(y collector.Yield) bool { return y.Backend != b.Name }
	if found := measurementsOf(slices.DeleteFunc(e.yields(), others)); len(found) > 0 {
		p.item(2, "found", strings.Join(found, ", "))
	}
	p.gaps(2, explain(e.hostProblems(b.Name), nil))
	grave := func(p collector.Problem) bool { return p.Backend == b.Name && p.Cause >= collector.Denied }
	for _, d := range e.Status.Devices {
		if slices.ContainsFunc(d.Problems, grave) {
			p.item(2, "see", d.Name+", below")
		}
	}
}

func (e Exam) device(p *page, d *collector.DeviceStatus) {
	p.line(1, describe(d))
	for _, fact := range layout(d) {
		p.item(2, "layout", fact)
	}
	found := map[string][]string{}
	byMeasurement := func(a, b collector.Yield) int { return cmp.Compare(a.Measurement, b.Measurement) }
	for _, y := range slices.SortedFunc(slices.Values(d.Yields), byMeasurement) {
		source := cmp.Or(y.Backend, "collector")
		found[source] = append(found[source], fmt.Sprintf("%s(%d)", y.Measurement, y.Values))
	}
	for _, source := range slices.Sorted(maps.Keys(found)) {
		p.item(2, "found", source+": "+strings.Join(found[source], ", "))
	}
	p.gaps(2, explain(d.Problems, d))
	p.gaps(2, layoutGaps(d))
	// What rdma_traffic lacks, and why, is all said of planes by now.
	if d.Layout != collector.Planes {
		p.gaps(2, e.Explanation.Devices[d.Name])
	}
}

func describe(d *collector.DeviceStatus) string {
	function := ""
	if d.Virtual() {
		function = d.Function
	}
	// Some drivers are named after their protocol.
	facts := slices.Compact([]string{d.Driver, d.Protocol, d.Model, function, d.PCIAddress})
	return d.Name + ": " + cmp.Or(text.Join(", ", facts...), "not identified")
}

// yields lists those of the host and of every device.
func (e Exam) yields() []collector.Yield {
	all := slices.Clone(e.Status.Yields)
	for _, d := range e.Status.Devices {
		all = append(all, d.Yields...)
	}
	return all
}

func measurementsOf(yields []collector.Yield) (names []string) {
	for _, y := range yields {
		names = append(names, y.Measurement)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
