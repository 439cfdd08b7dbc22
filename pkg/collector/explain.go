package collector

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/schema"
)

// CodeNotMapped is for a field that the driver may well count, under a name that rdmastat does not know for it.
const CodeNotMapped Code = "not mapped"

// DeviceExplainer is a [Backend] that can say what it leaves out of a device without a problem.
// It is also asked while it is off, and must ask nothing of the kernel.
type DeviceExplainer interface {
	ExplainDevice(d *DeviceStatus) []Gap
}

// SettingsExplainer is like [DeviceExplainer], for what a backend's options leave out.
type SettingsExplainer interface {
	ExplainSettings(s *Status) []Gap
}

// Explanation is what a poll lacks beyond its problems: what was never asked for.
type Explanation struct {
	Settings []Gap
	// Devices are by name.
	Devices map[string][]Gap
}

// Explain says what is missing from a poll's Status, and why. It lists the folders of counters of
// the devices that answered, within the timeout, and reads none of their files.
func (c *Collector) Explain(ctx context.Context, s *Status) Explanation {
	backends, closeIdle := c.allBackends()
	defer closeIdle()

	e := Explanation{Devices: map[string][]Gap{}}
	if !c.rates {
		e.Settings = append(e.Settings, Gap{Code: CodeOff, What: schema.Rates, Remedy: "set rates = true"})
	}
	for _, b := range backends {
		if explainer, ok := b.(SettingsExplainer); ok {
			ignorePanic(func() { e.Settings = append(e.Settings, explainer.ExplainSettings(s)...) })
		}
	}
	for d, folders := range c.listCounters(ctx, s.Devices) {
		gaps := c.filteredCounters(d, folders)
		for _, b := range backends {
			if explainer, ok := b.(DeviceExplainer); ok {
				ignorePanic(func() { gaps = append(gaps, explainer.ExplainDevice(d)...) })
			}
		}
		e.Devices[d.Name] = append(gaps, missingFields(d, folders, s.Devices)...)
	}
	return e
}

// allBackends also makes those that are off, for as long as they are needed.
func (c *Collector) allBackends() (all []Backend, closeIdle func()) {
	var idle []Backend
	for _, p := range c.plugins {
		if i := slices.IndexFunc(c.backends, func(b *backend) bool { return b.name == p.Name }); i >= 0 {
			all = append(all, c.backends[i].Backend)
			continue
		}
		// One that cannot do without its table has nothing to add to being off.
		if b, err := p.New(c.env.of(p.Name, c.tables)); err == nil {
			all, idle = append(all, b), append(idle, b)
		}
	}
	return all, func() {
		for _, b := range idle {
			c.closer.start(b.Close)
		}
	}
}

// counterFolder is the listing of a port's, or a device's, counters of one set.
type counterFolder struct {
	port  int
	set   CounterSet
	path  string
	names []string
}

// listCounters passes over the devices of which what is missing says nothing, as it was not asked for.
func (c *Collector) listCounters(ctx context.Context, devices []*DeviceStatus) map[*DeviceStatus][]counterFolder {
	devices = slices.DeleteFunc(slices.Clone(devices), func(d *DeviceStatus) bool { return !d.Answered || d.Management })
	jobs, folders := make([]*job, len(devices)), make([][]counterFolder, len(devices))
	for i, d := range devices {
		jobs[i] = new(job).prepare(ctx, c.deadline(c.timeout), func() { folders[i] = c.listFolders(d.Device) })
	}
	runJobs(ctx, jobs)

	listed := map[*DeviceStatus][]counterFolder{}
	for i, d := range devices {
		if jobs[i].seal(0) {
			listed[d] = folders[i]
		}
	}
	return listed
}

func (c *Collector) listFolders(d *Device) (folders []counterFolder) {
	for _, p := range append(slices.Clip(d.Ports), Port{Number: NoPort, Path: d.Path}) {
		for set, name := range []string{Standard: "counters", Hardware: "hw_counters"} {
			folder := counterFolder{port: p.Number, set: CounterSet(set), path: p.Path + "/" + name}
			entries, _ := c.host.ReadDir(folder.path)
			for _, entry := range entries {
				if entry.Name != "lifespan" {
					folder.names = append(folder.names, entry.Name)
				}
			}
			folders = append(folders, folder)
		}
	}
	return folders
}

