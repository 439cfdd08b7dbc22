package nldev

import (
	"maps"
	"math"
	"slices"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// pinning is the pinned memory of a group's processes.
type pinning struct {
	bytes node.Optional[int64]
	// used is the part of its limit that the process nearest to it has pinned.
	used node.Optional[float64]
	// limit is the lowest.
	limit node.Optional[int64]
}

// pinning leaves a value unknown if it is for any process, since it would then be too small.
func (g *group) pinning(tallies []*tally, complete bool) (p pinning) {
	// The contexts are enough to find the processes, as none can register memory without one.
	if !complete && !slices.ContainsFunc(tallies, func(t *tally) bool { return t.kind == nldev.KindCtx }) {
		return p
	}
	allLimits, spread := true, false
	for who := range g.members {
		if who.pid == 0 {
			continue
		}
		if !who.memory.Pinned.Known {
			return pinning{}
		}
		p.bytes.Value, p.bytes.Known = p.bytes.Value+who.memory.Pinned.Value, true
		used, limited := who.memory.Used()
		p.used.Value, p.used.Known = max(p.used.Value, used), p.used.Known || limited
		if limit := int64(min(who.memory.Limit.Value, math.MaxInt64)); limited && (!p.limit.Known || limit < p.limit.Value) {
			p.limit = node.Some(limit)
		}
		allLimits = allLimits && (limited || who.memory.Unlimited)
		spread = spread || who.spread
	}
	if !allLimits {
		p.used = node.Optional[float64]{}
	}
	if spread {
		p.bytes = node.Optional[int64]{}
	}
	return p
}

// markSpread finds the processes that hold another device too. The kernel counts pinned memory by
// process, so how much of theirs is this device's cannot be told. A dump of contexts calls no
// driver, and so cannot hang on another device.
func (d *dumper) markSpread(owners *ownerIndex) {
	if len(owners.byPID) == 0 {
		return
	}
	here := slices.Collect(maps.Values(owners.byPID))
	devices, err := d.client.Devices()
	doubt := err != nil
	for _, other := range devices {
		if other.Index == d.dev.Index {
			continue
		}
		_, err := d.client.Objects(d.ctx, other, nldev.KindCtx, func(o *nldev.Object) {
			if who := owners.ofThread(o.ThreadID); who != nil {
				who.spread = true
			} else {
				doubt = true
			}
		})
		doubt = doubt || err != nil
	}
	for _, who := range here {
		who.spread = who.spread || doubt
	}
}

func (p pinning) fields() (fields []metric.Field) {
	if p.bytes.Known {
		fields = append(fields, ownerPinned.Of(p.bytes.Value))
	}
	if p.used.Known {
		fields = append(fields, ownerMemlockUsed.Of(p.used.Value))
	}
	return fields
}
