package vendors

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Standard marks a source as a file of counters/. Any other source is a hardware counter.
const Standard = "counters/"

// Mapping says where a field of rdma_traffic comes from.
type Mapping struct {
	Field schema.TrafficField
	// Sources are spellings across kernel versions, best first. In one, "+" joins a sum, and what
	// follows a "-" is taken from it. Only counters of 32 bits may stand in a difference.
	Sources []string
}

// Terms returns the counters that a source adds, and those that it takes away.
func Terms(source string) (added, taken []string) {
	parts := strings.Split(source, "-")
	return strings.Split(parts[0], "+"), parts[1:]
}

func sum(counters ...string) string { return strings.Join(counters, "+") }

func files(names ...string) []string {
	sources := make([]string, len(names))
	for i, name := range names {
		sources[i] = Standard + name
	}
	return sources
}

var standardTraffic = []Mapping{
	{schema.RxBytes, files("port_rcv_data")},
	{schema.TxBytes, files("port_xmit_data")},
	{schema.RxPackets, files("port_rcv_packets")},
	{schema.TxPackets, files("port_xmit_packets")},
	{schema.LinkDowns, files("link_downed")},
	{schema.SymbolErrors, files("symbol_error")},
	{schema.RxErrors, files("port_rcv_errors")},
	{schema.TxDiscards, files("port_xmit_discards")},
	{schema.TxWait, files("port_xmit_wait")},
}

// StandardFaults are the error counters of counters/ that feed no field.
var StandardFaults = map[string]metric.Fault{
	Standard + "link_error_recovery":             metric.Unstable,
	Standard + "local_link_integrity_errors":     metric.Unstable,
	Standard + "excessive_buffer_overrun_errors": metric.Unstable,
	Standard + "port_rcv_remote_physical_errors": metric.Relayed,
}

// errorFiles are all of counters/ but the traffic.
var errorFiles = files("symbol_error", "link_error_recovery", "link_downed", "port_rcv_errors",
	"port_rcv_remote_physical_errors", "port_rcv_switch_relay_errors", "port_xmit_discards",
	"port_xmit_constraint_errors", "port_rcv_constraint_errors", "local_link_integrity_errors",
	"excessive_buffer_overrun_errors", "VL15_dropped", "port_xmit_wait")

// IsMinor reports whether a file of counters/ is one that slow_counters = "minor" chooses.
func IsMinor(file string) bool {
	major := []string{"port_rcv_data", "port_xmit_data", "port_rcv_packets", "port_xmit_packets", "link_downed"}
	return !slices.Contains(major, file)
}

// Place is what, beside the driver, decides which of a port's counters count.
type Place struct {
	Ethernet bool
	// Virtual is for a virtual function or sub-function, and BesidePhysical for one whose
	// physical function is read too.
	Virtual, BesidePhysical bool
}

// At returns the table as it holds for one port.
func (d Driver) At(p Place) Driver {
	if d.NativeErrors && (p.Ethernet || p.Virtual) {
		d.Unsound = slices.Concat(d.Unsound, errorFiles)
	}
	if p.BesidePhysical {
		d.Unsound = slices.Concat(d.Unsound, d.Shared)
	}
	return d
}

// Mappings returns the driver's own mappings, and the standard ones for the other fields.
func (d Driver) Mappings() []Mapping {
	all := slices.Clone(d.Traffic)
	for _, m := range standardTraffic {
		if !slices.ContainsFunc(d.Traffic, func(own Mapping) bool { return own.Field == m.Field }) {
			all = append(all, m)
		}
	}
	return slices.DeleteFunc(all, func(m Mapping) bool { return d.IsUnsound(m.Sources[0]) })
}

// IsUnsound reports whether nothing may be made of a source.
func (d Driver) IsUnsound(source string) bool { return slices.Contains(d.Unsound, source) }

// Fault returns the kind of error that a source counts, unless it feeds a field.
func (d Driver) Fault(source string) metric.Fault {
	if d.IsUnsound(source) {
		return metric.NoFault
	}
	return cmp.Or(d.Faults[source], StandardFaults[source])
}

// Scale returns the factor that turns a source into its field's unit. Lanes play no part.
func (d Driver) Scale(source string) uint64 {
	switch {
	case source != Standard+"port_rcv_data" && source != Standard+"port_xmit_data":
		return 1
	case d.WordSize != 0:
		return d.WordSize
	}
	return 4
}

// Ceiling returns the value at which a file of counters/ sticks, or 0 if it never does. The
// traffic counters have 32 or 64 bits, and only the unicast files prove that they are wide.
func (d Driver) Ceiling(counter string, wide bool) uint64 {
	if d.Wraps || d.IsUnsound(Standard+counter) {
		return 0
	}
	switch counter {
	case "local_link_integrity_errors", "excessive_buffer_overrun_errors":
		return 1<<4 - 1
	case "link_error_recovery", "link_downed", "port_xmit_constraint_errors", "port_rcv_constraint_errors":
		return math.MaxUint8
	case "symbol_error", "port_rcv_errors", "port_rcv_remote_physical_errors", "port_rcv_switch_relay_errors",
		"port_xmit_discards", "VL15_dropped":
		return math.MaxUint16
	case "port_xmit_wait":
		return math.MaxUint32
	case "port_xmit_data", "port_rcv_data", "port_xmit_packets", "port_rcv_packets":
		if !wide {
			return math.MaxUint32
		}
	}
	return 0
}
