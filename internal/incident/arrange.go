package incident

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

const (
	// maxLag is the most that a node's clock is taken to be off, where only its traffic says so.
	maxLag = 5 * time.Minute
	// hang is how long a job must hold its devices without traffic to count as hung.
	hang = 5 * time.Minute
)

// arrange finds out which nodes and ports are peers.
func (q *inquiry) arrange() {
	q.Zone = cmp.Or(q.Zone, time.UTC)
	q.Nodes, q.Missing = slices.Clone(q.Nodes), slices.Clone(q.Missing)
	q.keepJob()
	slices.SortStableFunc(q.Nodes, func(a, b *Node) int { return text.CompareNames(a.Name, b.Name) })
	for i := range q.Missing {
		m := &q.Missing[i]
		m.Host, m.Reason = text.Printable(m.Host), text.Printable(m.Reason)
	}
	slices.SortStableFunc(q.Missing, func(a, b Missing) int { return text.CompareNames(a.Host, b.Host) })

	q.teams, q.began = map[string][]*Node{}, map[string]time.Time{}
	for _, n := range q.Nodes {
		q.teams[n.team], q.anyWork = append(q.teams[n.team], n), q.anyWork || len(n.work) > 0
	}
	q.findWindow()
	for _, team := range slices.Sorted(maps.Keys(q.teams)) {
		nodes := q.teams[team]
		if align(nodes); len(nodes) >= len(q.teams[q.largest]) {
			q.largest = team
		}
		var starts []int64
		for _, n := range nodes {
			if len(n.work) > 0 {
				starts = append(starts, n.common(n.work[0].From).UnixMilli())
			}
		}
		q.began[team] = time.UnixMilli(median(starts))
		q.died[team] = q.Job.failed() || 2*count(nodes, (*Node).hung) > len(nodes)
	}
	q.findRails()
}

// keepJob drops the nodes, owners and traffic of other jobs, and makes one team of the rest.
func (q *inquiry) keepJob() {
	id := q.Job.ID
	ranOurs := func(n *Node) bool { return slices.ContainsFunc(n.holds, func(h hold) bool { return h.job == id }) }
	ranAny := func(n *Node) bool { return slices.ContainsFunc(n.holds, func(h hold) bool { return h.job != "" }) }
	switch {
	case id == "":
		return
	case q.Job.State != "":
	case slices.ContainsFunc(q.Nodes, ranOurs):
		q.Nodes = slices.DeleteFunc(q.Nodes, func(n *Node) bool {
			return !ranOurs(n) && n.seesOwners() && !n.isBlindAt(n.window.From)
		})
	case slices.ContainsFunc(q.Nodes, ranAny):
		q.doubts = append(q.doubts, fmt.Sprintf("these nodes had other jobs, and no job %s", text.Printable(id)))
		q.Nodes = nil
	}
	for _, n := range q.Nodes {
		n.team = teamOf(node.Holder{Job: id})
		if n.untagged = !ranAny(n); !n.untagged {
			n.holds = slices.DeleteFunc(n.holds, func(h hold) bool { return h.job != id })
			n.keepHeldTraffic()
		}
		for i := range n.holds { // its cgroups may name no job
			n.holds[i].team = n.team
		}
	}
}

// keepHeldTraffic forgets what came before the first hold and after the last.
func (n *Node) keepHeldTraffic() {
	var held view.Span
	for _, h := range n.holds {
		held.From, held.To = earliest(held.From, h.From.Add(-n.slack())), latest(held.To, cmp.Or(h.To, n.window.To))
	}
	if !n.seesOwners() {
		return
	}
	n.work = n.work.within(held)
	for _, p := range n.ports {
		p.Busy = spans(p.Busy).within(held)
		p.main = p.main && len(p.Busy) > 0
	}
}

// findWindow gives a node whose file is of another time a gap for what it lacks.
func (q *inquiry) findWindow() {
	var starts, ends []int64
	for _, n := range q.Nodes {
		starts, ends = append(starts, n.window.From.UnixMilli()), append(ends, n.window.To.UnixMilli())
	}
	if len(q.Nodes) > 0 {
		q.window = view.Span{From: time.UnixMilli(median(starts)).UTC(), To: time.UnixMilli(median(ends)).UTC()}
	}
	for _, n := range q.Nodes {
		for _, lacks := range []view.Span{
			{From: q.window.From, To: earliest(n.window.From, q.window.To)},
			{From: latest(n.window.To, q.window.From), To: q.window.To},
		} {
			if lacks.To.Sub(lacks.From) > min(maxLag, max(q.window.To.Sub(q.window.From)/2, 2*n.slack())) {
				n.events = append(n.events, node.Event{
					Kind: node.EventGap, From: lacks.From, To: lacks.To, Name: "no_history",
					Message: "its answer is about another time than those of the others",
				})
			}
		}
	}
}

