package node

import (
	"cmp"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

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

// CounterInfo is what stays the same about a counter.
type CounterInfo struct {
	CounterID
	// Label puts Series in words, such as "priority 3 pause".
	Label string
	// Backend is the one that read it, or its source.
	Backend string
	Meaning metric.Meaning
	// Fault says what kind of error it counts, if it means [metric.Errors].
	Fault metric.Fault
	// Raw marks one of the kernel's counters, and Derived a field of rdma_traffic, which comes from those.
	Raw, Derived bool
}

func (c *CounterInfo) String() string {
	if c.Label == "" {
		return c.Name
	}
	return c.Label + " " + c.Name
}

// Counter is one counter in one poll. A driver's gauge is one that never has a Delta.
type Counter struct {
	*CounterInfo
	Value int64
	Change
	// Saturated says that it, or its source, is stuck at the maximum. A derived one is then in no
	// point, and its Delta is the least that it counted.
	Saturated bool
	// CachedAt is nil if this poll has read the counter and all its sources, and else the time of the
	// poll that did. The Value and the rate are then those of that poll, and there is no Delta.
	CachedAt *time.Time
}

// Cached reports whether the counter is read only each slow_interval, and was not in this poll.
func (c *Counter) Cached() bool { return c.CachedAt != nil }

// Change is what a counter did since it was last read.
type Change struct {
	// Delta is not known at first, or while the value is in doubt.
	Delta Optional[int64]
	// PerSecond is not known either when it is unclear how much time the delta took.
	PerSecond Optional[float64]
	// Reset says that the counter was cleared or has wrapped, and may have counted more than Delta.
	Reset bool
	// Doubtful says that the value may be a driver's answer to a failed command. A later Delta covers
	// this interval too.
	Doubtful bool
}
