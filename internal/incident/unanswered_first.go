package incident

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/node"
)

// This file finds the failures that came first.

func (q *inquiry) incidents() (all []*incident) {
	byTeam := map[string][]*failure{}
	for _, n := range q.Nodes {
		for _, f := range q.failuresOf(n) {
			// A node's kernel has peers too, such as a file server.
			team := n.teamAt(f.began().From.Add(n.lag))
			if team != "" || !n.seesOwners() || len(n.holds) == 0 && !q.isSpare(n) {
				byTeam[cmp.Or(team, n.team)] = append(byTeam[cmp.Or(team, n.team)], f)
			}
		}
	}
	for _, team := range slices.Sorted(maps.Keys(byTeam)) {
		failures := byTeam[team]
		slices.SortStableFunc(failures, func(a, b *failure) int { return a.began().To.Compare(b.began().To) })
		for i, f := range failures {
			if i == 0 || f.began().From.Sub(failures[i-1].began().To) > together {
				all = append(all, &incident{team: team})
			}
			all[len(all)-1].failures = append(all[len(all)-1].failures, f)
		}
	}
	for _, in := range all {
		in.findFirst()
	}
	return slices.DeleteFunc(all, (*incident).isSlight)
}

// failuresOf leaves out those that the node's work outlived.
func (q *inquiry) failuresOf(n *Node) (all []*failure) {
	last := map[*port]*failure{}
	for _, e := range n.events {
		if e.Kind != node.EventErrors || !isUnanswered(e) && e.Class != node.ClassFailed {
			continue
		}
		p, when := n.portOf(e.Device, e.Port), view.Span{From: n.common(start(e)), To: n.common(e.To)}
		if p == nil || !q.matters(p) {
			continue
		}
		t := n.work.timingOf(start(e), e.To, n.slack())
		stalled := t != before && e.Unanswered >= manyUnanswered
		if t == outlived || spans(p.Busy).timingOf(start(e), e.To, 0) == outlived ||
			!stalled && (n.resumed(e.To) || n.goesOn(e.To.Add(n.poll/2))) {
			s := sign{place: p.place(), answer: Link, when: bounds(e), action: testPath}
			s.text = fmt.Sprintf("%s %s; the traffic went on", e.Message, q.at(bounds(e)))
			if e.Unanswered >= manyUnanswered {
				s.rank, s.weight = survived, -1/float64(e.Unanswered)
			}
			if s.rank == survived || isExhausted(e) {
				q.add(s)
			}
			continue
		}
		f := last[p]
		if f == nil || when.From.Sub(f.began().To) > together {
			f = &failure{port: p}
			last[p], all = f, append(all, f)
		}
		switch {
		case isUnanswered(e):
			f.retried, f.resent, f.counter = cmp.Or(f.retried, when), f.resent+e.Unanswered, cmp.Or(f.counter, e.Name)
		// Other errors count as completion errors too, but come without retries.
		case isExhausted(e) && (f.failed == 0 || f.gaveUp == when), f.failed == 0 && p.retriedBefore(e):
			f.gaveUp, f.failed, f.counter = when, max(e.Count, 1), e.Name
		case f.began().To.IsZero():
			delete(last, p)
		}
	}
	return slices.DeleteFunc(all, func(f *failure) bool { return f.failed == 0 && f.resent < leastUnanswered })
}

func (q *inquiry) findExhausted() {
	type key struct {
		rail   string
		minute int64
	}
	known := map[key]bool{}
	for _, n := range q.Nodes {
		for _, e := range n.events {
			if e.Kind != node.EventErrors || !isExhausted(e) {
				continue
			}
			p, when := n.portOf(e.Device, e.Port), view.Span{From: n.common(start(e)), To: n.common(e.To)}
			if p != nil && p.main && !known[key{p.rail, when.To.Unix() / 60}] {
				known[key{p.rail, when.To.Unix() / 60}] = true
				q.exhausted = append(q.exhausted, sign{place: p.place(), when: when})
			}
		}
	}
}

// isUnanswered leaves out what only a packet that has come can cause.
func isUnanswered(e node.Event) bool {
	return e.Unanswered > 0 && !isLike(e.Name, "out_of_sequence", "sequence_naks")
}

func isExhausted(e node.Event) bool {
	return isLike(e.Name, "retries_exceeded", "unresponsive_remote_events")
}

