package schema

import "github.com/rdmastat/rdmastat/pkg/metric"

const (
	portQuery   = "nldev `PORT_GET`, else sysfs"
	driverTable = "[per driver](drivers.md)"
	summary     = "nldev `RES_GET`"
	dump        = "nldev dump"
	ethtool     = "ethtool statistics"
	flowFile    = "debugfs `flows/*`"
	qpSummary   = "sysfs `qpn/*/summary`"
	itself      = "rdmastat"
)

// Measurements is the whole schema.
var Measurements = []Measurement{
	{"rdma_device", metric.Gauge, "One point per device, with every device-level vendor tag, whatever the selection.", nil, []Field{
		{"up", "0 or 1", itself, "Whether the device answered in time."},
		{"ports", "ports", "sysfs `ports/`", "Ports that the device has."},
		{"pcie_width", "lanes", "sysfs `current_link_width`", "Width of the PCIe link; for a VF or SF, that of its physical function."},
		{"pcie_width_max", "lanes", "sysfs `max_link_width`", "Widest PCIe link that the card supports."},
		{"pcie_speed_gts", "float, GT/s", "sysfs `current_link_speed`", "Speed of a PCIe lane."},
		{"pcie_speed_max_gts", "float, GT/s", "sysfs `max_link_speed`", "Highest speed of a PCIe lane that the card supports."},
	}},
	{"rdma_port", metric.Gauge, "One point per port.", []string{"link_layer", "netdev", "port_guid"}, []Field{
		{"state", "text", portQuery, "Logical state, as sysfs spells it."},
		{"state_code", "code", portQuery, "Logical state: 1 DOWN, 2 INIT, 3 ARMED, 4 ACTIVE."},
		{"phys_state", "text", portQuery, "Physical state, as sysfs spells it."},
		{"phys_state_code", "code", portQuery, "Physical state: 2 Polling, 3 Disabled, 5 LinkUp, 6 LinkErrorRecovery."},
		{"rate_bits_per_second", "bit/s", "sysfs `rate`", "Link rate; on Ethernet the kernel rounds it to an InfiniBand step."},
		{"lid", "number", portQuery, "Local identifier, on InfiniBand only."},
		{"sm_lid", "number", portQuery, "Local identifier of the subnet manager, on InfiniBand only."},
		{"saturated_counters", "counters", "sysfs `counters/`", "Standard counters that are stuck at their maximum."},
	}},
	{"rdma_counters", metric.Counter, "One point per port, with the files of sysfs `counters/` under the kernel's names, unscaled. " +
		"Where old OFED has a 64-bit twin in `counters_ext/`, the value is the twin's.", nil, nil},
	{"rdma_hw_counters", metric.Counter, "One point per port, and one without `port` for a device's own, with the hardware counters " +
		"under the driver's names, from nldev `STAT_GET`, else sysfs `hw_counters/`.", nil, nil},
	{"rdma_hw_gauges", metric.Gauge, "Like `rdma_hw_counters`, for the values that rise and fall.", nil, nil},
	{"rdma_traffic", metric.Counter, "One point per port, and one without `port` for what is counted only for the whole device, " +
		"with the same names and units on every vendor. A field whose source is saturated is left out.", nil, Traffic},
	{"rdma_rates", metric.Gauge, "With `rates = true`, as `rdma_traffic`, with a float `<name>_per_second` for each of its fields.", nil, []Field{
		{"rx_utilization", "float, 0 to 1", itself, "Share of the link rate used for receiving."},
		{"tx_utilization", "float, 0 to 1", itself, "Share of the link rate used for sending."},
	}},
	{"rdma_pause", metric.Counter, "One point per port, physical netdev and priority (0 to 7, or `global`).", []string{"netdev", "priority"}, []Field{
		{"rx_frames", "frames", ethtool, "Pause frames received: the peer stopped this NIC."},
		{"tx_frames", "frames", ethtool, "Pause frames sent: this NIC stopped the peer."},
		{"rx_duration_us", "µs", ethtool, "Time for which the peer stopped this NIC."},
		{"tx_duration_us", "µs", ethtool, "Time for which this NIC stopped the peer."},
	}},
	{"rdma_ethtool", metric.Counter, "One point per port and physical netdev, with the chosen ethtool counters under their own names.", []string{"netdev"}, nil},
	{"rdma_resources", metric.Gauge, "One point per device. A kind that a later kernel adds appears under the kernel's name.", nil, []Field{
		{"pd", "objects", summary, "Protection domains."},
		{"cq", "objects", summary, "Completion queues."},
		{"qp", "objects", summary, "Queue pairs, driver-type ones included."},
		{"cm_id", "objects", summary, "Connection manager ids."},
		{"mr", "objects", summary, "Memory regions."},
		{"ctx", "objects", summary, "User contexts."},
		{"srq", "objects", summary, "Shared receive queues."},
	}},
	{"rdma_owner", metric.Gauge, "One point per device and distinct [owner tags](owners.md), once per dump.", []string{"owner_type"}, []Field{
		{"pd", "objects", dump, "Protection domains of the owner."},
		{"cq", "objects", dump, "Completion queues of the owner."},
		{"qp", "objects", dump, "Queue pairs of the owner."},
		{"cm_id", "objects", dump, "Connection manager ids of the owner."},
		{"mr", "objects", dump, "Memory regions of the owner."},
		{"ctx", "objects", dump, "User contexts of the owner."},
		{"srq", "objects", dump, "Shared receive queues of the owner."},
		{"mr_bytes", "bytes", dump, "Size of the owner's memory regions."},
		{"processes", "processes", "`/proc`", "Processes that the point sums."},
		{"qp_reset", "objects", dump, "Queue pairs in RESET."},
		{"qp_init", "objects", dump, "Queue pairs in INIT."},
		{"qp_rtr", "objects", dump, "Queue pairs that are ready to receive."},
		{"qp_rts", "objects", dump, "Queue pairs that are ready to send."},
		{"qp_sqd", "objects", dump, "Queue pairs whose send queue is drained."},
		{"qp_sqe", "objects", dump, "Queue pairs with a send queue error."},
		{"qp_err", "objects", dump, "Queue pairs in ERR."},
	}},
	{"rdma_qp", metric.Gauge, "One point per queue pair, with [`details`](owners.md#details).", []string{"lqpn", "owner_type"}, []Field{
		ownerPID,
		{"type", "text", dump, "Transport: RC, UC, UD, GSI, DRIVER and so on."},
		{"subtype", "text", dump, "The vendor's name for a driver-type queue pair."},
		{"state", "text", dump, "State of the queue pair."},
		{"state_code", "code", dump, "State: 0 RESET, 1 INIT, 2 RTR, 3 RTS, 4 SQD, 5 SQE, 6 ERR."},
		{"rqpn", "number", dump, "The peer's queue pair; RC and UC only, not on iWARP."},
		{"rq_psn", "number", dump, "Receive packet sequence number; RC and UC only, not on iWARP."},
		{"sq_psn", "number", dump, "Send packet sequence number; not on iWARP."},
		{"path_mig_state", "text", dump, "Path migration state; connected types only, not on iWARP."},
		pdn,
	}},
	{"rdma_cq", metric.Gauge, "One point per completion queue, with `details`.", []string{"cqn", "owner_type"}, []Field{
		ownerPID,
		{"cqe", "entries", dump, "Size of the queue."},
		users,
		{"poll_ctx", "text", dump, "Where the kernel polls one of its own queues; Linux before 5.8 numbers these differently."},
		{"adaptive_moderation", "0 or 1", dump, "Whether interrupt moderation is dynamic."},
		ctxn,
	}},
	{"rdma_mr", metric.Gauge, "One point per memory region, with `details`.", []string{"mrn", "owner_type"}, []Field{
		ownerPID,
		{"bytes", "bytes", dump, "Size of the region."},
		pdn,
	}},
	{"rdma_pd", metric.Gauge, "One point per protection domain, with `details`.", []string{"pdn", "owner_type"}, []Field{ownerPID, users, ctxn}},
	{"rdma_cm_id", metric.Gauge, "One point per connection manager id, with `details`.", []string{"cm_idn", "owner_type"}, []Field{
		ownerPID,
		{"state", "text", dump, "State of the connection."},
		{"state_code", "code", dump, "State: 0 IDLE, 5 CONNECT, 6 DISCONNECT, 7 ADDR_BOUND, 8 LISTEN, and others."},
		{"port_space", "text", dump, "TCP, UDP, IB or IPOIB."},
		{"qp_type", "text", dump, "Transport of the queue pair."},
		{"lqpn", "number", dump, "The local queue pair."},
		{"src_addr", "text", dump, "Local IP address and port."},
		{"dst_addr", "text", dump, "Remote IP address and port."},
	}},
	{"rdma_ctx", metric.Gauge, "One point per user context, with `details`.", []string{"ctxn", "owner_type"}, []Field{ownerPID}},
	{"rdma_srq", metric.Gauge, "One point per shared receive queue, with `details`.", []string{"srqn", "owner_type"}, []Field{
		ownerPID,
		{"type", "text", dump, "BASIC, XRC or TM."},
		{"qps", "objects", dump, "Queue pairs that use the queue."},
		pdn,
		{"cqn", "number", dump, "The completion queue; XRC and TM only."},
	}},
	{"rdma_qp_counters", metric.Counter, "One point per [counter set that an operator has bound](owners.md#bound-counters), once per dump, " +
		"under the driver's names, with owner tags where it has one owner.", []string{"counter_id"}, nil},
	{"rdma_usnic", metric.Gauge, "One point per host with the `usnic_verbs` module.", []string{"driver_version"}, []Field{
		{"flows", "flows", flowFile, "Flows on all VICs."},
		{"build_date", "text", "debugfs `build-info`", "Date of the driver."},
	}},
	{"rdma_usnic_device", metric.Gauge, "One point per usNIC device.", nil, []Field{
		{"qps", "objects", "sysfs `qpn/`", "Queue pair groups."},
		{"max_vf", "functions", "sysfs `max_vf`", "Virtual functions that are bound now."},
		{"qp_per_vf", "objects", "sysfs `qp_per_vf`", "Queue pairs that one virtual function can have."},
		{"cq_per_vf", "objects", "sysfs `cq_per_vf`", "Completion queues that one virtual function can have."},
	}},
	{"rdma_usnic_flow", metric.Gauge, "One point per flow, with `device` where the join is certain. Upstream kernels count no bytes for a flow; " +
		"a further `Key: number` on its line becomes a snake_case field.", []string{"flow_id", "transport"}, []Field{
		{"qp_group", "number", flowFile, "The flow's queue pair group."},
		{"local_port", "number", flowFile, "Local UDP or custom port."},
		{"local_address", "text", flowFile, "Local IPv4 address of a UDP flow."},
		{"pid", "number", qpSummary, "Thread that made the group, in the host's first pid namespace."},
		{"vf", "number", qpSummary, "The group's virtual function."},
		{"state", "text", qpSummary, "State of the group."},
	}},
	{"rdma_collector", metric.Gauge, "One point per backend.", []string{"backend"}, []Field{
		{"status", "text", itself, "ok, absent (the host lacks it), denied, or failed (on any device, by error or timeout)."},
		{"up", "0 or 1", itself, "Whether the backend's status is ok."},
		{"duration_ns", "ns", itself, "Time that the backend took in this poll, summed over devices, without owner dumps."},
		{"unreadable", "values", itself, "Files and requests that gave no value in this poll, backed-off ones included."},
		{"timeouts", "readings", itself, "Readings that the backend did not finish in time in this poll."},
		{"netns_mode", "text", "nldev `SYS_GET`", "shared or exclusive; nldev only."},
	}},
	{"rdma_output", metric.Counter, "One point per [shipping output](shipping.md), standalone only.", []string{"output"}, []Field{
		{"written", "points", itself, "Points that the server took."},
		{"dropped", "points", itself, "Points lost because the buffer was full."},
		{"rejected", "points", itself, "Points that the server refused for good."},
		{"retries", "requests", itself, "Requests that failed and are to be repeated."},
	}},
	{"rdma_buffer", metric.Gauge, "One point per shipping output, standalone only.", []string{"output"}, []Field{
		{"points", "points", itself, "Points that wait to be sent."},
		{"bytes", "bytes", itself, "Size of what waits to be sent."},
	}},
}

