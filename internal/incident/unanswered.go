package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/joblog"
	"github.com/rdmastat/rdmastat/internal/node"
)

// This file follows the retries that went unanswered. A broken path and a killed rank both cause them,
// and each process that gives up causes more. What tells the two apart is who went first: after a
// broken path, every process is still there until one has run out of retries.

const (
	// leastUnanswered is more than a quiet moment of a lossy network has.
	leastUnanswered = 5
	// manyUnanswered tell of a stall, even if the job went on.
	manyUnanswered = 20
	// together is the longest between two failures of one incident.
	together = 5 * time.Minute
	// lookBack is how long before the first failure a process may have gone, as PyTorch waits for 10 minutes.
	lookBack = 15 * time.Minute
	// tolerance is for clocks that are said to agree.
	tolerance = 2 * time.Second
	// leastGiveUp is the shortest that NCCL retries, with the timeout of its releases before 2.23.
	leastGiveUp = 8 * time.Second
	// fewPorts may be one port and its peers. More have something in common.
	fewPorts = 5

	testPath = "test the path with ib_write_bw, and read the switch port's counters"
)

// failure is what a port counted when its peer stopped answering. Its times are on the common clock.
type failure struct {
	port *port
	// retried encloses its first resend, and gaveUp its first exhausted retry. Either may be zero.
	retried, gaveUp view.Span
	resent, failed  int64
	counter         string
}

func (f *failure) began() view.Span { return cmp.Or(f.retried, f.gaveUp) }

// departure is a process that left a node.
type departure struct {
	node *Node
	when view.Span
	order
}

// order says how surely it went before the first failure.
type order int

const (
	// The polls allow for it, and then also that it went with the traffic.
	perhaps order = iota
	early
	// alone is either of those on one node only. A launcher ends all nodes at once.
	alone
	surely
)

// incident is the failures of one job at one time.
type incident struct {
	team     string
	failures []*failure
	// first are those that no other can have caused, and began encloses the earliest of them.
	first []*failure
	began view.Span
	// gaveUp says that those ran out of retries.
	gaveUp bool
	lines  []line
}

func (q *inquiry) unanswered() {
	incidents := q.incidents()
	var lines []line
	for _, l := range q.lines {
		if l.Kind == joblog.Watchdog && len(lines) == 0 {
			q.gaveUpFirst = true // it tears down what it gave up on, and the peers then fail
			break
		}
		if l.Kind == joblog.Unanswered {
			lines = append(lines, l)
		}
	}
	told := false
	for _, in := range incidents {
		in.lines = in.firstLines(lines)
		told = told || len(in.lines) > 0
		q.explain(in)
	}
	if !told && len(lines) > 0 && !slices.ContainsFunc(incidents, (*incident).hasGivenUp) {
		q.explain(q.incidentOfLog(lines))
	}
}

func (in *incident) hasGivenUp() bool { return in.gaveUp }

func (q *inquiry) explain(in *incident) {
	q.died[in.team] = true
	for _, f := range in.failures {
		q.victims = append(q.victims, sign{place: f.port.place(), when: f.began(), text: q.describe(f)})
	}
	for _, l := range in.lines {
		if l.own.host != "" {
			q.victims = append(q.victims, sign{place: l.own, text: "its log says: " + l.Text})
		}
	}
	if slices.ContainsFunc(q.signs, func(s sign) bool { return s.rank >= inferred && in.mayFollow(s) }) {
		return
	}
	team := q.membersOf(in)
	centre, mutual := in.centre()
	gone := q.firstToLeave(in, team)
	killed := slices.IndexFunc(gone, func(d departure) bool { return d.node == centre.node && d.order >= early })
	if killed < 0 {
		killed = slices.IndexFunc(gone, func(d departure) bool {
			return d.order == surely || d.order == alone && !mutual && !in.hasHub()
		})
	}
	if killed >= 0 {
		q.left = append(q.left, gone[killed])
	} else if mutual || !q.hasOtherCause(in, team, centre, gone) {
		q.locate(in, centre)
	}
}

// hasOtherCause reports whether it may have been something else than the path, and says what.
func (q *inquiry) hasOtherCause(in *incident, team []*Node, centre place, gone []departure) bool {
	// A pod's address is none of its node's.
	strangers := count(in.lines, func(l line) bool {
		return l.peer.host == "" && (l.GID.IsValid() || l.LID != 0 || l.Address.IsValid() && !isOfPods(in.team))
	})
	foreign := 2*strangers > len(in.lines)
	placed := centre.host != "" || in.hasHub() || q.dyingPort(in) != nil
	unplaced := !placed && len(in.nodes()) <= fewPorts
	blind := slices.ContainsFunc(team, func(n *Node) bool {
		return !n.seesOwners() && (centre.node == nil || n == centre.node)
	})
	unsure := slices.IndexFunc(gone, func(d departure) bool {
		return d.node == centre.node || unplaced || centre.host == "" && d.order >= early && len(in.first) <= fewPorts
	})
	doubt := ""
	switch {
	case q.beginsAmid(in, team):
		doubt = "and their cause may lie before the window; begin it earlier"
	case q.isLate(in) && q.gaveUpFirst:
	case q.isLate(in):
		doubt = "long after the traffic had stopped, which a job that gives up causes too"
	case q.fewSilent() > 0 && (foreign || !placed) && !in.isOfOneRail():
		q.blameSilent("its peers ran out of retries "+q.at(in.began), inferred, in.nodes())
	case unsure >= 0 && q.dyingPort(in) == nil:
		doubt = "and the polls are too far apart to tell whether a process had left " + gone[unsure].node.Name + " before"
	case foreign:
		doubt = "by a peer that is none of the nodes that were seen (" + in.lines[0].Text + ")"
	case blind || len(team) == 0:
		doubt = "which a killed rank causes too, and the owners of the devices were not seen"
	case unplaced && (len(q.Missing) > 0 || len(team) < 2):
		doubt = "perhaps by a node that was not seen"
	case unplaced && !q.Listed && len(team) > 2:
		doubt = "perhaps by a node that is in no file; give -hosts or -log"
	default:
		return false
	}
	if when := ""; doubt != "" {
		if !in.began.To.IsZero() {
			when = " " + q.at(in.began)
		}
		q.doubts = append(q.doubts, "retries went unanswered"+when+", "+doubt)
	}
	return true
}