func (p *port) retriedBefore(failed node.Event) bool {
	return slices.ContainsFunc(p.node.events, func(e node.Event) bool {
		return isUnanswered(e) && !e.To.After(failed.To) &&
			failed.To.Sub(e.To) < giveUp && p.node.portOf(e.Device, e.Port) == p
	})
}

func (in *incident) findFirst() {
	in.gaveUp = slices.ContainsFunc(in.failures, func(f *failure) bool { return f.failed > 0 })
	when := func(f *failure) view.Span {
		if in.gaveUp {
			return f.gaveUp
		}
		return f.retried
	}
	for _, f := range in.failures {
		in.began.To = earliest(in.began.To, when(f).To)
	}
	for _, f := range in.failures {
		if from := when(f).From; !from.IsZero() && from.Before(in.began.To.Add(tolerance)) {
			in.first, in.began.From = append(in.first, f), earliest(in.began.From, from)
		}
	}
	slices.SortStableFunc(in.first, func(a, b *failure) int { return cmp.Compare(in.weight(b), in.weight(a)) })
}

func (in *incident) weight(f *failure) float64 {
	if in.gaveUp {
		return float64(f.failed)
	}
	return float64(f.resent)
}

// isSlight reports whether one port had a few retries, of which none ran out before its job ended.
func (in *incident) isSlight() bool {
	f := in.failures[0]
	return !in.gaveUp && len(in.failures) == 1 && f.resent < manyUnanswered &&
		f.port.node.seesOwners() && f.port.node.teamAt(f.port.node.window.To) != in.team
}

// nodes are those that failed first.
func (in *incident) nodes() map[*Node]bool {
	nodes := map[*Node]bool{}
	for _, f := range in.first {
		nodes[f.port.node] = true
	}
	return nodes
}

// isOfOneRail reports whether only one of several rails failed, which a whole node that goes down seldom causes.
func (in *incident) isOfOneRail() bool {
	isMain := func(p *port) bool { return p.main }
	return len(in.first) > 0 && count(in.first[0].port.node.ports, isMain) > 2 &&
		!slices.ContainsFunc(in.first, func(f *failure) bool { return f.port.rail != in.first[0].port.rail })
}

// firstLines picks those of the nodes that failed first, since most logs have no times.
func (in *incident) firstLines(lines []line) (first []line) {
	failed, ports := map[*Node]bool{}, map[*port]bool{}
	for _, f := range in.first {
		failed[f.port.node], ports[f.port] = true, true
	}
	for _, l := range lines {
		near := l.at.IsZero() || l.at.After(in.began.From.Add(-together)) && l.at.Before(in.began.To.Add(together))
		own := failed[l.own.node] && (l.own.port == nil || ports[l.own.port])
		if near && (own || l.own.node == nil && failed[l.peer.node]) {
			first = append(first, l)
		}
	}
	return earliestLines(first)
}

// earliestLines drops those that are known to have come a retry's time after the first.
func earliestLines(lines []line) []line {
	const apart = 20 * time.Second
	at := func(l line) time.Time {
		if l.own.node == nil || l.Time.IsZero() {
			return time.Time{}
		}
		return l.own.node.common(l.Time).Add(-l.own.node.skew.Value)
	}
	var first time.Time
	for _, l := range lines {
		first = earliest(first, at(l))
	}
	return slices.DeleteFunc(lines, func(l line) bool { return !at(l).IsZero() && at(l).Sub(first) > apart })
}

// incidentOfLog is for cards that count no retries.
func (q *inquiry) incidentOfLog(lines []line) *incident {
	in := &incident{lines: earliestLines(slices.Clone(lines)), gaveUp: true}
	for _, l := range in.lines {
		in.team, in.began.To = cmp.Or(in.team, l.own.team()), earliest(in.began.To, l.at)
	}
	in.began.To = cmp.Or(in.began.To, q.lastStop())
	in.began.From = in.began.To
	return in
}

func (q *inquiry) describe(f *failure) string {
	own := func(s view.Span) view.Span {
		return view.Span{From: s.From.Add(f.port.node.lag), To: s.To.Add(f.port.node.lag)}
	}
	if f.failed > 0 {
		return fmt.Sprintf("%s +%d %s", f.counter, f.failed, q.at(own(f.gaveUp)))
	}
	return fmt.Sprintf("%s +%d from %s on, while next to nothing came in", f.counter, f.resent, q.clock(own(f.retried).To))
}
