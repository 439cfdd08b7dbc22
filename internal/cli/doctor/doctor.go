// Package doctor says what needs doing on a host, why a metric is missing, and how to get it.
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

	"github.com/rdmastat/rdmastat/internal/agent"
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
	// Outputs are those that were tried, and Limits those whose database has a limit that the host exceeds.
	Outputs, Limits []agent.OutputCheck
	// Untried says why the outputs were not tried, if so.
	Untried string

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

// Write begins with the verdict, which the frame must have, and with what needs doing. It then sums up
// the devices, or if verbose explains each backend, device and setting.
func (e Exam) Write(w io.Writer, verbose bool) error {
	var p page
	gaps := e.weighed()
	toDo := e.toDo(gaps[urgent])
	e.verdict(&p, len(toDo))
	p.entries(toDo)
	if verbose {
		e.details(&p)
	} else {
		e.summary(&p, gaps[optional])
	}
	e.outputs(&p)
	if !verbose {
		p.heading("Add -v for each backend and device, and for what the hardware does not count.")
		p.line(0, `This was one poll. "rdmastat check" also watches the links for new errors.`)
	}
	return p.flush(w)
}

func (e Exam) hostname() string {
	if e.Synthetic {
		return e.frame.Host + " (synthetic)"
	}
	return e.frame.Host
}

func (e Exam) title() string {
	return "Host " + e.hostname() + ": " + text.Plural(len(e.frame.Devices), "RDMA device")
}

func (e Exam) details(p *page) {
	s := e.frame
	p.heading(e.title())
	p.gaps(1, explain(e.hostProblems(""), nil))

	p.heading("Backends")
	e.backends(p)
	if len(s.Devices)+len(s.Excluded) > 0 {
		p.heading("Devices")
	}
	for _, d := range s.Devices {
		e.device(p, d)
	}
	if len(s.Excluded) > 0 {
		p.wrapped(1, nameRanges(s.Excluded))
		p.gaps(2, []node.Gap{excludedDevice()})
	}
	if len(e.settings) > 0 {
		p.heading("Settings")
		p.gaps(1, e.settings)
	}
}

func excludedDevice() node.Gap {
	return node.Gap{
		Code: node.CodeFiltered, What: "the whole device, which is never opened",
		Remedy: "change device_include or device_exclude",
	}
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
			p.gaps(2, []node.Gap{backendOff(b)})
		}
	}
}

func backendOff(b node.Backend) node.Gap {
	gap := node.Gap{Code: node.CodeFiltered, What: "all that it reads", Remedy: fmt.Sprintf("add %q to backends", b.Name)}
	if !b.Default {
		gap.Code, gap.What = node.CodeOff, cmp.Or(b.Summary, gap.What)
	}
	return gap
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
	p.line(1, d.Name+": "+cmp.Or(text.Join(", ", append(model(d), d.PCIAddress)...), "not identified"))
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
	p.gaps(2, e.gapsOf(d))
}

func (e Exam) gapsOf(d *node.Device) []node.Gap {
	gaps := slices.Concat(explain(e.problemsOf(d), d), layoutGaps(d))
	// What rdma_traffic lacks, and why, is all said of planes by now.
	if d.Layout != node.Planes {
		gaps = append(gaps, e.Gaps[d.Name]...)
	}
	return gaps
}

// model says what kind of device it is. Some of the facts may be empty.
func model(d *node.Device) []string {
	function := ""
	if d.Virtual() {
		function = d.Function
	}
	// Some drivers are named after their protocol.
	return slices.Compact([]string{d.Driver, d.Protocol, d.Model, function})
}