// beginsAmid reports whether the job's traffic may have stopped just before the window.
func (q *inquiry) beginsAmid(in *incident, team []*Node) bool {
	return len(in.first) > 0 && in.began.From.Sub(q.window.From) < giveUp &&
		!slices.ContainsFunc(team, func(n *Node) bool { return len(n.work) > 0 }) &&
		slices.ContainsFunc(in.first[0].port.node.holds, func(h hold) bool { return h.From.Before(q.window.From) })
}

// isLate reports whether the job had hung before its first retry.
func (q *inquiry) isLate(in *incident) bool {
	if len(in.failures) == 0 {
		return false
	}
	n, began := in.failures[0].port.node, in.failures[0].began().From
	stop := n.common(nearest(n.stops(), began.Add(n.lag)))
	return !stop.IsZero() && began.Sub(stop) > hang
}

// mayFollow reports whether a fault can be what the failures came from.
func (in *incident) mayFollow(s sign) bool {
	return s.when.To.IsZero() || in.began.To.IsZero() ||
		s.when.From.Before(in.began.To.Add(maxLag)) && s.when.To.After(in.began.From.Add(-lookBack))
}

func (q *inquiry) membersOf(in *incident) (team []*Node) {
	for _, n := range q.Nodes {
		held := slices.ContainsFunc(n.holds, func(h hold) bool { return h.team == in.team })
		if n.team == in.team || !n.seesOwners() || held {
			team = append(team, n)
		}
	}
	return team
}

// firstToLeave returns the processes that went before any can have run out of retries, the earliest first.
func (q *inquiry) firstToLeave(in *incident, team []*Node) (gone []departure) {
	failedFirst, stops := in.nodes(), q.stopsOf(in.team)
	// Most nodes' stop, which is that of the middle one of those near the failure.
	from, _ := slices.BinarySearchFunc(stops, nearest(stops, in.began.From).Add(-outlasts), time.Time.Compare)
	to, _ := slices.BinarySearchFunc(stops, nearest(stops, in.began.From).Add(outlasts), time.Time.Compare)
	for _, n := range team {
		var left view.Span
		for _, e := range n.events {
			when := view.Span{From: n.common(start(e)), To: n.common(e.To)}
			switch {
			case teamOf(e.Holder) != in.team && !n.untagged, when.From.After(in.began.To.Add(maxLag)):
			case e.Kind == node.EventOwnerBegan && when.To.Before(in.began.From): // that was an earlier step of the job
				left = view.Span{}
			case e.Kind == node.EventOwnerEnded && left.To.IsZero() && when.To.After(in.began.From.Add(-lookBack)) &&
				n.work.timingOf(start(e), e.To, 0) != outlived:
				left = when
			}
		}
		if left.To.IsZero() {
			continue
		}
		// The node's own stop is a time that no other clock has a part in.
		stop := n.common(nearest(n.stops(), left.From.Add(n.lag)))
		withTraffic := !stop.IsZero() && left.From.Before(stop.Add(leastGiveUp)) && stop.Before(in.began.To.Add(maxLag))
		began := in.began
		if to-from > fewPorts && !stop.IsZero() && !n.skew.Known {
			if off := stop.Sub(stops[(from+to)/2]); off.Abs() <= n.slack() {
				began = view.Span{From: began.From.Add(min(off, 0)), To: began.To.Add(min(off, 0))}
			}
		}
		switch {
		case !left.To.After(began.From.Add(tolerance)),
			!failedFirst[n] && withTraffic && left.To.Before(stop.Add(leastGiveUp)):
			gone = append(gone, departure{n, left, surely})
		case failedFirst[n]:
		case withTraffic || !in.gaveUp && !left.From.After(began.To):
			gone = append(gone, departure{n, left, early})
		case left.From.Before(began.To):
			gone = append(gone, departure{n, left, perhaps})
		}
	}
	if len(gone) == 1 && len(team) > fewPorts {
		gone[0].order = max(gone[0].order, alone)
	}
	slices.SortStableFunc(gone, func(a, b departure) int { return a.when.To.Compare(b.when.To) })
	return gone
}
