package snapshot

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
)

// The measurements that hold a port's counters.
const (
	Traffic  = "rdma_traffic"
	Standard = "rdma_counters"
	Hardware = "rdma_hw_counters"
	Gauges   = "rdma_hw_gauges"
	Pause    = "rdma_pause"
	Ethtool  = "rdma_ethtool"
)

// Counter identifies one of a port's counters.
type Counter struct {
	Measurement, Name string
	// Netdev tells a bond's members apart, and Priority the counters of rdma_pause.
	Netdev, Priority string
}

func (c Counter) String() string {
	if c.Measurement != Pause {
		return c.Name
	}
	if c.Priority == "global" {
		return "global pause " + c.Name
	}
	return "priority " + c.Priority + " pause " + c.Name
}

// Sorted lists counters by measurement and name.
func Sorted(counters map[Counter]int64) []Counter {
	return slices.SortedFunc(maps.Keys(counters), func(a, b Counter) int {
		return cmp.Or(cmp.Compare(a.Measurement, b.Measurement), cmp.Compare(a.Netdev, b.Netdev),
			cmp.Compare(a.Priority, b.Priority), CompareNames(a.Name, b.Name))
	})
}

// Symptom is what it means when a counter rises.
type Symptom uint8

// The symptoms.
const (
	NoSymptom  Symptom = iota
	Errors             // packets were damaged or lost
	Flaps              // the link went down, or changed state
	Congestion         // the fabric or the receiver held the sender back
	Pauses             // Ethernet flow control stopped one side
)

// Symptom classifies a counter. A raw counter that feeds rdma_traffic has none, so that nothing
// is counted twice.
func (c Counter) Symptom() Symptom {
	switch c.Measurement {
	case Traffic:
		switch c.Name {
		case "symbol_errors", "rx_errors", "tx_discards", "icrc_errors", "timeouts", "retransmits", "out_of_sequence", "sequence_naks":
			return Errors
		case "link_downs", "carrier_downs", "state_changes":
			return Flaps
		case "tx_wait", "cnp_sent", "cnp_received", "ecn_marked", "out_of_buffer", "rnr_naks":
			return Congestion
		}
	case Standard:
		switch c.Name {
		case "link_error_recovery", "local_link_integrity_errors", "excessive_buffer_overrun_errors", "port_rcv_remote_physical_errors":
			return Errors
		}
	case Ethtool:
		switch c.Name {
		case "rx_crc_errors_phy", "rx_pcs_symbol_err_phy", "rx_discards_phy", "tx_discards_phy", // mlx5_core
			"rx_fcs_err_frames", "rx_pcs_symbol_err", // bnxt_en
			"rx_crc_errors.nic", "port.rx_crc_errors": // ice, i40e
			return Errors
		case "link_down_events_phy", "link_down_events":
			return Flaps
		}
	case Pause:
		if strings.HasSuffix(c.Name, "_frames") {
			return Pauses
		}
	}
	return NoSymptom
}

// Counts reports whether the port has any counter for a symptom.
func (p *Port) Counts(s Symptom) bool {
	for c := range p.Counters {
		if c.Symptom() == s {
			return true
		}
	}
	return false
}

// IsSaturated reports whether one of the port's counters is stuck at its maximum.
func (p *Port) IsSaturated(c Counter) bool {
	return c.Measurement == Standard && slices.Contains(p.Saturated, c.Name)
}

// Hides reports whether a saturated counter may be hiding a symptom.
func (p *Port) Hides(s Symptom) bool {
	return slices.ContainsFunc(p.Saturated, func(name string) bool { return shownAs(name).Symptom() == s })
}

// shownAs returns the counter under which a file of counters/ has its symptom.
func shownAs(file string) Counter {
	for _, m := range (vendors.Driver{}).Mappings(false) {
		if m.Sources[0] == vendors.Standard+file {
			return Counter{Measurement: Traffic, Name: m.Field.String()}
		}
	}
	return Counter{Measurement: Standard, Name: file}
}

// RiseToMaximum is like Rise, and also has the last steps of the counters that have just
// saturated. Those are the least by which they rose, so they are no good for a rate.
func (p *Port) RiseToMaximum(earlier *Port) map[Counter]int64 {
	rise := p.Rise(earlier)
	if earlier == nil {
		return rise
	}
	for _, file := range p.Saturated {
		raw := Counter{Measurement: Standard, Name: file}
		if before, ok := earlier.Counters[raw]; ok && p.Counters[raw] > before {
			rise[shownAs(file)] = p.Counters[raw] - before
		}
	}
	return rise
}

// Rise returns by how much each counter rose since an earlier poll of the port, which may be nil.
// One that fell, as after a reset, is left out, and so are gauges and saturated counters.
func (p *Port) Rise(earlier *Port) map[Counter]int64 {
	if earlier == nil {
		return nil
	}
	rise := make(map[Counter]int64, len(p.Counters))
	for c, now := range p.Counters {
		if before, ok := earlier.Counters[c]; ok && now >= before && c.Measurement != Gauges && !p.IsSaturated(c) {
			rise[c] = now - before
		}
	}
	return rise
}
