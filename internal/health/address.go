package health

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file judges whether a RoCE port has a GID that a job can use.

// gids is what a slow reading has found of an active port's GIDs.
type gids struct {
	*port
	table string
	index node.Optional[int64]
}

func (j *judge) addresses() {
	var all []gids
	alike := true
	for i := range j.ports {
		p := &j.ports[i]
		for d := range p.details() {
			table, found := d.Find(metric.GIDTable)
			index, hasIndex := d.Find(metric.GIDIndex)
			switch {
			case !found || !p.Active():
			case table.Text() != node.GIDsWithAddress && d.Time.Sub(p.past.Down) < memory.BringUp:
				j.keep(p.place) // an address comes some time after the link
			default:
				all = append(all, gids{p, table.Text(), node.Optional[int64]{Value: index.Int(), Known: hasIndex}})
				last := all[len(all)-1]
				alike = alike && last.table == node.GIDsWithAddress && last.index == all[0].index
			}
		}
	}
	if alike {
		return
	}
	kin := map[kinship][]gids{}
	for _, g := range all {
		kin[g.kinship()] = append(kin[g.kinship()], g)
	}
	for _, g := range all {
		j.address(g, kin[g.kinship()])
	}
}

func (j *judge) address(g gids, kin []gids) {
	addressed := slices.DeleteFunc(slices.Clone(kin), func(k gids) bool { return k.table != node.GIDsWithAddress })
	switch {
	case g.table == node.ForeignGIDs:
	case g.table == node.GIDsWithAddress:
		if usual, wins := mostCommon(addressed, func(k gids) int64 { return k.index.Value }); wins && usual.index != g.index {
			j.found(OK, g.place, "has its address at GID index %d, where %s has %d, so no one index serves both",
				g.index.Value, usual.Name(), usual.index.Value)
		}
	case g.table == node.NoGIDs:
		j.foundUnlessSettling(Critical, g.place, "is active and has no GID, so no job can use it").
			do("set the netdev down and up, or reload the driver")
	case !g.past.Addressed.IsZero():
		status := Warning
		if g.wasUsed() {
			status = Critical
		}
		j.foundUnlessSettling(status, g.place, "has no IP address on %s, and had one until %s",
			g.Netdev, clock(g.past.Addressed)).
			do(j.rule.action+"; if it needs none, run rdmastat check -forget").happened(g.past.Addressed, time.Time{})
	case 2*len(addressed) >= len(kin):
		j.foundUnlessSettling(Warning, g.place, "has no IP address on %s, where %s has one", g.Netdev, addressed[0].Name())
	}
}

// mostCommon returns the first of those with the most common key, and whether no other key is as common.
func mostCommon[T any, K comparable](all []T, key func(T) K) (usual T, wins bool) {
	votes := map[K]int{}
	for _, v := range all {
		votes[key(v)]++
	}
	usual = slices.MaxFunc(all, func(a, b T) int { return votes[key(a)] - votes[key(b)] })
	ties := func(v T) bool { return key(v) != key(usual) && votes[key(v)] == votes[key(usual)] }
	return usual, !slices.ContainsFunc(all, ties)
}
