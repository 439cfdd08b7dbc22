package schema

import "github.com/rdmastat/rdmastat/pkg/metric"

// TrafficField is a field of rdma_traffic.
type TrafficField uint8

// The fields of rdma_traffic, in the order in which they are written.
const (
	RxBytes TrafficField = iota
	TxBytes
	RxPackets
	TxPackets
	LinkDowns
	SymbolErrors
	RxErrors
	TxDiscards
	TxWait
	CNPSent
	CNPReceived
	ECNMarked
	Timeouts
	Retransmits
	OutOfSequence
	SequenceNAKs
	OutOfBuffer
	RNRNAKs
	ICRCErrors
	RxDiscards
	RetriesExceeded
	CompletionErrors
	CarrierDowns
	StateChanges

	// TrafficFields is their number.
	TrafficFields
)

// RateSuffix turns a field of rdma_traffic into its field in rdma_rates.
const RateSuffix = "_per_second"

const driverTable = "[per driver](drivers.md)"

var traffic = [TrafficFields]struct {
	name               string
	meaning            metric.Meaning
	unit, source, help string
}{
	RxBytes: {"rx_bytes", metric.BytesIn, "bytes", driverTable,
		"Bytes received."},
	TxBytes: {"tx_bytes", metric.BytesOut, "bytes", driverTable,
		"Bytes sent."},
	RxPackets: {"rx_packets", metric.PacketsIn, "packets", driverTable,
		"Packets received."},
	TxPackets: {"tx_packets", metric.PacketsOut, "packets", driverTable,
		"Packets sent."},
	LinkDowns: {"link_downs", metric.LinkDowns, "events", driverTable,
		"Times that the link went down."},
	SymbolErrors: {"symbol_errors", metric.Errors, "errors", driverTable,
		"Minor errors on the link's lanes."},
	RxErrors: {"rx_errors", metric.Errors, "packets", driverTable,
		"Packets received with an error."},
	TxDiscards: {"tx_discards", metric.Errors, "packets", driverTable,
		"Outbound packets dropped because the port was down or congested."},
	TxWait: {"tx_wait", metric.Congestion, "ticks", driverTable,
		"Ticks in which the port had data to send and could not."},
	CNPSent: {"cnp_sent", metric.Congestion, "packets", driverTable,
		"Congestion notifications sent."},
	CNPReceived: {"cnp_received", metric.Congestion, "packets", driverTable,
		"Congestion notifications received or handled."},
	ECNMarked: {"ecn_marked", metric.Congestion, "packets", driverTable,
		"Packets received with a congestion mark."},
	Timeouts: {"timeouts", metric.Errors, "events", driverTable,
		"Times that an acknowledgement did not come in time."},
	Retransmits: {"retransmits", metric.Errors, "packets", driverTable,
		"Packets sent again."},
	OutOfSequence: {"out_of_sequence", metric.Errors, "events", driverTable,
		"Requests received out of sequence."},
	SequenceNAKs: {"sequence_naks", metric.Errors, "packets", driverTable,
		"Sequence error NAKs received."},
	OutOfBuffer: {"out_of_buffer", metric.Congestion, "events", driverTable,
		"Requests that found no receive buffer."},
	RNRNAKs: {"rnr_naks", metric.Congestion, "packets", driverTable,
		"Receiver-not-ready NAKs received."},
	ICRCErrors: {"icrc_errors", metric.Errors, "packets", driverTable,
		"Packets received with a bad invariant CRC."},
	RxDiscards: {"rx_discards", metric.Errors, "packets", driverTable,
		"Inbound packets that arrived whole and were dropped."},
	RetriesExceeded: {"retries_exceeded", metric.Errors, "events", driverTable,
		"Times that a queue pair ran out of retries and failed."},
	CompletionErrors: {"completion_errors", metric.Errors, "events", driverTable,
		"Work requests that ended in an error, without those that were only flushed."},
	CarrierDowns: {"carrier_downs", metric.CarrierDowns, "events", "sysfs `carrier_down_count`",
		"Times that the port's netdev lost its carrier."},
	StateChanges: {"state_changes", metric.StateChanges, "events", itself,
		"Changes of the port's state seen between polls since rdmastat found the device."},
}

func (f TrafficField) String() string { return traffic[f].name }

// Meaning says what a delta of the field tells.
func (f TrafficField) Meaning() metric.Meaning { return traffic[f].meaning }

// Fault says what kind of error the field counts, if any.
func (f TrafficField) Fault() metric.Fault {
	switch f {
	case SymbolErrors:
		return metric.BitErrors
	case RxErrors:
		return metric.Damaged
	case ICRCErrors:
		return metric.Corrupted
	case RxDiscards, TxDiscards:
		return metric.Discarded
	case Timeouts, Retransmits, OutOfSequence, SequenceNAKs:
		return metric.Resent
	case RetriesExceeded, CompletionErrors:
		return metric.Failed
	}
	return metric.NoFault
}

func trafficInfo() (fields []metric.FieldInfo) {
	for _, f := range traffic {
		fields = append(fields, metric.Info(f.name, f.unit, f.source, f.help))
	}
	return fields
}
