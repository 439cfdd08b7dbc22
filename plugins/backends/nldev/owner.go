package nldev

import (
	"cmp"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/internal/host/process"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// connectionManager makes the queue pairs of NVMe-oF, NFS and other modules, and the kernel gives them its name.
const connectionManager = "rdma_cm"

// owner is one process, one kernel module, or the unknown.
type owner struct {
	pid  uint32 // 0 unless a process
	comm string
	tags []metric.Tag
	// names has what the tags say.
	names node.Owner
	// key is the same for owners whose points would have the same tags.
	key    string
	memory process.Memory
	// spread says that the process holds another device too, or may.
	spread bool
	// Only the polls' owners are sure to have these, since they take the cgroup.
	tenant  string
	service bool
	holder  node.Holder
}

// ownerIndex finds the owners of one survey's objects. It ends with the survey, so a reused pid
// cannot inherit anything.
type ownerIndex struct {
	processes *process.Table
	tagKeys   []string

	unknown         *owner
	modules         map[string]*owner
	byThread, byPID map[uint32]*owner
	byPD, byContext map[uint32]*owner
	// byCMQP has the modules whose CM ids name a queue pair, and nil for one that several name.
	byCMQP map[uint32]*owner

	// Objects come in runs of one thread.
	lastThread uint32
	lastOwner  *owner
}

func newOwnerIndex(processes *process.Table, tagKeys []string) *ownerIndex {
	x := &ownerIndex{
		processes: processes, tagKeys: tagKeys, modules: map[string]*owner{},
		byThread: map[uint32]*owner{}, byPID: map[uint32]*owner{}, byPD: map[uint32]*owner{}, byContext: map[uint32]*owner{},
		byCMQP: map[uint32]*owner{},
	}
	x.unknown = x.newOwner(node.UnknownOwner, process.Process{})
	return x
}

// of returns an object's owner. If the thread that made it is gone, that is the owner of its PD
// or context.
func (x *ownerIndex) of(o *nldev.Object) *owner {
	who := x.creator(o)
	if who == nil && o.PDN.Valid {
		who = x.byPD[o.PDN.Value]
	}
	if who == nil && o.CtxN.Valid {
		who = x.byContext[o.CtxN.Value]
	}
	switch {
	case who == nil:
		return x.unknown
	case o.Kind == nldev.KindPD && o.ID.Valid:
		x.byPD[o.ID.Value] = who
	case o.Kind == nldev.KindCtx && o.ID.Valid:
		x.byContext[o.ID.Value] = who
	case o.Kind == nldev.KindCMID && o.KernelName != "" && o.LQPN.Valid:
		x.claimCMQP(o.LQPN.Value, who)
	case o.Kind == nldev.KindQP && o.KernelName == connectionManager:
		return cmp.Or(x.byCMQP[o.ID.Value], who)
	}
	return who
}

// claimCMQP allows for a CM id that still names a destroyed queue pair, whose number is in use again.
func (x *ownerIndex) claimCMQP(lqpn uint32, module *owner) {
	if other, claimed := x.byCMQP[lqpn]; claimed && other != module {
		module = nil
	}
	x.byCMQP[lqpn] = module
}

func (x *ownerIndex) creator(o *nldev.Object) *owner {
	if o.KernelName != "" {
		if x.modules[o.KernelName] == nil {
			x.modules[o.KernelName] = x.newOwner(node.KernelOwner, process.Process{Comm: o.KernelName})
		}
		return x.modules[o.KernelName]
	}
	if o.ThreadID != x.lastThread {
		x.lastThread, x.lastOwner = o.ThreadID, x.ofThread(o.ThreadID)
	}
	return x.lastOwner
}

func (x *ownerIndex) ofThread(tid uint32) *owner {
	who, known := x.byThread[tid]
	if known || tid == 0 {
		return who
	}
	if p, ok := x.processes.ByThread(tid); ok {
		if x.byPID[p.PID] == nil {
			x.byPID[p.PID] = x.newOwner(node.ProcessOwner, p)
		}
		who = x.byPID[p.PID]
	}
	x.byThread[tid] = who
	return who
}

func (x *ownerIndex) newOwner(kind node.OwnerKind, p process.Process) *owner {
	who := &owner{pid: p.PID, comm: p.Comm, tags: []metric.Tag{{Key: ownerTypeTag, Value: string(kind)}}}
	values := []string{string(kind)}
	for _, key := range x.tagKeys {
		value := metric.Clean(p.Tag(key))
		who.tags, values = append(who.tags, metric.Tag{Key: key, Value: value}), append(values, value)
	}
	who.key, who.memory = strings.Join(values, "\x00"), p.Memory
	who.tenant, who.service = p.Tenant(), p.Service
	who.holder = node.Holder{
		Job: p.Job, Pod: p.PodName, PodNamespace: p.PodNamespace, User: p.Username, Command: p.Comm, PID: int(p.PID),
	}
	who.names = namesIn(who.tags, p.PID)
	return who
}

func namesIn(tags []metric.Tag, pid uint32) node.Owner {
	tag := metric.Point{Tags: tags}.Tag
	names := node.Owner{
		Kind: node.OwnerKind(tag(ownerTypeTag)), Name: tag("comm"), User: tag("username"),
		Job: tag("job_id"), Pod: tag("pod_name"), PodNamespace: tag("pod_namespace"),
	}
	if tag("pid") != "" {
		names.PID = int(pid)
	}
	return names
}
