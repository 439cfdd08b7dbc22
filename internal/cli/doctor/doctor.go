// Package doctor explains why a metric is missing, and how to get it.
package doctor

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/snapshot"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Exam is one poll, and what it was made with.
type Exam struct {
	Host *snapshot.Host
	// Kernel is only asked to list folders, to name what the filters kept from being read.
	Kernel    kernel.Host
	Input     collector.Config
	Synthetic bool
}

// Write explains the backends, the devices and the settings.
func (e Exam) Write(w io.Writer) error {
	var p page
	title := e.Host.Name
	if e.Synthetic {
		title += " (synthetic)"
	}
	p.line(0, "Host "+title+": "+snapshot.Plural(len(e.Host.Devices), "RDMA device"))
	p.gaps(1, e.explain(e.hostProblems(""), nil))

	p.heading("Backends")
	e.backends(&p)
	if len(e.Host.Devices)+len(e.Host.Excluded) > 0 {
		p.heading("Devices")
	}
	for _, d := range e.Host.Devices {
		e.device(&p, d)
	}
	if len(e.Host.Excluded) > 0 {
		p.line(1, strings.Join(slices.SortedFunc(slices.Values(e.Host.Excluded), snapshot.CompareNames), ", "))
		p.gaps(2, []gap{{filtered, "the whole device, which is never opened", "change device_include or device_exclude"}})
	}
	if gaps := e.settings(); len(gaps) > 0 {
		p.heading("Settings")
		p.gaps(1, gaps)
	}
	return p.flush(w)
}

func (e Exam) hostProblems(backend string) []collector.Problem {
	return slices.DeleteFunc(slices.Clone(e.Host.Problems), func(p collector.Problem) bool { return p.Backend != backend })
}

func (e Exam) backends(p *page) {
	for _, point := range e.Host.Points {
		if point.Name != "rdma_collector" {
			continue
		}
		name := point.Tag("backend")
		status, _ := point.Field("status")
		title := name + ": " + status.Text()
		if mode, ok := point.Field("netns_mode"); ok {
			title += ", netns mode " + mode.Text()
		}
		p.line(1, title)
		if found := e.foundBy(name); len(found) > 0 {
			p.item(2, "found", strings.Join(found, ", "))
		}
		p.gaps(2, e.explain(e.hostProblems(name), nil))
		for _, d := range e.Host.Devices {
			if slices.ContainsFunc(d.Problems, func(p collector.Problem) bool { return p.Backend == name && p.Cause >= collector.Denied }) {
				p.item(2, "see", d.Name+", below")
			}
		}
	}
	for _, name := range collector.DefaultConfig().Backends {
		if !slices.Contains(e.Input.Backends, name) {
			p.line(1, name+": off")
			p.gaps(2, []gap{{filtered, "all that it reads", fmt.Sprintf("add %q to backends", name)}})
		}
	}
}

// foundBy lists the measurements that a backend gave anywhere on the host.
func (e Exam) foundBy(backend string) []string {
	names := map[string]bool{}
	note := func(points []metric.Point, d *snapshot.Device) {
		for _, point := range points {
			if e.source(point, d) == backend {
				names[point.Name] = true
			}
		}
	}
	note(e.Host.Points, nil)
	for _, d := range e.Host.Devices {
		note(d.Points, d)
	}
	return slices.Sorted(maps.Keys(names))
}

// source names the backend that gave a point. Hardware counters are netlink's where it has them.
func (e Exam) source(p metric.Point, d *snapshot.Device) string {
	switch p.Name {
	case "rdma_device", "rdma_port", "rdma_collector", snapshot.Traffic, "rdma_rates":
		return "collector"
	case snapshot.Standard:
		return "sysfs"
	case snapshot.Pause, snapshot.Ethtool:
		return "ethtool"
	case "rdma_usnic", "rdma_usnic_device", "rdma_usnic_flow":
		return "usnic"
	case snapshot.Hardware, snapshot.Gauges:
		if p.Tag("port") == "" || !e.netlinkHasCounters(d) {
			return "sysfs"
		}
	}
	return "nldev"
}

func (e Exam) netlinkHasCounters(d *snapshot.Device) bool {
	return d != nil && slices.Contains(e.Input.Backends, "nldev") && !slices.ContainsFunc(slices.Concat(e.Host.Problems, d.Problems), func(p collector.Problem) bool {
		return p.Backend == "nldev" && (p.Subject == "" && p.Cause <= collector.Denied || strings.HasPrefix(p.Subject, "STAT_GET"))
	})
}

// settings lists the measurements that the configuration has not turned on.
func (e Exam) settings() (gaps []gap) {
	const nldev = " under [inputs.rdmastat.backend.nldev]"
	if !e.Input.Rates {
		gaps = append(gaps, gap{off, "rdma_rates", "set rates = true"})
	}
	options := e.Input.Backend["nldev"]
	if owners, set := options["owners"].(bool); set && !owners {
		gaps = append(gaps, gap{off, "rdma_owner and rdma_qp_counters", "set owners = true" + nldev})
	}
	if details, _ := options["details"].([]any); len(details) == 0 {
		gaps = append(gaps, gap{off, "rdma_qp, rdma_cq, rdma_mr and the other points for single objects", "list their kinds in details" + nldev})
	} else if filter, _ := options["detail_filter"].(map[string]any); len(filter) > 0 {
		gaps = append(gaps, gap{filtered, "the objects that detail_filter does not match", "change detail_filter" + nldev})
	}
	if e.Input.Backend["sysfs"]["device_hw_counters"] == "never" {
		gaps = append(gaps, gap{off, "the hardware counters of whole devices", `set device_hw_counters = "auto" under [inputs.rdmastat.backend.sysfs]`})
	}
	if _, chosen := e.Input.Backend["ethtool"]["counters"]; chosen || slices.Contains(e.foundBy("ethtool"), snapshot.Ethtool) {
		gaps = append(gaps, gap{filtered, "of what ethtool -S lists, rdma_ethtool has only a selection",
			"list the counters that you want in counters under [inputs.rdmastat.backend.ethtool]"})
	}
	return gaps
}

// words joins those of its parts that are not empty.
func words(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
}

func describe(d *snapshot.Device) string {
	function := d.Function
	if function == "pf" {
		function = ""
	}
	protocol := d.Protocol
	if protocol == d.Driver { // usnic is both
		protocol = ""
	}
	return d.Name + ": " + cmp.Or(words(", ", d.Driver, protocol, d.Model, function, d.PCIAddress), "not identified")
}

// measurements lists those of the poll.
func (e Exam) measurements() []string {
	measurements := map[string]bool{}
	for _, point := range e.Host.Points {
		measurements[point.Name] = true
	}
	for _, d := range e.Host.Devices {
		for _, point := range d.Points {
			measurements[point.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(measurements))
}
