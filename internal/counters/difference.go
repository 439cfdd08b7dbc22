package counters

import "github.com/rdmastat/rdmastat/internal/node"

// difference makes a counter that never falls out of a total and the parts to be taken from it.
// They wrap at 32 bits, each in its own time, and may be read a moment apart.
type difference struct {
	started bool
	total   int64 // as last read
	// carried is what was counted before the total was last reset.
	carried, highest int64
	// zeroed says that the total has read as 0 since. If that was a reset, it was no wrap.
	zeroed bool
}

// subtract has no answer while the parts have always exceeded the total.
func (d *difference) subtract(total int64, parts []int, raw []node.Counter, reset bool) (value int64, ok bool) {
	rest := uint32(total)
	for _, part := range parts {
		rest -= uint32(raw[part].Value)
	}
	// With its sign, so that parts which ran ahead of the total do not pass for billions.
	now := int64(int32(rest))
	if !d.started && now < 0 {
		return 0, false
	}
	switch {
	case d.zeroed && reset:
		d.carried = d.highest
	case total < d.total:
		d.carried = max(d.carried, d.highest-max(now, 0))
	}
	d.zeroed = false
	d.started, d.total, d.highest = true, total, max(d.highest, d.carried+now)
	return d.highest, true
}
