// Package vendors is what rdmastat knows about each RDMA driver, as data.
package vendors

import (
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Unknown is the vendor of a driver that has no table.
const Unknown = "unknown"

// Driver is the table of one RDMA driver.
type Driver struct {
	Name, Vendor string
	// Protocol is set where node type and link layer do not tell it.
	Protocol string

	// A device is recognized by the driver that is Bound to its parent, else by its PCI ids,
	// else by the Prefixes of its name. No PCIDevices means all the vendor's other devices.
	Bound      []string
	PCIVendors []uint16
	PCIDevices []Range
	Prefixes   []string
	// Description begins the node_desc of a driver whose devices have no parent to go by.
	Description string
	// VFs are the PCI devices of virtual functions, which nothing else reveals inside a guest.
	VFs []uint16

	// Traffic maps the driver's counters to rdma_traffic. For a field that it does not name,
	// the standard mapping applies.
	Traffic []Mapping
	// WordSize is the bytes in one unit of port_*_data, if not 4.
	WordSize uint64
	// Faults are the error counters that feed no field, as sources.
	Faults map[string]metric.Fault
	// Uncounted are the fields for which, without a source in Traffic, the driver has no counter
	// of any name. Any other field that is missing may only be unmapped.
	Uncounted []schema.TrafficField
	// LateCounters says that older kernels have the driver, but none of its counters.
	LateCounters bool
	// Unsound are the sources that do not tell what their names say: they are never filled, are cut
	// short or count something harmless. They are reported raw, and nothing is made of them.
	Unsound []string
	// NativeErrors says that only a physical function on InfiniBand fills the error files of counters/.
	NativeErrors bool
	// Shared are the sources that every function of a card takes from the physical port.
	Shared []string
	// Wraps says that the narrow standard counters wrap and do not stick.
	Wraps bool
	// Gauges are the hardware counters that also fall; a final * matches any ending.
	Gauges []string
	// CacheKey is the one hardware counter whose reading renews the kernel's cache of them all.
	CacheKey string
	// ManagementVPD is what the vital product data of a management function holds, if there are any.
	ManagementVPD string
	// ManagementBoards are the board ids of such functions, which anyone can read.
	ManagementBoards []string
	// ModuleSensors begins the labels of the sensors whose temp*_crit is only a module's warning level.
	ModuleSensors string
	// AlwaysActive says that a port's state is a constant, so that only its netdev shows a lost link.
	AlwaysActive bool
	// Stalled is a counter of the device that is above 0 once the driver has stopped sending commands.
	Stalled string
	// FillerRate is the port's rate, in bits per second, where the driver does not know the link's.
	FillerRate int64
	// OwnEthernetRate says that an Ethernet port's rate comes from the card, and not from ib_get_eth_speed.
	OwnEthernetRate bool
	// PollsWithoutCarrier says that an Ethernet port that lost its link is Polling, and not Disabled.
	PollsWithoutCarrier bool
	// MirrorsNetdev says that a port's state is that of its netdev and nothing else.
	MirrorsNetdev bool
	// Representors says that a device with hw_counters of its own is in switchdev mode, where
	// counters/ of every port repeats that of the first (process_pma_cmd).
	Representors bool
	// Log is what the driver and those in Bound say in the kernel's log.
	Log []LogPattern
}

// Range is a span of PCI device ids, with both ends.
type Range struct{ First, Last uint16 }

// Clues are what sysfs tells about a device's driver. Any can be missing.
type Clues struct {
	Name, Description    string
	Bound                string
	PCIVendor, PCIDevice uint16
}

// Identify returns the table of a device's driver. One that has no table keeps its own name.
func Identify(c Clues) Driver {
	byPCI, knownPCI := find(func(d Driver) bool {
		return slices.Contains(d.PCIVendors, c.PCIVendor) && (d.PCIDevices == nil ||
			slices.ContainsFunc(d.PCIDevices, func(r Range) bool { return r.First <= c.PCIDevice && c.PCIDevice <= r.Last }))
	})
	if c.Bound != "" {
		if d, ok := find(func(d Driver) bool { return slices.Contains(d.Bound, c.Bound) }); ok {
			return d
		}
		return Driver{Name: c.Bound, Vendor: byPCI.Vendor}
	}
	described := func(d Driver) bool { return d.Description != "" && strings.HasPrefix(c.Description, d.Description) }
	if d, ok := find(described); ok {
		return d
	}
	byName, knownName := find(func(d Driver) bool {
		return slices.ContainsFunc(d.Prefixes, func(p string) bool { return strings.HasPrefix(c.Name, p) })
	})
	// Without a device id, a vendor with several drivers is told apart by name after all.
	if knownPCI && (c.PCIDevice != 0 || !knownName || byName.Vendor != byPCI.Vendor) {
		return byPCI
	}
	return byName
}

// Lookup returns the table of a driver by name, and an empty one if it has none.
func Lookup(name string) Driver {
	d, _ := find(func(d Driver) bool { return d.Name == name })
	return d
}

func find(match func(Driver) bool) (Driver, bool) {
	if i := slices.IndexFunc(Drivers, match); i >= 0 {
		return Drivers[i], true
	}
	return Driver{Vendor: Unknown}, false
}

// IsGauge reports whether a hardware counter can fall.
func (d Driver) IsGauge(counter string) bool {
	return slices.ContainsFunc(d.Gauges, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return counter == pattern || open && strings.HasPrefix(counter, prefix)
	})
}

// Names lists the vendors.
func Names() []string {
	names := []string{Unknown}
	for _, d := range Drivers {
		names = append(names, d.Vendor)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Canonical returns our name for a vendor as people write it, and whether there is one.
func Canonical(name string) (string, bool) {
	name = strings.ToLower(strings.TrimSpace(name))
	switch name {
	case "nvidia":
		name = "mellanox"
	case "aws":
		name = "amazon"
	case "pensando":
		name = "amd"
	case "hisilicon":
		name = "huawei"
	}
	return name, slices.Contains(Names(), name)
}
