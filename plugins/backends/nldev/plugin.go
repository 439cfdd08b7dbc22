package nldev

import (
	_ "embed"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

//go:embed sample.conf
var sample string

func init() {
	collector.RegisterPlugin(collector.Plugin{
		Name:         "nldev",
		New:          newBackend,
		Summary:      "Hardware counters, port state, resources, their owners and firmware faults, from netlink",
		Default:      true,
		Order:        10, // first, since one request gives what takes sysfs a read for each value
		Measurements: append(measurements, firmwareMeasurement),
		Sample:       sample,
		Examines:     "queue pairs",
	})
}

const (
	summary = "nldev `RES_GET`"
	dump    = "nldev dump"
)

var (
	ownerPID = metric.Info("owner_pid", "number", "`/proc`", "The owning process, or 0 if there is none.")
	pdn      = metric.Info("pdn", "number", dump, "The protection domain of a user object.")
	ctxn     = metric.Info("ctxn", "number", dump, "The context of a user object.")
	users    = metric.Info("users", "objects", dump, "Objects that use this one.")
)

var measurements = []metric.Measurement{
	{
		Name:  "rdma_resources",
		Kind:  metric.Gauge,
		About: "One point per device. A kind that a later kernel adds appears under the kernel's name.",
		Fields: []metric.FieldInfo{
			metric.Info("pd", "objects", summary, "Protection domains."),
			metric.Info("cq", "objects", summary, "Completion queues."),
			metric.Info("qp", "objects", summary, "Queue pairs, driver-type ones included."),
			metric.Info("cm_id", "objects", summary, "Connection manager ids."),
			metric.Info("mr", "objects", summary, "Memory regions."),
			metric.Info("ctx", "objects", summary, "User contexts."),
			metric.Info("srq", "objects", summary, "Shared receive queues."),
		},
		Meanings: map[string]metric.Meaning{
			"qp": metric.QueuePairs, "cq": metric.CompletionQueues, "mr": metric.MemoryRegions,
		},
	},
	{
		Name:  "rdma_owner",
		Kind:  metric.Gauge,
		About: "One point per device and distinct [owner tags](owners.md), once per dump.",
		Tags:  []string{"owner_type"},
		Fields: []metric.FieldInfo{
			metric.Info("pd", "objects", dump, "Protection domains of the owner."),
			metric.Info("cq", "objects", dump, "Completion queues of the owner."),
			metric.Info("qp", "objects", dump, "Queue pairs of the owner."),
			metric.Info("cm_id", "objects", dump, "Connection manager ids of the owner."),
			metric.Info("mr", "objects", dump, "Memory regions of the owner."),
			metric.Info("ctx", "objects", dump, "User contexts of the owner."),
			metric.Info("srq", "objects", dump, "Shared receive queues of the owner."),
			metric.Info("mr_bytes", "bytes", dump, "Size of the owner's memory regions."),
			metric.Info("processes", "processes", "`/proc`", "Processes that the point sums."),
			metric.Info("pinned_bytes", "bytes", "`/proc`",
				"Memory that the owner's processes have pinned; absent if one of them holds another device too."),
			metric.Info("memlock_used", "float, 0 to 1", "`/proc`",
				"Part of its locked-memory limit that the process nearest to it has pinned."),
			metric.Info("qp_reset", "objects", dump, "Queue pairs in RESET."),
			metric.Info("qp_init", "objects", dump, "Queue pairs in INIT."),
			metric.Info("qp_rtr", "objects", dump, "Queue pairs that are ready to receive."),
			metric.Info("qp_rts", "objects", dump, "Queue pairs that are ready to send."),
			metric.Info("qp_sqd", "objects", dump, "Queue pairs whose send queue is drained."),
			metric.Info("qp_sqe", "objects", dump, "Queue pairs with a send queue error."),
			metric.Info("qp_err", "objects", dump, "Queue pairs in ERR."),
		},
	},
	{
		Name:  "rdma_qp",
		Kind:  metric.Gauge,
		About: "One point per queue pair, with [`details`](owners.md#details).",
		Tags:  []string{"lqpn", "owner_type"},
		Fields: []metric.FieldInfo{
			ownerPID,
			metric.Info("type", "text", dump, "Transport: RC, UC, UD, GSI, DRIVER and so on."),
			metric.Info("subtype", "text", dump, "The vendor's name for a driver-type queue pair."),
			metric.Info("state", "text", dump, "State of the queue pair."),
			metric.Info("state_code", "code", dump, "State: 0 RESET, 1 INIT, 2 RTR, 3 RTS, 4 SQD, 5 SQE, 6 ERR."),
			metric.Info("rqpn", "number", dump, "The peer's queue pair; RC and UC only, not on iWARP."),
			metric.Info("rq_psn", "number", dump, "Receive packet sequence number; RC and UC only, not on iWARP."),
			metric.Info("sq_psn", "number", dump, "Send packet sequence number; not on iWARP."),
			metric.Info("path_mig_state", "text", dump, "Path migration state; connected types only, not on iWARP."),
			pdn,
		},
	},
	{
		Name:  "rdma_cq",
		Kind:  metric.Gauge,
		About: "One point per completion queue, with `details`.",
		Tags:  []string{"cqn", "owner_type"},
		Fields: []metric.FieldInfo{
			ownerPID,
			metric.Info("cqe", "entries", dump, "Size of the queue."),
			users,
			metric.Info("poll_ctx", "text", dump,
				"Where the kernel polls one of its own queues; Linux before 5.8 numbers these differently."),
			metric.Info("adaptive_moderation", "0 or 1", dump, "Whether interrupt moderation is dynamic."),
			ctxn,
		},
	},
	{
		Name:  "rdma_mr",
		Kind:  metric.Gauge,
		About: "One point per memory region, with `details`.",
		Tags:  []string{"mrn", "owner_type"},
		Fields: []metric.FieldInfo{
			ownerPID,
			metric.Info("bytes", "bytes", dump, "Size of the region."),
			pdn,
		},
	},
	{
		Name:   "rdma_pd",
		Kind:   metric.Gauge,
		About:  "One point per protection domain, with `details`.",
		Tags:   []string{"pdn", "owner_type"},
		Fields: []metric.FieldInfo{ownerPID, users, ctxn},
	},
	{
		Name:  "rdma_cm_id",
		Kind:  metric.Gauge,
		About: "One point per connection manager id, with `details`.",
		Tags:  []string{"cm_idn", "owner_type"},
		Fields: []metric.FieldInfo{
			ownerPID,
			metric.Info("state", "text", dump, "State of the connection."),
			metric.Info("state_code", "code", dump,
				"State: 0 IDLE, 5 CONNECT, 6 DISCONNECT, 7 ADDR_BOUND, 8 LISTEN, and others."),
			metric.Info("port_space", "text", dump, "TCP, UDP, IB or IPOIB."),
			metric.Info("qp_type", "text", dump, "Transport of the queue pair."),
			metric.Info("lqpn", "number", dump, "The local queue pair."),
			metric.Info("src_addr", "text", dump, "Local IP address and port."),
			metric.Info("dst_addr", "text", dump, "Remote IP address and port."),
		},
	},
	{
		Name:   "rdma_ctx",
		Kind:   metric.Gauge,
		About:  "One point per user context, with `details`.",
		Tags:   []string{"ctxn", "owner_type"},
		Fields: []metric.FieldInfo{ownerPID},
	},
	{
		Name:  "rdma_srq",
		Kind:  metric.Gauge,
		About: "One point per shared receive queue, with `details`.",
		Tags:  []string{"srqn", "owner_type"},
		Fields: []metric.FieldInfo{
			ownerPID,
			metric.Info("type", "text", dump, "BASIC, XRC or TM."),
			metric.Info("qps", "objects", dump, "Queue pairs that use the queue."),
			pdn,
			metric.Info("cqn", "number", dump, "The completion queue; XRC and TM only."),
		},
	},
	{
		Name: "rdma_qp_counters",
		Kind: metric.Counter,
		About: "One point per [counter set that an operator has bound](owners.md#bound-counters), once per dump, " +
			"under the driver's names, with owner tags where it has one owner.",
		Tags: []string{"counter_id"},
	},
	{
		Name: schema.Collector,
		Fields: []metric.FieldInfo{
			metric.Info("netns_mode", "text", "nldev `SYS_GET`", "shared or exclusive; nldev only."),
		},
	},
}