func (c *Collector) filteredCounters(d *DeviceStatus, folders []counterFolder) (gaps []Gap) {
	for _, f := range folders {
		names := slices.DeleteFunc(slices.Clone(f.names), c.counterFilter.Pass)
		if len(names) == 0 {
			continue
		}
		what := fmt.Sprintf("%s/{%s}", strings.TrimPrefix(f.path, d.Path+"/"), strings.Join(names, ", "))
		if lost := d.Feeds(f.set, names); len(lost) > 0 {
			what += ", so rdma_traffic lacks " + strings.Join(lost, ", ")
		}
		gaps = append(gaps, Gap{Code: CodeFiltered, What: what, Remedy: "change counter_include or counter_exclude"})
	}
	return gaps
}

// Feeds names the fields of rdma_traffic that derive from any of some raw counters.
func (d *Device) Feeds(set CounterSet, names []string) (fields []string) {
	place := vendors.Place{Ethernet: d.Protocol != "ib" && d.Protocol != "opa", Virtual: d.Virtual()}
	for _, m := range vendors.Lookup(d.Driver).At(place).Mappings() {
		uses := func(id counterID) bool { return id.set == set && slices.Contains(names, id.name) }
		if slices.ContainsFunc(m.Sources, func(source string) bool { return slices.ContainsFunc(terms(source), uses) }) {
			fields = append(fields, m.Field.String())
		}
	}
	return fields
}

// missingFields explains the fields of rdma_traffic for which the device has no counter at all.
// Those whose counter is there, but gave nothing, are explained with that counter.
func missingFields(d *DeviceStatus, folders []counterFolder, all []*DeviceStatus) (gaps []Gap) {
	driver, name := vendors.Lookup(d.Driver), cmp.Or(d.Driver, "the driver")
	own, files := sourcedFields(d, folders, false)
	kept := own
	physical := slices.IndexFunc(all, func(other *DeviceStatus) bool { return d.isFunctionOf(other.Device) })
	if physical >= 0 {
		kept, _ = sourcedFields(d, folders, true)
	}
	var shared, uncounted, unmapped []string
	for field := range schema.TrafficFields {
		switch {
		case kept[field]:
		case own[field]:
			shared = append(shared, field.String())
		case slices.Contains(driver.Uncounted, field):
			uncounted = append(uncounted, field.String())
		default:
			unmapped = append(unmapped, field.String())
		}
	}
	if files == 0 {
		return []Gap{noCounters(driver, name)}
	}

	add := func(code Code, what string, fields []string, remedy string) {
		if len(fields) > 0 {
			gaps = append(gaps, Gap{Code: code, What: what + strings.Join(fields, ", "), Remedy: remedy})
		}
	}
	if physical >= 0 {
		add(CodeHarmless, "these fields of rdma_traffic are the physical port's, and are counted on "+
			all[physical].Name+": ", shared, "")
	}
	add(CodeUnsupported, name+" does not count these fields of rdma_traffic here: ", uncounted, "")
	what := "no counter of this device is mapped to these fields of rdma_traffic: "
	if driver.Name == "" {
		what = "rdmastat has no table for this driver, so rdma_traffic lacks "
	}
	add(CodeNotMapped, what, unmapped, "look in rdma_hw_counters, which has all of its counters under their own names")
	return gaps
}

// sourcedFields says for which fields the device has a source, and how many counters it lists.
func sourcedFields(d *DeviceStatus, folders []counterFolder, besidePhysical bool) (
	sourced [schema.TrafficFields]bool, files int,
) {
	sourced[schema.CarrierDowns], sourced[schema.StateChanges] = true, true
	for _, p := range d.Counted() {
		present := map[counterID]column{}
		for _, f := range folders {
			for _, name := range f.names {
				if f.port == p.Number {
					present[counterID{f.set, name}] = column{}
				}
			}
		}
		files += len(present)
		for _, m := range table(d.Device, p.Port, besidePhysical).Mappings() {
			reported := slices.ContainsFunc(p.Counters, func(c Counter) bool { return c.Derived && c.Name == m.Field.String() })
			listed := slices.ContainsFunc(m.Sources, func(source string) bool { return findTerms(present, source) != nil })
			sourced[m.Field] = sourced[m.Field] || reported || listed
		}
	}
	return sourced, files
}

func noCounters(driver vendors.Driver, name string) Gap {
	if len(driver.Traffic) == 0 {
		what := name + " has no RDMA counters, so there are no bytes, packets or errors in rdma_traffic"
		return Gap{Code: CodeUnsupported, What: what}
	}
	gap := Gap{
		Code:   CodeOtherNetns,
		What:   "sysfs shows none of the device's counters, as it does outside the device's own network namespace",
		Remedy: "mount the host's /sys and name it in host_sys, or " + netdev.NamespaceRemedy,
	}
	if driver.LateCounters {
		gap.Code = CodeAbsent
		gap.What += ", and on older kernels, whose " + name + " has none"
		gap.Remedy = "use a newer kernel; in a container, " + gap.Remedy
	}
	return gap
}
