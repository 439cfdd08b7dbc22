package nldev

import (
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const (
	ownerTypeTag = "owner_type"
	counterIDTag = "counter_id"
)

// The sources of fields.
const (
	fromDump = "nldev dump"
	fromProc = "`/proc`"
)

// resourcesMeasurement needs no handles, since its fields come under the kernel's names.
var resourcesMeasurement = func() *metric.Measurement {
	m := &metric.Measurement{
		Name:  "rdma_resources",
		Kind:  metric.Gauge,
		About: "One point per device. A kind that a later kernel adds appears under the kernel's name.",
	}
	declare := func(kind nldev.Kind, help string, traits ...metric.Trait) {
		m.Int(string(kind), "objects", "nldev `RES_GET`", help, traits...)
	}
	declare(nldev.KindPD, "Protection domains.")
	declare(nldev.KindCQ, "Completion queues.", metric.CompletionQueues)
	declare(nldev.KindQP, "Queue pairs, driver-type ones included.", metric.QueuePairs)
	declare(nldev.KindCMID, "Connection manager ids.")
	declare(nldev.KindMR, "Memory regions.", metric.MemoryRegions)
	declare(nldev.KindCtx, "User contexts.")
	declare(nldev.KindSRQ, "Shared receive queues.")
	return m
}()

var (
	ownerMeasurement = &metric.Measurement{
		Name:  "rdma_owner",
		Kind:  metric.Gauge,
		About: "One point per device and distinct [owner tags](owners.md), once per dump.",
		Tags:  []string{ownerTypeTag},
	}
	ownerObjects   = declareOwnerObjects()
	ownerMRBytes   = ownerMeasurement.Int("mr_bytes", "bytes", fromDump, "Size of the owner's memory regions.")
	ownerProcesses = ownerMeasurement.Int("processes", "processes", fromProc, "Processes that the point sums.")
	ownerPinned    = ownerMeasurement.Int("pinned_bytes", "bytes", fromProc,
		"Memory that the owner's processes have pinned; absent if one of them uses another device too.")
	ownerMemlockUsed = ownerMeasurement.Float("memlock_used", "0 to 1", fromProc,
		"Part of its locked-memory limit that the process nearest to it has pinned.")
	ownerQPStates = declareOwnerQPStates()
)

func declareOwnerObjects() map[nldev.Kind]metric.IntField {
	fields := map[nldev.Kind]metric.IntField{}
	declare := func(kind nldev.Kind, objects string) {
		fields[kind] = ownerMeasurement.Int(string(kind), "objects", fromDump, objects+" of the owner.")
	}
	declare(nldev.KindPD, "Protection domains")
	declare(nldev.KindCQ, "Completion queues")
	declare(nldev.KindQP, "Queue pairs")
	declare(nldev.KindCMID, "Connection manager ids")
	declare(nldev.KindMR, "Memory regions")
	declare(nldev.KindCtx, "User contexts")
	declare(nldev.KindSRQ, "Shared receive queues")
	return fields
}

// declareOwnerQPStates returns qp_reset to qp_err, by [nldev.QPState].
func declareOwnerQPStates() (fields [nldev.QPStateErr + 1]metric.IntField) {
	for state, which := range [len(fields)]string{
		"in RESET", "in INIT", "that are ready to receive", "that are ready to send",
		"whose send queue is drained", "with a send queue error", "in ERR",
	} {
		name := "qp_" + strings.ToLower(nldev.QPState(state).String())
		fields[state] = ownerMeasurement.Int(name, "objects", fromDump, "Queue pairs "+which+".")
	}
	return fields
}

// objectMeasurement has a point for each object of one kind.
type objectMeasurement struct {
	*metric.Measurement
	idTag    string
	ownerPID metric.IntField
}

func newObjectMeasurement(kind nldev.Kind, idTag, about string) objectMeasurement {
	m := &metric.Measurement{
		Name: "rdma_" + string(kind), Kind: metric.Gauge, About: about, Tags: []string{idTag, ownerTypeTag},
	}
	return objectMeasurement{
		m, idTag, m.Int("owner_pid", "number", fromProc, "The owning process, or 0 if there is none."),
	}
}

func (m objectMeasurement) declarePDN() metric.IntField {
	return m.Int("pdn", "number", fromDump, "The protection domain of a user object.")
}

func (m objectMeasurement) declareCtxN() metric.IntField {
	return m.Int("ctxn", "number", fromDump, "The context of a user object.")
}

func (m objectMeasurement) declareUsers() metric.IntField {
	return m.Int("users", "objects", fromDump, "Objects that use this one.")
}

var (
	qpPoint = newObjectMeasurement(nldev.KindQP, "lqpn",
		"One point per queue pair, with [`details`](owners.md#details).")
	qpType      = qpPoint.Text("type", fromDump, "Transport: RC, UC, UD, GSI, DRIVER and so on.")
	qpSubtype   = qpPoint.Text("subtype", fromDump, "The vendor's name for a driver-type queue pair.")
	qpState     = qpPoint.Text("state", fromDump, "State of the queue pair.")
	qpStateCode = qpPoint.Int("state_code", "code", fromDump,
		"State: 0 RESET, 1 INIT, 2 RTR, 3 RTS, 4 SQD, 5 SQE, 6 ERR.")
	qpRQPN  = qpPoint.Int("rqpn", "number", fromDump, "The peer's queue pair; RC and UC only, not on iWARP.")
	qpRQPSN = qpPoint.Int("rq_psn", "number", fromDump,
		"Receive packet sequence number; RC and UC only, not on iWARP.")
	qpSQPSN        = qpPoint.Int("sq_psn", "number", fromDump, "Send packet sequence number; not on iWARP.")
	qpPathMigState = qpPoint.Text("path_mig_state", fromDump, "Path migration state; connected types only, not on iWARP.")
	qpPDN          = qpPoint.declarePDN()
)

var (
	cqPoint       = newObjectMeasurement(nldev.KindCQ, "cqn", "One point per completion queue, with `details`.")
	cqEntries     = cqPoint.Int("cqe", "entries", fromDump, "Size of the queue.")
	cqUsers       = cqPoint.declareUsers()
	cqPollContext = cqPoint.Text("poll_ctx", fromDump,
		"Where the kernel polls one of its own queues; Linux before 5.8 numbers these differently.")
	cqModeration = cqPoint.Int("adaptive_moderation", "0 or 1", fromDump, "Whether interrupt moderation is dynamic.")
	cqCtxN       = cqPoint.declareCtxN()
)

var (
	mrPoint = newObjectMeasurement(nldev.KindMR, "mrn", "One point per memory region, with `details`.")
	mrBytes = mrPoint.Int("bytes", "bytes", fromDump, "Size of the region.")
	mrPDN   = mrPoint.declarePDN()
)

var (
	pdPoint = newObjectMeasurement(nldev.KindPD, "pdn", "One point per protection domain, with `details`.")
	pdUsers = pdPoint.declareUsers()
	pdCtxN  = pdPoint.declareCtxN()
)

var (
	cmIDPoint     = newObjectMeasurement(nldev.KindCMID, "cm_idn", "One point per connection manager id, with `details`.")
	cmIDState     = cmIDPoint.Text("state", fromDump, "State of the connection.")
	cmIDStateCode = cmIDPoint.Int("state_code", "code", fromDump,
		"State: 0 IDLE, 5 CONNECT, 6 DISCONNECT, 7 ADDR_BOUND, 8 LISTEN, and others.")
	cmIDPortSpace   = cmIDPoint.Text("port_space", fromDump, "TCP, UDP, IB or IPOIB.")
	cmIDQPType      = cmIDPoint.Text("qp_type", fromDump, "Transport of the queue pair.")
	cmIDLQPN        = cmIDPoint.Int("lqpn", "number", fromDump, "The local queue pair.")
	cmIDSource      = cmIDPoint.Text("src_addr", fromDump, "Local IP address and port.")
	cmIDDestination = cmIDPoint.Text("dst_addr", fromDump, "Remote IP address and port.")
)

var ctxPoint = newObjectMeasurement(nldev.KindCtx, "ctxn", "One point per user context, with `details`.")

var (
	srqPoint = newObjectMeasurement(nldev.KindSRQ, "srqn", "One point per shared receive queue, with `details`.")
	srqType  = srqPoint.Text("type", fromDump, "BASIC, XRC or TM.")
	srqQPs   = srqPoint.Int("qps", "objects", fromDump, "Queue pairs that use the queue.")
	srqPDN   = srqPoint.declarePDN()
	srqCQN   = srqPoint.Int("cqn", "number", fromDump, "The completion queue; XRC and TM only.")
)

var boundMeasurement = &metric.Measurement{
	Name: "rdma_qp_counters",
	Kind: metric.Counter,
	About: "One point per [counter set that an operator has bound](owners.md#bound-counters), once per dump, " +
		"under the driver's names, with owner tags where it has one owner.",
	Tags: []string{counterIDTag},
}

// collectorMeasurement is what this backend adds to rdma_collector.
var collectorMeasurement = &metric.Measurement{Name: schema.Collector}

var netnsMode = collectorMeasurement.Text("netns_mode", "nldev `SYS_GET`", "shared or exclusive; nldev only.")