// lastStop is the last time at which the traffic of the largest team stopped, or none.
func (q *inquiry) lastStop() time.Time {
	stops, half := q.stopsOf(q.largest), (len(q.teams[q.largest])+1)/2
	if half == 0 || len(stops) < half {
		return time.Time{}
	}
	return stops[len(stops)-half]
}

// align guesses at unknown clocks: the traffic of a job stops on all of its nodes at once.
func align(team []*Node) {
	var ends []int64
	for _, n := range team {
		if stops := n.stops(); len(stops) > 0 {
			ends = append(ends, stops[len(stops)-1].UnixMilli())
		}
	}
	end := time.UnixMilli(median(ends))
	lagOf := func(n *Node) time.Duration { return cmp.Or(nearest(n.stops(), end), end.Add(time.Hour)).Sub(end) }
	agrees := func(n *Node) bool { return lagOf(n).Abs() <= n.slack() }
	if len(ends) < 2 || 2*count(team, agrees) <= len(team) && len(team) > 2 {
		return
	}
	for _, n := range team {
		if lag := lagOf(n); !n.skew.Known && !agrees(n) && lag.Abs() <= maxLag {
			n.lag = lag
		}
	}
}

// common returns one of the node's times on the clock that most have.
func (n *Node) common(t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return t.Add(-n.lag)
}

func (n *Node) hung() bool {
	stops := n.stops()
	if len(stops) == 0 || !stops[len(stops)-1].Equal(n.work[len(n.work)-1].To) {
		return false
	}
	later := stops[len(stops)-1].Add(hang)
	return later.Before(n.window.To) && n.teamAt(later) != "" && n.teamAt(later) == n.teamAt(later.Add(-hang))
}

// findRails goes by the place on the bus where nodes agree on that, since names shift when a card is missing.
func (q *inquiry) findRails() {
	slot := func(p *port) string {
		if p.Where == nil || p.Where.PCIAddress == "" || p.Port.Port == nil {
			return ""
		}
		return fmt.Sprint(p.Where.PCIAddress, "/", *p.Port.Port)
	}
	slots := map[string]int{}
	for p := range q.ports {
		slots[slot(p)]++
	}
	q.rails = map[string][]*port{}
	for p := range q.ports {
		if p.rail = slot(p); p.rail == "" || slots[p.rail] < 2 {
			p.rail = p.Name()
		}
		q.rails[p.rail] = append(q.rails[p.rail], p)
	}
	q.railUse = map[teamRail]railUse{}
	for p := range q.ports {
		key := teamRail{p.node.team, p.rail}
		use := q.railUse[key]
		if len(p.node.work) > 0 && p.counts {
			use.ports++
		}
		if p.main && !p.idle.lasted() {
			use.working++
		}
		if p.paused.lasted() {
			use.pausing++
		}
		q.railUse[key] = use
	}
}

type teamRail struct{ team, rail string }

// railUse counts a rail's ports on the nodes of a team that worked.
type railUse struct{ ports, working, pausing int }

func (q *inquiry) useOf(p *port) railUse { return q.railUse[teamRail{p.node.team, p.rail}] }

// matters reports whether the job used a port, or may have been meant to.
func (q *inquiry) matters(p *port) bool {
	return p == nil || p.main || !p.counts || len(p.node.work) == 0 || q.useOf(p).working > 0
}

// isSpare reports whether a node is known to have had no part in the work of the others.
func (q *inquiry) isSpare(n *Node) bool {
	return q.anyWork && len(n.work) == 0 && n.team == "" && n.seesOwners()
}

func (q *inquiry) ports(yield func(*port) bool) {
	for _, n := range q.Nodes {
		for _, p := range n.ports {
			if !yield(p) {
				return
			}
		}
	}
}

func count[T any](all []T, test func(T) bool) (n int) {
	for _, one := range all {
		if test(one) {
			n++
		}
	}
	return n
}
