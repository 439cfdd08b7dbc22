package nldev

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// group is the owners that share one rdma_owner point.
type group struct {
	key     string
	tags    []metric.Tag
	names   node.Owner
	members map[*owner]bool
	objects int64
}

// reportOwners writes rdma_owner. Unless every kind was dumped, a process may have gone unseen,
// so processes is left out.
func reportOwners(r *collector.Report, tallies []*tally, complete bool, maxPoints int) {
	groups := groupOwners(tallies)
	if len(groups) > maxPoints {
		r.Notice("max_points", pastMaxPoints(
			"%d owners are more than max_points = %d; the smaller ones are summed as owner_type=overflow",
			len(groups), maxPoints))
		slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(b.objects, a.objects) })
		overflow := &group{
			tags:    []metric.Tag{{Key: ownerTypeTag, Value: string(node.OverflowOwner)}},
			names:   node.Owner{Kind: node.OverflowOwner},
			members: map[*owner]bool{},
		}
		for _, g := range groups[maxPoints:] {
			maps.Copy(overflow.members, g.members)
		}
		groups = groups[:maxPoints]
		slices.SortFunc(groups, byKey)
		groups = append(groups, overflow)
	}
	for _, g := range groups {
		pinned, o := g.pinning(tallies, complete), g.holdings(tallies)
		fields := append(g.fields(tallies, complete), pinned.fields()...)
		r.Add(collector.NoPort, ownerMeasurement.Point(g.tags, fields...))
		o.PinnedBytes, o.MemlockUsed, o.MemlockLimit = pinned.bytes, pinned.used, pinned.limit
		r.Owner(o)
	}
}

func groupOwners(tallies []*tally) []*group {
	groups := map[string]*group{}
	for _, t := range tallies {
		for who, u := range t.usage {
			g := groups[who.key]
			if g == nil {
				g = &group{key: who.key, tags: who.tags, names: who.names, members: map[*owner]bool{}}
				groups[who.key] = g
			}
			g.members[who] = true
			g.objects += u.objects
		}
	}
	return slices.SortedFunc(maps.Values(groups), byKey)
}

func byKey(a, b *group) int { return cmp.Compare(a.key, b.key) }

func (g *group) fields(tallies []*tally, complete bool) (fields []metric.Field) {
	for _, t := range tallies {
		sum := g.sum(t)
		fields = append(fields, ownerObjects[t.kind].Of(sum.objects))
		switch {
		case t.kind == nldev.KindMR && sum.bytes >= 0:
			fields = append(fields, ownerMRBytes.Of(sum.bytes))
		case t.kind == nldev.KindQP:
			for state, n := range sum.states {
				fields = append(fields, ownerQPStates[state].Of(n))
			}
		}
	}
	if !complete {
		return fields
	}
	var processes int64
	for who := range g.members {
		if who.pid != 0 {
			processes++
		}
	}
	return append(fields, ownerProcesses.Of(processes))
}

func (g *group) holdings(tallies []*tally) node.Owner {
	count := func(n int64) node.Optional[int64] { return node.Optional[int64]{Value: n, Known: true} }
	o := g.names
	for _, t := range tallies {
		switch sum := g.sum(t); t.kind {
		case nldev.KindQP:
			o.QueuePairs, o.FailedQueuePairs = count(sum.objects), count(sum.states[nldev.QPStateErr])
		case nldev.KindCQ:
			o.CompletionQueues = count(sum.objects)
		case nldev.KindMR:
			o.MemoryRegions = count(sum.objects)
			if sum.bytes >= 0 {
				o.MemoryBytes = count(sum.bytes)
			}
		}
	}
	return o
}

func (g *group) sum(t *tally) (sum usage) {
	for who := range g.members {
		u := t.usage[who]
		if u == nil {
			continue
		}
		sum.objects += u.objects
		sum.bytes = addBytes(sum.bytes, u.bytes)
		for state, n := range u.states {
			sum.states[state] += n
		}
	}
	return sum
}
