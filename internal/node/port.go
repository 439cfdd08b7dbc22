package node

import (
	"slices"
	"strconv"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Port is one port in one poll, or with [NoPort] a device's own counters.
type Port struct {
	PortIdentity
	LinkState
	Device *Identity
	// Where may be nil, and never changes.
	Where *Where
	// Capacity is the most bytes that it can count in a second, in one direction.
	Capacity float64
	// Counters are the raw ones by measurement and name, then those of rdma_traffic, then the backends' own.
	Counters []Counter
	// SaturatedCounters is how many standard counters are stuck at their maximum.
	SaturatedCounters Optional[int64]
	// Gauges are those that have a meaning, of the records that backends gave for the port in this poll.
	Gauges []Value
	// Shares say whose its traffic was, where the device's users are listed.
	Shares []Share
}

// Name is "mlx5_0/1" as the rdma tool writes it, and the bare device for its own counters.
func (p *Port) Name() string {
	if p.Number == NoPort {
		return p.Device.Name
	}
	return p.Device.Name + "/" + strconv.Itoa(p.Number)
}

// Gauge returns the first of the port's Gauges that has a meaning.
func (p *Port) Gauge(meaning metric.Meaning) Optional[float64] {
	for _, v := range p.Gauges {
		if v.Meaning == meaning {
			return Some(v.Float())
		}
	}
	return Optional[float64]{}
}

// Counts reports whether the port has any counter of a meaning.
func (p *Port) Counts(meaning metric.Meaning) bool {
	return slices.ContainsFunc(p.Counters, func(c Counter) bool { return c.Meaning == meaning })
}

// Hides reports whether a counter of a meaning is saturated, and so could be hiding a delta.
func (p *Port) Hides(meaning metric.Meaning) bool {
	return slices.ContainsFunc(p.Counters, func(c Counter) bool { return c.Meaning == meaning && c.Saturated })
}

// Saturated names the raw counters that are stuck at their maximum.
func (p *Port) Saturated() (names []string) {
	for _, c := range p.Counters {
		if c.Saturated && !c.Derived {
			names = append(names, c.Name)
		}
	}
	return names
}

// SaturatedByWaiting reports whether all that is saturated counts congestion, which is no fault.
func (p *Port) SaturatedByWaiting() bool {
	return !slices.ContainsFunc(p.Saturated(), func(name string) bool { return !vendors.CountsWaiting(name) })
}

// PerSecond sums the known rates of the counters of a meaning.
func (p *Port) PerSecond(meaning metric.Meaning) (sum Optional[float64]) {
	for i := range p.Counters {
		if c := &p.Counters[i]; c.Meaning == meaning && c.PerSecond.Known {
			sum = Some(sum.Value + c.PerSecond.Value)
		}
	}
	return sum
}

// Utilization is the share of the link rate that so many bytes per second take. It allows for some
// jitter at line rate. Beyond that the link rate is wrong, as where the netdev is out of sight and
// the kernel caps the port's own.
func (p *Port) Utilization(bytesPerSecond Optional[float64]) Optional[float64] {
	const tolerated = 1.1
	if !bytesPerSecond.Known || p.Rate == 0 || p.Device.SharesLink() {
		return Optional[float64]{}
	}
	share := bytesPerSecond.Value * 8 / p.Rate
	if share > tolerated {
		return Optional[float64]{}
	}
	return Some(min(share, 1))
}

// HasCarried reports whether the port has counted any RDMA traffic.
func (p *Port) HasCarried() bool {
	traffic := []metric.Meaning{metric.BytesIn, metric.BytesOut, metric.PacketsIn, metric.PacketsOut}
	return slices.ContainsFunc(p.Counters, func(c Counter) bool {
		return c.Value > 0 && slices.Contains(traffic, c.Meaning)
	})
}

// WentDown reports whether the port has counted the loss of a link.
func (p *Port) WentDown() bool {
	return slices.ContainsFunc(p.Counters, func(c Counter) bool {
		return c.Meaning == metric.LinkDowns && c.Value > 0 || c.Meaning == metric.CarrierDowns && c.Value > 1
	})
}
