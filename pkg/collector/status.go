package collector

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Status is a poll as types, for those who judge a host or show it to a person. It never changes
// once made. Its text is as the host gave it, so clean it for where it is shown.
type Status struct {
	// Host is the value of the host tag.
	Host string
	Time time.Time
	// Uptime is the same moment on a clock that never steps. Only the time between two polls of one
	// collector means anything.
	Uptime time.Duration
	Boot   Boot
	// Backends are all that are registered, in the order in which they run.
	Backends []BackendStatus
	// Devices are in the order in which people count, with mlx5_9 before mlx5_10.
	Devices []*DeviceStatus
	// Excluded names the devices that the filters kept out.
	Excluded []string
	// Unbound are the RDMA cards that have no driver at all, by address, as of the last slow_interval.
	Unbound []UnboundCard
	// Yields and Problems are those about no one device.
	Yields   []Yield
	Problems []Problem
}

// Optional is a value that may not be known.
type Optional[T any] struct {
	Value T
	Known bool
}

func known[T any](value T) Optional[T] { return Optional[T]{value, true} }

// Yield says how many values of a measurement a backend gave.
type Yield struct {
	// Backend is empty for the points that the collector puts together.
	Backend     string
	Measurement string
	Values      int
}

// BackendState is how a backend fared in a poll.
type BackendState string

// The states. All but BackendOff are values of the status field of rdma_collector.
const (
	BackendOff    BackendState = "off"
	BackendOK     BackendState = "ok"
	BackendAbsent BackendState = "absent"
	BackendDenied BackendState = "denied"
	BackendFailed BackendState = "failed"
)

// BackendStatus is one backend in one poll.
type BackendStatus struct {
	Plugin
	State BackendState
	// Facts are the fields that it adds to rdma_collector.
	Facts []metric.Field
}

// Reads reports whether any backend that is on has a field of the given meaning.
func (s *Status) Reads(meaning metric.Meaning) bool {
	for _, b := range s.Backends {
		for _, m := range b.Measurements {
			for _, own := range m.Meanings {
				if own == meaning && b.State != BackendOff {
					return true
				}
			}
		}
	}
	return false
}

// DeviceStatus is one device in one poll. One that has never answered has only its Name.
type DeviceStatus struct {
	*Device
	// Registration tells the device from others that have had its name since the host booted, and
	// whose counters were not these.
	Registration uint64
	// Answered is false for a device that was not read in time.
	Answered bool
	// Failing says that it answered every call with an error.
	Failing bool
	// LikelyManagement says that it looks like a management function, which only root can tell for sure.
	LikelyManagement bool
	// Uverbs says whether the device has its entry in /sys/class/infiniband_verbs, without which no
	// program can open it. It is unknown where that class is absent or hidden, and for an SMI device.
	Uverbs Optional[bool]
	// PCIe is the card's own link, with which PCIePath begins.
	PCIe     PCIeLink
	PCIePath PCIePath

	Ports []*PortStatus
	// Whole holds the raw counters of the whole device, what derives from them, and any other of its
	// counters that has a meaning. It may be nil.
	Whole *PortStatus
	// Counters are the rest of those that are about no port.
	Counters []Counter

	// The kernel's counts of the device's objects.
	QueuePairs, CompletionQueues, MemoryRegions Optional[int64]
	// Flows are the connections of programs, on a device that counts those and no traffic.
	Flows Optional[int64]
	// Owners are those of the latest survey.
	Owners []Owner
	// Users held the user contexts in this poll, and have only their names. They are listed with
	// [Options.Unabridged] or for rdma_usage. Unless UsersComplete is set there may be more of them:
	// a context came or went meanwhile, or its holder is an [UnknownOwner].
	Users                     []Owner
	UsersKnown, UsersComplete bool
	// Services are the Users that are system services, and Parties those that traffic can be attributed to.
	Services, Parties []Owner
	// SystemTraffic says that since the last poll a kernel module or a service has moved data, or may have.
	SystemTraffic bool
	// Details are the latest of the slow readings, on the device and its ports.
	Details []Detail

	Yields   []Yield
	Problems []Problem

	// hasStandard says that it gave a standard counter, which a brief Status need not show.
	hasStandard bool
}

// Counted returns the ports, and Whole if there is one.
func (d *DeviceStatus) Counted() []*PortStatus {
	if d.Whole == nil {
		return d.Ports
	}
	return append(slices.Clip(d.Ports), d.Whole)
}

// Links is like Counted, without the ports that are no links of their own.
func (d *DeviceStatus) Links() []*PortStatus {
	return slices.DeleteFunc(slices.Clone(d.Counted()), func(p *PortStatus) bool { return p.Role != Link })
}

// LacksUplink reports whether the device is in switchdev mode, and none of its ports is known to be an uplink.
func (d *DeviceStatus) LacksUplink() bool {
	return d.Layout == Switchdev && !slices.ContainsFunc(d.Device.Ports, func(p Port) bool { return p.Role == Link })
}

// OwnerKind says what an [Owner] is. It is the owner_type tag.
type OwnerKind string

// The kinds of owner.
const (
	ProcessOwner  OwnerKind = "process"
	KernelOwner   OwnerKind = "kernel"   // a module
	UnknownOwner  OwnerKind = "unknown"  // processes that have ended or are hidden
	OverflowOwner OwnerKind = "overflow" // the sum of those past the limit
)

// Owner is what a process or a kernel module holds on one device. Unless [Options.Unabridged] is set,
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