var (
	ownerPID = Field{"owner_pid", "number", "`/proc`", "The owning process, or 0 if there is none."}
	pdn      = Field{"pdn", "number", dump, "The protection domain of a user object."}
	ctxn     = Field{"ctxn", "number", dump, "The context of a user object."}
	users    = Field{"users", "objects", dump, "Objects that use this one."}
)

// Traffic holds the fields of rdma_traffic.
var Traffic = []Field{
	{"rx_bytes", "bytes", driverTable, "Bytes received."},
	{"tx_bytes", "bytes", driverTable, "Bytes sent."},
	{"rx_packets", "packets", driverTable, "Packets received."},
	{"tx_packets", "packets", driverTable, "Packets sent."},
	{"link_downs", "events", driverTable, "Times that the link went down."},
	{"symbol_errors", "errors", driverTable, "Minor errors on the link's lanes."},
	{"rx_errors", "packets", driverTable, "Packets received with an error."},
	{"tx_discards", "packets", driverTable, "Outbound packets dropped because the port was down or congested."},
	{"tx_wait", "ticks", driverTable, "Ticks in which the port had data to send and could not."},
	{"cnp_sent", "packets", driverTable, "Congestion notifications sent."},
	{"cnp_received", "packets", driverTable, "Congestion notifications received or handled."},
	{"ecn_marked", "packets", driverTable, "Packets received with a congestion mark."},
	{"timeouts", "events", driverTable, "Times that an acknowledgement did not come in time."},
	{"retransmits", "packets", driverTable, "Packets sent again."},
	{"out_of_sequence", "events", driverTable, "Requests received out of sequence."},
	{"sequence_naks", "packets", driverTable, "Sequence error NAKs received."},
	{"out_of_buffer", "events", driverTable, "Requests that found no receive buffer."},
	{"rnr_naks", "packets", driverTable, "Receiver-not-ready NAKs received."},
	{"icrc_errors", "packets", driverTable, "Packets received with a bad invariant CRC."},
	{"carrier_downs", "events", "sysfs `carrier_down_count`", "Times that the port's netdev lost its carrier."},
	{"state_changes", "events", itself, "Changes of the port's state seen between polls since rdmastat found the device."},
}
