package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/counters"
	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// This file explains what is missing without any problem, because it was never asked for.

// directory is the listing of a port's, or a device's, counters of one set.
type directory struct {
	port  int
	set   node.CounterSet
	path  string
	names []string
}

// listCounters reads no counter's file. It passes over the devices that do not answer within the
// limit, and those of which what is missing says nothing.
func listCounters(
	ctx context.Context, host kernel.Host, f *node.Frame, limit time.Duration,
) map[*node.Device][]directory {
	devices := slices.DeleteFunc(slices.Clone(f.Devices), func(d *node.Device) bool { return !d.Answered || d.Management })
	calls, directories := make([]*guard.Call, len(devices)), make([][]directory, len(devices))
	for i, d := range devices {
		calls[i] = guard.NewCall(ctx, limit, func(context.Context) error {
			directories[i] = listDirectories(host, d.Identity)
			return nil
		})
	}
	guard.RunAll(ctx, calls)

	listed := map[*node.Device][]directory{}
	for i, d := range devices {
		if calls[i].Abandon() {
			listed[d] = directories[i]
		}
	}
	return listed
}

func listDirectories(host kernel.Host, d *node.Identity) (directories []directory) {
	for _, p := range append(slices.Clip(d.Ports), node.PortIdentity{Number: node.NoPort, Path: d.Path}) {
		for set, name := range []string{node.Standard: "counters", node.Hardware: "hw_counters"} {
			dir := directory{port: p.Number, set: node.CounterSet(set), path: p.Path + "/" + name}
			entries, _ := host.ReadDir(dir.path)
			for _, entry := range entries {
				if entry.Name != "lifespan" {
					dir.names = append(dir.names, entry.Name)
				}
			}
			directories = append(directories, dir)
		}
	}
	return directories
}

func filteredCounters(d *node.Device, directories []directory, filter option.Filter) (gaps []node.Gap) {
	for _, dir := range directories {
		names := slices.DeleteFunc(slices.Clone(dir.names), filter.Pass)
		if len(names) == 0 {
			continue
		}
		what := fmt.Sprintf("%s/{%s}", strings.TrimPrefix(dir.path, d.Path+"/"), strings.Join(names, ", "))
		gaps = append(gaps, node.Gap{
			Code: node.CodeFiltered, What: what + consequence(d, dir.set, names),
			Remedy: "change counter_include or counter_exclude",
		})
	}
	return gaps
}

// missingFields explains the fields of rdma_traffic for which the device has no counter at all.
// Those whose counter is there, but gave nothing, are explained with that counter.
func missingFields(d *node.Device, directories []directory, all []*node.Device) (gaps []node.Gap) {
	driver, name := vendors.Lookup(d.Driver), cmp.Or(d.Driver, "the driver")
	own, files := sourcedFields(d, directories, false)
	kept := own
	physical := slices.IndexFunc(all, func(other *node.Device) bool { return d.IsFunctionOf(other.Identity) })
	if physical >= 0 {
		kept, _ = sourcedFields(d, directories, true)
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
		return []node.Gap{noCounters(driver, name)}
	}

	add := func(code node.Code, what string, fields []string, remedy string) {
		if len(fields) > 0 {
			gaps = append(gaps, node.Gap{Code: code, What: what + strings.Join(fields, ", "), Remedy: remedy})
		}
	}
	if physical >= 0 {
		add(node.CodeHarmless, "these fields of rdma_traffic are the physical port's, and are counted on "+
			all[physical].Name+": ", shared, "")
	}
	add(node.CodeUnsupported, name+" does not count these fields of rdma_traffic here: ", uncounted, "")
	what := "no counter of this device is mapped to these fields of rdma_traffic: "
	if driver.Name == "" {
		what = "rdmastat has no table for this driver, so rdma_traffic lacks "
	}
	add(node.CodeNotMapped, what, unmapped,
		"look in rdma_hw_counters, which has all of its counters under their own names")
	return gaps
}

// sourcedFields says for which fields the device has a source, and how many counters it lists.
func sourcedFields(d *node.Device, directories []directory, besidePhysical bool) (
	sourced [schema.TrafficFields]bool, files int,
) {
	sourced[schema.CarrierDowns], sourced[schema.StateChanges] = true, true
	for _, p := range d.Counted() {
		var listed []node.Source
		for _, dir := range directories {
			for _, name := range dir.names {
				if dir.port == p.Number {
					listed = append(listed, node.Source{Set: dir.set, Name: name})
				}
			}
		}
		files += len(listed)
		for _, field := range counters.Derivable(p, listed, besidePhysical) {
			sourced[field] = true
		}
	}
	return sourced, files
}

func noCounters(driver vendors.Driver, name string) node.Gap {
	if len(driver.Traffic) == 0 {
		what := name + " has no RDMA counters, so there are no bytes, packets or errors in rdma_traffic"
		return node.Gap{Code: node.CodeUnsupported, What: what}
	}
	gap := node.Gap{
		Code:   node.CodeOtherNetns,
		What:   "sysfs shows none of the device's counters, as it does outside the device's own network namespace",
		Remedy: "mount the host's /sys and name it in host_sys, or " + netdev.NamespaceRemedy,
	}
	if driver.LateCounters {
		gap.Code = node.CodeAbsent
		gap.What += ", and on older kernels, whose " + name + " has none"
		gap.Remedy = "use a newer kernel; in a container, " + gap.Remedy
	}
	return gap
}
