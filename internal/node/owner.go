package node

import (
	"time"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// OwnerKind says what an [Owner] is. It is the owner_type tag.
type OwnerKind string

// The kinds of owner.
const (
	ProcessOwner  OwnerKind = "process"
	KernelOwner   OwnerKind = "kernel"   // a module
	UnknownOwner  OwnerKind = "unknown"  // processes that have ended or are hidden
	OverflowOwner OwnerKind = "overflow" // the sum of those past the limit
)

// Owner is what a process or a kernel module holds on one device. Outside the views,
// it can be the sum of several, and then has only the names that they were summed by.
type Owner struct {
	Kind OwnerKind
	// PID is 0 if it is not known.
	PID int
	// Name is that of the command or the module.
	Name                         string
	User, Job, Pod, PodNamespace string

	QueuePairs, FailedQueuePairs Optional[int64]
	CompletionQueues             Optional[int64]
	MemoryRegions, MemoryBytes   Optional[int64]

	// PinnedBytes is what its processes have pinned, and is unknown if one of them holds another device too.
	// MemlockUsed is the part of its limit that the one nearest to it has used, and is unknown if none has a limit.
	PinnedBytes Optional[int64]
	MemlockUsed Optional[float64]
	// MemlockLimit is the lowest of its processes' limits, in bytes.
	MemlockLimit Optional[int64]
}

// Workload names the owner's job or pod, if it has one.
func (o Owner) Workload() string {
	switch {
	case o.Job != "":
		return "job " + o.Job
	case o.Pod != "" && o.PodNamespace != "":
		return "pod " + o.PodNamespace + "/" + o.Pod
	case o.Pod != "":
		return "pod " + o.Pod
	}
	return ""
}

// Attribution says how traffic was found to be an owner's. It is the attribution tag.
type Attribution string

// The attributions.
const (
	Exact      Attribution = "exact"       // the owner's bound counter sets counted it
	Sole       Attribution = "sole"        // the owner was the only party when the interval began and when it ended
	WithSystem Attribution = "with_system" // like Sole, but the system may have a part in it: an upper bound
	Shared     Attribution = "shared"      // all the rest, which has no owner
)

// Share is a part of what a port counted since it was last read.
type Share struct {
	Attribution Attribution
	// Owner has only names, and none if the part is Shared. In the views, any but an Exact one is
	// a whole job or pod, or else all of one user's processes of one name.
	Owner Owner
	// Counters are fields of rdma_traffic, with this part of their Delta and PerSecond, and no Value.
	Counters []Counter
}

// Account is the sum of one party's shares of a port's traffic.
type Account struct {
	Port        int // or NoPort
	Attribution Attribution
	// Tags are those of the party.
	Tags []metric.Tag
	// Totals are fields of rdma_traffic, and Covers the time over which they were counted.
	Totals []Counter
	Covers time.Duration
	// LastUsed is nil while the account is in use, and else the time of the last poll in which it was.
	LastUsed *time.Time
}
