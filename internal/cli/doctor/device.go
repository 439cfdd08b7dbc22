package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/internal/snapshot"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

func (e Exam) device(p *page, d *snapshot.Device) {
	p.line(1, describe(d))
	found := e.found(d)
	for _, source := range slices.Sorted(maps.Keys(found)) {
		p.item(2, "found", source+": "+strings.Join(found[source], ", "))
	}
	p.gaps(2, e.explain(d.Problems, d))
	// The rest is inferred from what is missing, which says nothing if it was not asked for.
	if d.Answered && !d.Management {
		p.gaps(2, slices.Concat(e.filteredCounters(d), e.netdevGaps(d), e.counterGaps(d)))
	}
}

// found lists the device's measurements by their source, each with its number of values.
func (e Exam) found(d *snapshot.Device) map[string][]string {
	values := map[string]map[string]int{}
	for _, point := range d.Points {
		source := e.source(point, d)
		if values[source] == nil {
			values[source] = map[string]int{}
		}
		values[source][point.Name] += len(point.Fields)
	}
	found := map[string][]string{}
	for source, counts := range values {
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			found[source] = append(found[source], fmt.Sprintf("%s(%d)", name, counts[name]))
		}
	}
	return found
}

// listing returns the counters in one of a port's folders.
func (e Exam) listing(p *snapshot.Port, folder string) (names []string) {
	entries, _ := e.Kernel.ReadDir(p.Path + "/" + folder)
	for _, entry := range entries {
		if entry.Name != "lifespan" {
			names = append(names, entry.Name)
		}
	}
	return names
}

// counterFilter is the collector's, which has checked the patterns.
func (e Exam) counterFilter() (f option.Filter) {
	f.Include, _ = option.CompileGlobs(e.Input.CounterInclude)
	f.Exclude, _ = option.CompileGlobs(e.Input.CounterExclude)
	return f
}

func (e Exam) filteredCounters(d *snapshot.Device) (gaps []gap) {
	filter := e.counterFilter()
	if filter.Include.Empty() && filter.Exclude.Empty() {
		return nil
	}
	whole := &snapshot.Port{Port: collector.Port{Number: collector.NoPort, Path: d.Path}}
	for _, p := range append(slices.Clip(d.Ports), whole) {
		for _, folder := range []string{"counters", "hw_counters"} {
			if names := slices.DeleteFunc(e.listing(p, folder), filter.Pass); len(names) > 0 {
				what := fmt.Sprintf("%s/{%s}", strings.TrimPrefix(p.Path+"/"+folder, d.Path+"/"), strings.Join(names, ", "))
				gaps = append(gaps, gap{filtered, what + consequence(d, folder, names), "change counter_include or counter_exclude"})
			}
		}
	}
	return gaps
}

// consequence names the fields of rdma_traffic that are lost with some counters of a folder.
func consequence(d *snapshot.Device, folder string, names []string) string {
	if d == nil || folder != "counters" && folder != "hw_counters" {
		return ""
	}
	prefix := strings.TrimPrefix(folder+"/", "hw_counters/")
	var lost []string
	for _, m := range vendors.Lookup(d.Driver).Mappings(d.Protocol != "ib" && d.Protocol != "opa") {
		terms := strings.Split(strings.Join(m.Sources, "+"), "+")
		if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(terms, prefix+name) }) {
			lost = append(lost, m.Field.String())
		}
	}
	if len(lost) == 0 {
		return ""
	}
	return ", so rdma_traffic lacks " + strings.Join(lost, ", ")
}

// netdevGaps explains why an Ethernet port lacks what its netdev counts.
func (e Exam) netdevGaps(d *snapshot.Device) (gaps []gap) {
	for _, p := range d.Ports {
		what := fmt.Sprintf("port %d rdma_pause", p.Number)
		switch {
		case p.LinkLayer != collector.Ethernet || has(p, snapshot.Pause):
		case p.Netdev == "":
			gaps = append(gaps, gap{anotherNetns, what + ", rdma_ethtool and carrier_downs: no netdev of the port is visible here", hostNetwork})
		case p.NetdevPath == "":
			gaps = append(gaps, gap{anotherNetns, what + ", rdma_ethtool and carrier_downs: " + p.Netdev + " is in another network namespace", hostNetwork})
		case !slices.Contains(e.Input.Backends, "ethtool") ||
			slices.ContainsFunc(d.Problems, func(p collector.Problem) bool { return p.Backend == "ethtool" }):
		case d.Function == "vf" || d.Function == "sf":
			gaps = append(gaps, gap{unsupported, what + " and rdma_ethtool: a virtual function is not asked", "read them on its physical function"})
		case len(e.Input.CounterInclude)+len(e.Input.CounterExclude) > 0:
			gaps = append(gaps, gap{filtered, what + ": no pause counter of " + p.Netdev + " passes the filters", "change counter_include or counter_exclude"})
		default:
			gaps = append(gaps, gap{unsupported, what + ": " + p.Netdev + " shows no pause counter that rdmastat knows",
				"if ethtool -S lists some, name them in counters under [inputs.rdmastat.backend.ethtool]"})
		}
	}
	return gaps
}

func has(p *snapshot.Port, measurement string) bool {
	for c := range p.Counters {
		if c.Measurement == measurement {
			return true
		}
	}
	return false
}

// counterGaps explains the fields of rdma_traffic for which the device has no counter at all.
// Those whose counter is there, but gave nothing, are explained with that counter.
func (e Exam) counterGaps(d *snapshot.Device) (gaps []gap) {
	driver := vendors.Lookup(d.Driver)
	accounted := map[string]bool{"carrier_downs": true, "state_changes": true}
	files := 0
	for _, p := range d.Counted() {
		present := e.listing(p, "hw_counters")
		for _, name := range e.listing(p, "counters") {
			present = append(present, vendors.Standard+name)
		}
		files += len(present)
		for _, m := range driver.Mappings(p.LinkLayer == collector.Ethernet) {
			_, reported := p.Counters[snapshot.Counter{Measurement: snapshot.Traffic, Name: m.Field.String()}]
			accounted[m.Field.String()] = accounted[m.Field.String()] || reported || slices.ContainsFunc(m.Sources, func(source string) bool {
				return !slices.ContainsFunc(strings.Split(source, "+"), func(term string) bool { return !slices.Contains(present, term) })
			})
		}
	}
	if files == 0 && len(driver.Traffic) > 0 {
		return []gap{{anotherNetns, "sysfs shows none of the device's counters, as it does outside the device's own network namespace",
			"mount the host's /sys and name it in host_sys, or " + hostNetwork}}
	}

	var lacking []string
	for _, f := range schema.Lookup(schema.Traffic).Fields {
		if !accounted[f.Name] {
			lacking = append(lacking, f.Name)
		}
	}
	what, remedy := fmt.Sprintf("%s does not count these fields of rdma_traffic here: %s", cmp.Or(d.Driver, "the driver"), strings.Join(lacking, ", ")), ""
	switch {
	case len(lacking) == 0:
		return nil
	case files == 0:
		what = cmp.Or(d.Driver, "the driver") + " has no RDMA counters, so there are no bytes, packets or errors in rdma_traffic"
	case driver.Name == "":
		what = "rdmastat has no table for this driver, so rdma_traffic lacks " + strings.Join(lacking, ", ")
		remedy = "use rdma_hw_counters, which has all of its counters under their own names"
	}
	return []gap{{unsupported, what, remedy}}
}
