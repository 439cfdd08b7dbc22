package incident

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/joblog"
	"github.com/rdmastat/rdmastat/internal/host/text"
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
	return all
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
		if t == outlived || (t == before || !isUnanswered(e)) && n.resumed(e.To) || spans(p.Busy).timingOf(start(e), e.To, 0) == outlived {
			s := sign{place: p.place(), answer: Link, when: bounds(e), action: testPath}
			if s.text = fmt.Sprintf("%s %s; the traffic went on", e.Message, q.at(bounds(e))); e.Unanswered >= 4*leastUnanswered {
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

func (in *incident) hosts() int {
	nodes := map[*Node]bool{}
	for _, f := range in.first {
		nodes[f.port.node] = true
	}
	return len(nodes)
}

// firstLines picks those of the nodes that failed first, since most logs have no times.
func (in *incident) firstLines(lines []line) (first []line) {
	failed, ports := map[*Node]bool{}, map[*port]bool{}
	for _, f := range in.first {
		failed[f.port.node], ports[f.port] = true, true
	}
	for _, l := range lines {
		near := l.at.IsZero() || l.at.After(in.began.From.Add(-together)) && l.at.Before(in.began.To.Add(together))
		if near && (failed[l.own.node] && (l.own.port == nil || ports[l.own.port]) || l.own.node == nil && failed[l.peer.node]) {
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
		gone, gone[i].sure = gone[i:], true
	} else if mutual {
		gone = nil
	}
	blind := count(team, func(n *Node) bool { return !n.seesOwners() })
	lost := count(in.lines, func(l line) bool { return l.peer.host == "" && l.Peer != joblog.Peer{} })
	switch {
	case len(gone) > 0 && gone[0].sure:
		q.left = append(q.left, gone[0])
	case !mutual && q.isLate(in) && q.gaveUpFirst:
	case !mutual && q.isLate(in):
		q.doubts = append(q.doubts, fmt.Sprintf("retries went unanswered %s, long after the traffic had stopped, "+
			"which a job that gives up causes too", q.at(in.began)))
	case centre.host != "" && centre.node == nil:
		q.add(sign{place: centre, answer: Host, rank: inferred, weight: 1, action: "read the node's console and its BMC's log",
			text: "it gave no history, and the first errors in the log are about it"})
	case !mutual && q.fewSilent() > 0 && (2*lost > len(in.lines) || len(in.lines) == 0 && !in.hasHub()):
		q.blameSilent(fmt.Sprint("its peers ran out of retries ", q.at(in.began)), inferred)
	case len(gone) > 0 && centre.node == nil:
		q.doubts = append(q.doubts, fmt.Sprintf("retries went unanswered %s, and the polls are too far apart to tell "+
			"whether a process had left %s before", q.at(in.began), gone[0].node.Name))
	case !mutual && 2*lost > len(in.lines) && len(q.Missing) > 0:
		q.doubts = append(q.doubts, fmt.Sprintf("the log's first errors are about a peer that none of these nodes is: %s",
			in.lines[0].Text))
	case !mutual && (blind > 0 && (centre.node == nil || !centre.node.seesOwners()) || len(team) == 0):
		q.doubts = append(q.doubts, fmt.Sprintf("retries went unanswered %s, which a killed rank causes too, "+
			"and the owners of the devices were not seen", q.at(in.began)))
	case !mutual && centre.node == nil && len(q.Missing) > 0 && !in.hasHub() && in.hosts() <= fewPorts:
		q.doubts = append(q.doubts, fmt.Sprintf("retries went unanswered %s, perhaps by a node that was not seen",
			q.at(in.began)))
	default:
		q.locate(in, centre)
	}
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
		if n.team == in.team || !n.seesOwners() || slices.ContainsFunc(n.holds, func(h hold) bool { return h.team == in.team }) {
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
			case teamOf(e.Holder) != in.team && q.Job.ID == "", when.From.After(in.began.To):
			case e.Kind == node.EventOwnerBegan && when.To.Before(in.began.From): // that was an earlier step of the job
				left = view.Span{}
			case e.Kind == node.EventOwnerEnded && left.To.IsZero() && when.To.After(in.began.From.Add(-lookBack)) &&
				n.work.timingOf(start(e), e.To, 0) != outlived:
				left = when
			}
		}
		stop := n.common(nearest(n.stops(), left.From.Add(n.lag)))
		surely := !left.To.After(in.began.From.Add(tolerance))
		withTraffic := !stop.IsZero() && left.From.Before(stop.Add(tolerance))
		if !left.To.IsZero() && (surely || !failedFirst[n] && (withTraffic || !in.gaveUp)) {
			gone = append(gone, departure{n, left, surely || withTraffic && left.To.Before(stop.Add(leastGiveUp))})
		}
	}
	slices.SortStableFunc(gone, func(a, b departure) int { return a.when.To.Compare(b.when.To) })
	return gone
}

// centre returns the node that nearly all of the first lines touch, with its port if they agree on one.
// It is mutual if two nodes complain of each other, which shows that both were alive.
func (in *incident) centre() (centre place, mutual bool) {
	type pair struct{ from, to place }
	pairs, touches, accused := map[pair]bool{}, map[place]int{}, map[place]int{}
	whole := func(p place) place { return place{p.host, p.node, nil} }
	for _, l := range in.lines {
		if p := (pair{whole(l.own), whole(l.peer)}); l.peer.host != "" && p.from != p.to && !pairs[p] {
			pairs[p] = true
			touches[p.from]++
			touches[p.to]++
			accused[p.to]++
		}
	}
	weights := map[*Node]float64{}
	for _, f := range in.first {
		weights[f.port.node] += in.weight(f)
	}
	delete(touches, place{})
	for p := range touches {
		if centre.host == "" || cmp.Or(cmp.Compare(touches[p], touches[centre]), cmp.Compare(accused[p], accused[centre]),
			cmp.Compare(weights[p.node], weights[centre.node]), centre.compare(p)) > 0 {
			centre = p
		}
	}
	for p := range pairs {
		mutual = mutual || pairs[pair{p.to, p.from}]
	}
	if 4*touches[centre] < 3*len(pairs) {
		return place{}, mutual
	}
	return centre, mutual
}

// hasHub reports whether one port failed about as much as all others together, as it does if all of its
// connections broke and each of those has its other end elsewhere.
func (in *incident) hasHub() bool {
	if len(in.first) < 3 {
		return false
	}
	others := 0.0
	for _, f := range in.first[1:] {
		others += in.weight(f)
	}
	hub := in.weight(in.first[0])
	return hub >= 1.4*in.weight(in.first[1]) && hub >= others/2 && hub <= 2*others
}

// locate names the likeliest ports, once it is known that all processes were alive.
func (q *inquiry) locate(in *incident, centre place) {
	s := sign{answer: Link, rank: inferred, when: in.began, action: testPath}
	name := func(p place, weight float64, why string) {
		s.place, s.weight, s.text = p, weight, why
		q.signs = append(q.signs, s)
	}
	if centre.node != nil {
		ports, peers := in.portsOf(centre.node)
		for i, p := range ports {
			name(p.place(), float64(2+len(ports)-i), fmt.Sprintf("all the first errors in the log touch it, with %s",
				text.Plural(len(peers), "peer")))
		}
		if len(ports) == 0 {
			s.answer = Host
			name(centre, 2, "all the first errors in the log touch it")
		}
		if len(peers) == 1 {
			others, _ := in.portsOf(peers[0])
			for _, p := range others[:min(len(others), 1)] {
				name(p.place(), 1, "it is the other end of the only connection that failed")
			}
		}
		return
	}
	// One that is in a bad way anyhow is likelier than its peers, even if it had nothing under way.
	ailing, rails := map[*port]bool{}, map[string]bool{}
	for _, s := range q.signs {
		ailing[s.port] = ailing[s.port] || s.rank >= old
	}
	var first []*failure
	for _, f := range in.first {
		if rails[f.port.rail] = true; ailing[f.port] || f.port.damaged.lasted() {
			first = append(first, f)
		}
	}
	why := "its retries were among the first to go unanswered, while all processes were still there"
	dying := func(p *port) bool {
		return rails[p.rail] && p.node.team == in.team && p.damaged.began && p.damaged.From.Before(in.began.To) &&
			p.damaged.To.After(in.began.From.Add(-giveUp))
	}
	switch damaged := slices.DeleteFunc(slices.Collect(q.ports), func(p *port) bool { return !dying(p) }); {
	case len(damaged) == 1 && len(in.first) <= fewPorts:
		first, why = []*failure{{port: damaged[0]}}, "its link had begun to count errors when retries on its rail went unanswered"
	case in.hasHub():
		first = in.first[:1]
		why = fmt.Sprintf("it failed first, and about as often as the %d other ports together", len(in.first)-1)
	case len(first) == 0 || len(in.first) > fewPorts:
		first, s.action = in.first, "give -log to find the other end, which may be the one at fault; "+testPath
	}
	for _, f := range first {
		name(f.port.place(), in.weight(f), why)
	}
	if len(first) == 0 {
		q.doubts = append(q.doubts, "the log tells of exhausted retries, and of no one place: "+in.lines[0].Text)
	} else if other := q.onlyPeer(first[0].port); other != nil && len(in.first) == 1 {
		q.signs[len(q.signs)-1].action, s.action = testPath, testPath
		name(other.place(), 0, "it is the only port that can have been the other end")
	}
}

// onlyPeer returns the other port, if only two worked.
func (q *inquiry) onlyPeer(of *port) (peer *port) {
	for p := range q.ports {
		if p.main && p != of {
			if peer != nil {
				return nil
			}
			peer = p
		}
	}
	return peer
}

// portsOf returns the ports of a node that the first lines are about, the likeliest first, and its peers in them.
func (in *incident) portsOf(n *Node) (ports []*port, peers []*Node) {
	votes, known := map[*port]float64{}, map[*Node]bool{nil: true, n: true}
	for _, l := range in.lines {
		near, far := l.own, l.peer
		if far.node == n {
			near, far = far, near
		}
		if near.node != n {
			continue
		}
		if !known[far.node] {
			known[far.node], peers = true, append(peers, far.node)
		}
		// On InfiniBand no line names the far port, but NCCL keeps to its rail.
		for _, p := range n.ports {
			if p == near.port {
				votes[p]++
			} else if near.port == nil && far.port != nil && p.rail == far.port.rail {
				votes[p] += 0.5
			}
		}
	}
	for _, f := range in.first {
		if f.port.node == n {
			votes[f.port]++
		}
	}
	most := 0.0
	for _, v := range votes {
		most = max(most, v)
	}
	ports = slices.DeleteFunc(slices.Clone(n.ports), func(p *port) bool { return votes[p] == 0 || votes[p] <= most/2 })
	slices.SortStableFunc(ports, func(a, b *port) int { return cmp.Compare(votes[b], votes[a]) })
	return ports, peers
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

// fewSilent counts the nodes that may be down. It is 0 if they are so many that the fault may be in asking them.
func (q *inquiry) fewSilent() int {
	silent := count(q.Missing, func(m Missing) bool { return m.Silent })
	if silent > max(1, min(4, len(q.Nodes)/8), len(q.Nodes)/50) {
		return 0
	}
	return silent
}

func (q *inquiry) blameSilent(why string, r rank) {
	for _, m := range q.Missing {
		if m.Silent {
			q.add(sign{
				place: place{host: m.Host}, answer: Host, rank: r, action: "read the node's console and its BMC's log",
				text: fmt.Sprintf("it does not answer (%s), and %s", m.Reason, why),
			})
		}
	}
}

// quietEnd looks at a failure that nothing has explained. A rank may have gone first, or else a node that does not answer.
func (q *inquiry) quietEnd() {
	if len(q.left) > 0 || slices.ContainsFunc(q.signs, func(s sign) bool { return s.rank >= inferred }) {
		return
	}
	if q.Job.State == "NODE_FAIL" {
		if q.fewSilent() > 0 {
			q.blameSilent("Slurm says that a node failed", inferred)
		} else {
			q.doubts = append(q.doubts, "Slurm says that a node failed, and no history tells which; see its controller's log")
		}
		return
	}
	stop, team := q.lastStop(), q.teams[q.largest]
	if stop.IsZero() || !q.hasDied(q.largest) || len(q.victims) > 0 {
		return
	}
	gone := q.firstToLeave(&incident{team: q.largest, began: view.Span{From: stop, To: stop.Add(tolerance)}}, team)
	switch {
	case len(gone) > 0 && len(gone) <= max(1, len(team)/20) && len(team) > 2:
		q.left = gone[:1]
	case len(gone) == 0 && q.Job.State == "" && q.fewSilent() > 0: // Slurm would have noticed
		q.blameSilent("the traffic of its peers stopped at "+q.clock(stop), worsened)
	}
}

func (q *inquiry) hasDied(team string) bool { return q.logged || q.Job.failed() || q.died[team] }
