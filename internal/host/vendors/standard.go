package vendors

import (
	"math"
	"slices"

	"github.com/rdmastat/rdmastat/internal/schema"
)

// Standard marks a source as a file of counters/. Any other source is a hardware counter.
const Standard = "counters/"

// Mapping says where a field of rdma_traffic comes from.
type Mapping struct {
	Field schema.TrafficField
	// Sources are spellings across kernel versions, best first. In one, "+" joins a sum.
	Sources []string
}

var (
	standardTraffic = []Mapping{
		{schema.RxBytes, []string{Standard + "port_rcv_data"}},
		{schema.TxBytes, []string{Standard + "port_xmit_data"}},
		{schema.RxPackets, []string{Standard + "port_rcv_packets"}},
		{schema.TxPackets, []string{Standard + "port_xmit_packets"}},
	}
	standardErrors = []Mapping{
		{schema.LinkDowns, []string{Standard + "link_downed"}},
		{schema.SymbolErrors, []string{Standard + "symbol_error"}},
		{schema.RxErrors, []string{Standard + "port_rcv_errors"}},
		{schema.TxDiscards, []string{Standard + "port_xmit_discards"}},
		{schema.TxWait, []string{Standard + "port_xmit_wait"}},
	}
)

// Mappings returns all the mappings that apply to one of the driver's ports.
func (d Driver) Mappings(ethernet bool) []Mapping {
	standard := standardTraffic
	if !ethernet || !d.ZeroErrorsOnEthernet {
		standard = slices.Concat(standardTraffic, standardErrors)
	}
	all := slices.Clone(d.Traffic)
	for _, m := range standard {
		if !slices.ContainsFunc(d.Traffic, func(own Mapping) bool { return own.Field == m.Field }) {
			all = append(all, m)
		}
	}
	return all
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
	if d.Wraps {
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
