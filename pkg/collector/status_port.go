package collector

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// PortState is a port's logical state as sysfs spells it, and empty if it was not read.
type PortState string

// PhysState is the same for its physical state.
type PhysState string

// The states that call for a treatment of their own.
const (
	StateDown        PortState = "DOWN"
	StateInit        PortState = "INIT"
	StateActive      PortState = "ACTIVE"
	StateActiveDefer PortState = "ACTIVE_DEFER"

	PhysPolling  PhysState = "Polling"
	PhysDisabled PhysState = "Disabled"
)

// PortStatus is one port in one poll, or with [NoPort] a device's own counters.
type PortStatus struct {
	Port
	Device    *DeviceStatus
	State     PortState
	PhysState PhysState
	// Rate is in bits per second, and 0 if it is not known.
	Rate float64
	// BondStatus is nil unless the port's link is a bond.
	BondStatus *BondStatus
	Counters   []Counter
	// Gauges are those that have a meaning, of the points that backends gave for the port in this poll.
	Gauges []Value
	// Shares say whose its traffic was, where the device has Users.
	Shares []Share
}

// CounterID tells one of a port's counters from the others, poll after poll.
type CounterID struct {
	Measurement, Name string
	// Netdev tells a bond's members apart, and Series the points of one netdev.
	Netdev, Series string
}

// Compare orders counters for a person to read.
func (id CounterID) Compare(other CounterID) int {
	return cmp.Or(cmp.Compare(id.Measurement, other.Measurement), cmp.Compare(id.Netdev, other.Netdev),
		cmp.Compare(id.Series, other.Series), text.CompareNames(id.Name, other.Name))
}

// Counter is one counter in one poll. A driver's gauge is one that never has a Rise.
type Counter struct {
	CounterID
	// Label puts Series in words, such as "priority 3 pause".
	Label string
	// Backend is the one that read it, or its source.
	Backend string
	Meaning metric.Meaning
	Value   int64
	// Derived marks a field of rdma_traffic, which the collector works out from raw counters.
	Derived bool
	// Saturated says that it, or its source, is stuck at the maximum. A derived one is then in no
	// point, and its Rise is the least by which it rose.
	Saturated bool
	// Old says that it is at the slow pace, and that this poll has not read it or one of its sources.
	// It is as it was last read, without a Rise.
	Old bool

	// Rise is since the counter was last read. It is not known at first, or across a reset.
	Rise Optional[int64]
	// PerSecond is not known either when it is unclear how much time the rise took.
	PerSecond Optional[float64]
}

func (c Counter) String() string {
	if c.Label == "" {
		return c.Name
	}
	return c.Label + " " + c.Name
}

// Name is "mlx5_0/1" as the rdma tool writes it, and the bare device for its own counters.
func (p *PortStatus) Name() string {
	if p.Number == NoPort {
		return p.Device.Name
	}
	return p.Device.Name + "/" + strconv.Itoa(p.Number)
}

// Active reports whether the port can carry traffic.
func (p *PortStatus) Active() bool { return p.State == StateActive || p.State == StateActiveDefer }

// Counts reports whether the port has any counter of a meaning.
func (p *PortStatus) Counts(meaning metric.Meaning) bool {
	return slices.ContainsFunc(p.Counters, func(c Counter) bool { return c.Meaning == meaning })
}

// Hides reports whether a counter of a meaning is saturated, and so could be hiding a rise.
func (p *PortStatus) Hides(meaning metric.Meaning) bool {
	return slices.ContainsFunc(p.Counters, func(c Counter) bool { return c.Meaning == meaning && c.Saturated })
}

// Saturated names the raw counters that are stuck at their maximum.
func (p *PortStatus) Saturated() (names []string) {
	for _, c := range p.Counters {
		if c.Saturated && !c.Derived {
			names = append(names, c.Name)
		}
	}
	return names
}

// SaturatedByWaiting reports whether all that is saturated counts congestion, which is no fault.
func (p *PortStatus) SaturatedByWaiting() bool {
	return !slices.ContainsFunc(p.Saturated(), func(name string) bool { return !vendors.CountsWaiting(name) })
}

// PerSecond sums the known rates of the counters of a meaning.
func (p *PortStatus) PerSecond(meaning metric.Meaning) (sum Optional[float64]) {
	for i := range p.Counters {
		if c := &p.Counters[i]; c.Meaning == meaning && c.PerSecond.Known {
			sum = known(sum.Value + c.PerSecond.Value)
		}
	}
	return sum
}

// Utilization is the share of the link rate that [metric.BytesIn] or [metric.BytesOut] takes.
// It is not known where [Device.SharesLink].
func (p *PortStatus) Utilization(direction metric.Meaning) Optional[float64] {
	return utilization(p.PerSecond(direction), p.Device.capacity(p.Rate))
}

// Unused tells a port that nobody uses from one that has lost its link. Most Ethernet drivers
// show both as DOWN and Disabled, so only the port's past can tell.
func (p *PortStatus) Unused() bool {
	switch {
	case p.PhysState != PhysDisabled:
		return false
	case vendors.Lookup(p.Device.Driver).PollsWithoutCarrier:
		return true
	case p.LinkLayer == InfiniBand: // it polls too, but a cable pulled at this end gives Disabled
		return !p.HasCarried() || !p.WentDown()
	}
	return !p.HasCarried() && !p.WentDown()
}

// PollsWithoutLink reports whether the port shows a lost link as Polling, so that Disabled means switched off.
func (p *PortStatus) PollsWithoutLink() bool {
	return p.LinkLayer == InfiniBand || vendors.Lookup(p.Device.Driver).PollsWithoutCarrier
}

// HasCarried reports whether the port has counted any RDMA traffic.
func (p *PortStatus) HasCarried() bool {
	traffic := []metric.Meaning{metric.BytesIn, metric.BytesOut, metric.PacketsIn, metric.PacketsOut}
	return slices.ContainsFunc(p.Counters, func(c Counter) bool {
		return c.Value > 0 && slices.Contains(traffic, c.Meaning)
	})
}

// WentDown reports whether the port has counted the loss of a link.
func (p *PortStatus) WentDown() bool {
	return slices.ContainsFunc(p.Counters, func(c Counter) bool {
		return c.Meaning == metric.LinkDowns && c.Value > 0 || c.Meaning == metric.CarrierDowns && c.Value > 1
	})
}
