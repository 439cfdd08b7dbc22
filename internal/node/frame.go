package node

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Frame is a Snapshot with what follows from it and from the polls before it.
type Frame struct {
	Poll
	// Devices are in the order in which people count, with mlx5_9 before mlx5_10.
	Devices []*Device
	// Verdict is nil where health is off.
	Verdict *Verdict
}

// AllProblems returns those of the host and then those of each device.
func (f *Frame) AllProblems() []Problem {
	all := slices.Clip(f.Problems)
	for _, d := range f.Devices {
		all = append(all, d.Problems...)
	}
	return all
}

// Failed reports whether a device timed out or a backend failed.
func (f *Frame) Failed() bool {
	return slices.ContainsFunc(f.AllProblems(), func(p Problem) bool { return p.Cause >= TimedOut })
}

// Device is one device in one poll.
type Device struct {
	Facts
	// Where may be nil, and never changes.
	Where *Where
	Ports []*Port
	// Whole holds the raw counters of the whole device, what derives from them, and any other of its
	// counters that has a meaning. It may be nil.
	Whole *Port
	// Counters are the rest of those that are about no port.
	Counters []Counter

	// The kernel's counts of the device's objects.
	QueuePairs, CompletionQueues, MemoryRegions Optional[int64]
	// Flows are the connections of programs, on a device that counts those and no traffic.
	Flows Optional[int64]
	// Details are the latest of the slow readings, on the device and its ports.
	Details []Detail
	// Accounts are the totals of rdma_usage, if that is on.
	Accounts []Account
}

// Counted returns the ports, and Whole if there is one.
func (d *Device) Counted() []*Port {
	if d.Whole == nil {
		return d.Ports
	}
	return append(slices.Clip(d.Ports), d.Whole)
}

// Links is like Counted, without the ports that are no links of their own.
func (d *Device) Links() []*Port {
	return slices.DeleteFunc(slices.Clone(d.Counted()), func(p *Port) bool { return p.Role != Link })
}

// LacksUplink reports whether the device is in switchdev mode, and none of its ports is known to be an uplink.
func (d *Device) LacksUplink() bool {
	isLink := func(p PortIdentity) bool { return p.Role == Link }
	return d.Layout == Switchdev && !slices.ContainsFunc(d.Identity.Ports, isLink)
}

// WaitsForLock reports whether the device is late only in what needs the kernel's RTNL lock, which
// any program can hold. Its counters, which need none, have come.
func (d *Device) WaitsForLock() bool {
	isEthernet := func(p PortIdentity) bool { return p.LinkLayer == Ethernet }
	return !d.Answered && d.Ended > 0 && slices.ContainsFunc(d.Identity.Ports, isEthernet)
}

// IsHeld reports whether a program has queue pairs on a device whose one port they must use.
func (d *Device) IsHeld() bool {
	return d.PortCount == 1 && (d.Flows.Value > 0 || slices.ContainsFunc(d.Owners, func(o Owner) bool {
		return o.Kind != KernelOwner && o.QueuePairs.Value > 0
	}))
}

// BusRate is what the slowest PCIe link in sight between the card and the CPU carries, in Gb/s, or 0.
func (d *Device) BusRate() float64 {
	if slowest, known := d.PCIePath.Slowest(); known {
		return slowest.Bandwidth()
	}
	if len(d.PCIePath) > 0 {
		return d.PCIePath[0].Bandwidth()
	}
	return 0
}

// Shown returns the device's records that become points, with those from the background.
func (d *Device) Shown() []Record {
	all := slices.Clone(d.Records)
	for _, b := range d.Background {
		all = append(all, b.Records...)
	}
	return slices.DeleteFunc(all, func(r Record) bool { return r.Baseline || len(r.Fields) == 0 })
}

// Gave reports whether the device has a point of one of the backends' measurements.
func (d *Device) Gave(measurement string) bool {
	return slices.ContainsFunc(d.Shown(), func(r Record) bool { return r.Name == measurement })
}

// Detail is one record of a slow reading, with its meanings and deltas.
type Detail struct {
	Backend, Measurement string
	Port                 int // or NoPort
	// Netdev tells a bond's members apart, and Label the points of one netdev, as in "lane 2".
	Netdev, Label string
	// Time is that of the poll that began the reading, and Fresh says that it ended in this poll.
	Time   time.Time
	Fresh  bool
	Values []Value
	// Baseline is that of the [Record].
	Baseline bool
}

// Value is a field with its meaning. A counter's Change is since the last reading that had it.
type Value struct {
	metric.Field `json:"Field"`
	Meaning      metric.Meaning
	Change
}

// Find returns the first value of a meaning, and whether there is one.
func (d Detail) Find(meaning metric.Meaning) (Value, bool) {
	i := slices.IndexFunc(d.Values, func(v Value) bool { return v.Meaning == meaning })
	if i < 0 {
		return Value{}, false
	}
	return d.Values[i], true
}
