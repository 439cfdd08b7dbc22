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
	// sure says that it went before the first failure, and not only within the same poll.
	sure bool
}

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
	if i := slices.IndexFunc(gone, func(d departure) bool { return d.node == centre.node }); i >= 0 {
		q.left = append(q.left, gone[i])
	} else if i := slices.IndexFunc(gone, func(d departure) bool { return d.sure }); i >= 0 {
		q.left = append(q.left, gone[i])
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
	unplaced := centre.host == "" && !in.hasHub() && in.hosts() <= fewPorts
	blind := slices.ContainsFunc(team, func(n *Node) bool {
		return !n.seesOwners() && (centre.node == nil || n == centre.node)
	})
	doubt := ""
	switch {
	case q.isLate(in) && q.gaveUpFirst:
	case q.isLate(in):
		doubt = "long after the traffic had stopped, which a job that gives up causes too"
	case q.fewSilent() > 0 && (foreign || centre.host == "" && !in.hasHub()):
		q.blameSilent("its peers ran out of retries "+q.at(in.began), inferred)
	case len(gone) > 0 && centre.host == "":
		doubt = "and the polls are too far apart to tell whether a process had left " + gone[0].node.Name + " before"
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
	failedFirst := map[*Node]bool{}
	for _, f := range in.first {
		failedFirst[f.port.node] = true
	}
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
		stop := n.common(nearest(n.stops(), left.From.Add(n.lag)))
		surely := !left.To.After(in.began.From.Add(tolerance))
		withTraffic := !stop.IsZero() && left.From.Before(stop.Add(tolerance)) && stop.Before(in.began.To.Add(maxLag))
		if !left.To.IsZero() && (surely || !failedFirst[n] && (withTraffic || !in.gaveUp && !left.From.After(in.began.To))) {
			gone = append(gone, departure{n, left, surely || withTraffic && left.To.Before(stop.Add(leastGiveUp))})
		}
	}
	slices.SortStableFunc(gone, func(a, b departure) int { return a.when.To.Compare(b.when.To) })
	return gone
}
