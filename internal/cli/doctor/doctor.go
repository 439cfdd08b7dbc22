// Package doctor explains why a metric is missing, and how to get it.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/polling"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Exam is one poll, with its points and with what was never asked for.
type Exam struct {
	Batch     metric.Batch
	Synthetic bool
	// Gaps are what each device lacks beyond its problems.
	Gaps map[string][]node.Gap

	frame    *node.Frame
	problems []node.Problem
	settings []node.Gap
}

// NewExam looks into a frame of the monitor, which has the given configuration.
func NewExam(ctx context.Context, m *monitor.Monitor, cfg monitor.Config, f *node.Frame) Exam {
	e := Exam{frame: f, Gaps: map[string][]node.Gap{}}
	e.Batch, e.problems = m.Points(f)
	e.problems = append(f.AllProblems(), e.problems...)
	if !cfg.Rates {
		e.settings = []node.Gap{{Code: node.CodeOff, What: schema.Rates, Remedy: "set rates = true"}}
	}
	settings, devices := m.Explain(f)
	e.settings = append(e.settings, settings...)

	var filter option.Filter
	filter.Include, _ = option.CompileGlobs(cfg.CounterInclude) // the monitor has checked them
	filter.Exclude, _ = option.CompileGlobs(cfg.CounterExclude)
	limit := time.Duration(cfg.Timeout)
	if polling.FramerOf(m.Host()).Needs().NoDeadlines {
		limit = guard.Forever
	}
	for d, directories := range listCounters(ctx, m.Host(), f, limit) {
		e.Gaps[d.Name] = slices.Concat(
			filteredCounters(d, directories, filter), devices[d.Name], missingFields(d, directories, f.Devices))
	}
	return e
}

// Write explains the backends, the devices and the settings.
func (e Exam) Write(w io.Writer) error {
	var p page
	s := e.frame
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
	if len(e.settings) > 0 {
		p.heading("Settings")
		p.gaps(1, e.settings)
	}
	return p.flush(w)
}

// hostProblems are a backend's that are about no device which is there.
func (e Exam) hostProblems(backend string) []node.Problem {
	return slices.DeleteFunc(slices.Clone(e.problems), func(p node.Problem) bool {
		isAbout := func(d *node.Device) bool { return d.Name == p.Device }
		return p.Backend != backend || slices.ContainsFunc(e.frame.Devices, isAbout)
	})
}

func (e Exam) problemsOf(d *node.Device) []node.Problem {
	return slices.DeleteFunc(slices.Clone(e.problems), func(p node.Problem) bool { return p.Device != d.Name })
}

func (e Exam) backends(p *page) {
	byName := func(a, b node.Backend) int { return cmp.Compare(a.Name, b.Name) }
	for _, b := range slices.SortedFunc(slices.Values(e.frame.Backends), byName) {
		if b.State != node.BackendOff {
			e.backend(p, b)
		}
	}
	for _, b := range e.frame.Backends {
		if b.State == node.BackendOff {
			p.line(1, b.Name+": off")
			remedy := fmt.Sprintf("add %q to backends", b.Name)
			gap := node.Gap{Code: node.CodeFiltered, What: "all that it reads", Remedy: remedy}
			if !b.Default {
				gap.Code, gap.What = node.CodeOff, cmp.Or(b.Summary, gap.What)
			}
			p.gaps(2, []node.Gap{gap})
		}
	}
}

func (e Exam) backend(p *page, b node.Backend) {
	title := b.Name + ": " + string(b.State)
	for _, f := range b.Facts {
		title += fmt.Sprintf(", %s %v", strings.ReplaceAll(f.Key, "_", " "), f.Value())
	}
	p.line(1, title)
	if found := e.measurementsOf(b.Name); len(found) > 0 {
		p.item(2, "found", strings.Join(found, ", "))
	}
	p.gaps(2, explain(e.hostProblems(b.Name), nil))
	bad := func(p node.Problem) bool { return p.Backend == b.Name && p.Cause >= node.Denied }
	for _, d := range e.frame.Devices {
		if slices.ContainsFunc(d.Problems, bad) {
			p.item(2, "see", d.Name+", below")
		}
	}
}

func (e Exam) device(p *page, d *node.Device) {
	p.line(1, describe(d))
	for _, fact := range layout(d) {
		p.item(2, "layout", fact)
	}
	found := e.found(d)
	for _, source := range slices.Sorted(maps.Keys(found)) {
		var counts []string
		for _, measurement := range slices.Sorted(maps.Keys(found[source])) {
			counts = append(counts, fmt.Sprintf("%s(%d)", measurement, found[source][measurement]))
		}
		p.item(2, "found", source+": "+strings.Join(counts, ", "))
	}
	p.gaps(2, explain(e.problemsOf(d), d))
	p.gaps(2, layoutGaps(d))
	// What rdma_traffic lacks, and why, is all said of planes by now.
	if d.Layout != node.Planes {
		p.gaps(2, e.Gaps[d.Name])
	}
}

func describe(d *node.Device) string {
	function := ""
	if d.Virtual() {
		function = d.Function
	}
	// Some drivers are named after their protocol.
	facts := slices.Compact([]string{d.Driver, d.Protocol, d.Model, function, d.PCIAddress})
	return d.Name + ": " + cmp.Or(text.Join(", ", facts...), "not identified")
}
