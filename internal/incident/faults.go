package incident

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
)

// This file has what a node says against itself.

const (
	// bringUp is the time after a boot in which links come and go.
	bringUp = 10 * time.Minute
	// giveUp is the longest that a transport is taken to retry. NCCL_IB_TIMEOUT=22 makes it 137 s.
	giveUp = 3 * time.Minute
	// manyFlaps hold a job back, though it survives each.
	manyFlaps = 3
)

// The weights of a node's own faults: one that explains the others comes first.
const (
	ofFinding = iota
	ofLink
	ofCard
	ofHost
)

var (
	// outChecks find a port or a card that does not work, and slowChecks one that works badly.
	outChecks  = []string{"answer", "state", "address", "uverbs", "ports", "driver"}
	slowChecks = []string{"rate", "siblings", "slowed", "pcie", "settings", "pauses", "memlock"}

	xidNumber = text.Pattern(`Xid \([^)]*\): (\d+)`)
	// harmlessXids are those that NVIDIA's catalogue puts down to the program, or that only inform.
	harmlessXids = []string{"13", "31", "43", "45", "63", "92"}
)

func (q *inquiry) ownFaults(n *Node) {
	first := len(q.signs)
	away := q.absences(n)
	downs := map[*port]int{}
	for i, e := range n.events {
		p := n.portOf(e.Device, e.Port)
		switch {
		case slices.ContainsFunc(away, func(s view.Span) bool { return e.To.After(s.From) && e.To.Before(s.To) }) &&
			e.Kind != node.EventFinding:
		case e.Kind == node.EventLinkDown && e.Name != "device" && p != nil: // health tells a lost card from a lent one
			q.linkDown(p, e, n.next(i, node.EventLinkUp), downs)
		case e.Kind == node.EventKernel:
			q.kernelLine(n, p, e)
		case e.Kind == node.EventFinding && (e.Blame == node.BlameLink || e.Blame == node.BlameHost):
			q.finding(n, p, e, n.next(i, node.EventCleared))
		}
	}
	for i := first; i < len(q.signs) && q.isSpare(n); i++ {
		if q.signs[i].rank != inferred { // it may have lost the history of its part
			q.signs[i].rank = aside
		}
	}
}

// next returns the event that ends another, or none.
func (n *Node) next(index int, kind node.EventKind) node.Event {
	began := n.events[index]
	for _, e := range n.events[index+1:] {
		if e.Kind == kind && e.Device == began.Device && e.Place() == began.Place() &&
			(kind != node.EventCleared || e.Name == began.Name && e.Blame == began.Blame) {
			return e
		}
	}
	return node.Event{}
}

// judge ranks a fault that puts something out of work. It has no end if it was not over within the window.
func (q *inquiry) judge(s sign, end time.Time) sign {
	n, busy := s.node, s.node.work
	if s.port != nil && s.port.main {
		busy = s.port.Busy
	}
	lasting, failed := end.IsZero(), s.port != nil && s.port.failedWithin(s.when.From, s.when.To.Add(giveUp))
	t := busy.timingOf(s.when.From, cmp.Or(end, s.when.To), n.slack())
	if t == atStop && !lasting && end.Sub(s.when.To) < outlasts && q.wasHarmless(s, end) {
		t = outlived
	}
	if failed {
		s.weight += 0.5
	}
	why := ""
	switch {
	case !q.matters(s.port):
		s.rank, why = aside, "the job did not use this port"
	case t == atStop, t != noTraffic && failed && n.teamAt(s.when.From) != "":
		s.rank = stopping
	case t == outlived:
		s.rank, why = survived, "the traffic went on"
	case t == before:
		s.rank, why = aside, "there was no traffic then"
	case n.seesOwners() && n.teamAt(s.when.From) == "" && (t == after || n.team != "" && len(n.holds) > 0 && !lasting):
		s.rank, why = aside, "no job was there then"
	case t == noTraffic || failed:
		s.rank = stopping
	case lasting:
		s.rank, why = worsened, "the traffic had stopped before"
	default:
		s.rank, why = aside, "the traffic had stopped before"
	}
	s.text = text.Join("; ", s.text, why)
	return s
}

// wasHarmless takes a brief fault near a stop. A job also has pauses of its own, an end, and other reasons to fail.
func (q *inquiry) wasHarmless(s sign, end time.Time) bool {
	if n := s.node; n.goesOn(end) || n.resumed(end.Add(outlasts/2)) || q.Job.State == "COMPLETED" {
		return true
	}
	onRail, elsewhere := false, false
	for _, e := range q.exhausted {
		if s.port != nil && e.when.To.After(s.node.common(s.when.From)) && e.when.From.Sub(s.node.common(end)) < giveUp {
			onRail, elsewhere = onRail || e.port.rail == s.port.rail, true
		}
	}
	return elsewhere && !onRail
}

// failedWithin reports whether work requests began to fail on a port.
func (p *port) failedWithin(from, to time.Time) bool {
	return slices.ContainsFunc(p.node.events, func(e node.Event) bool {
		return e.Class == node.ClassFailed && !e.To.Before(from) && !start(e).After(to) &&
			p.node.portOf(e.Device, e.Port) == p
	})
}

func bounds(e node.Event) view.Span { return view.Span{From: start(e), To: e.To} }

// at says when something happened.
func (q *inquiry) at(s view.Span) string {
	if s.To.Sub(s.From) <= 2*time.Second {
		return "at " + q.clock(s.To)
	}
	return fmt.Sprint("between ", q.clock(s.From), " and ", q.clock(s.To))
}

func (q *inquiry) linkDown(p *port, down, up node.Event, downs map[*port]int) {
	s := sign{
		place: p.place(), answer: Link, when: bounds(down), weight: ofLink, text: "the link went down ",
		action: "reseat or replace the cable, and read the switch port's log",
	}
	if down.Count > 1 {
		s.text += text.Plural(down.Count, "time") + " "
	}
	switch s.text += q.at(s.when); {
	case up.To.IsZero():
		s.text += ", and stayed down"
	case up.To.After(down.To):
		s.text += fmt.Sprint(", for about ", max(up.To.Sub(down.To).Round(time.Second), time.Second))
	}
	if s = q.judge(s, up.To); s.rank == survived {
		if downs[p] += int(max(down.Count, 1)); downs[p] >= manyFlaps {
			s.rank = slowing
		}
	}
	q.add(s)
}

func (q *inquiry) kernelLine(n *Node, p *port, e node.Event) {
	s := sign{place: place{n.Name, n, p}, answer: Host, when: bounds(e), weight: ofCard}
	s.text = fmt.Sprintf("the kernel logged %s: %s", q.at(view.Span{From: e.To, To: e.To}), e.Message)
	switch reason := vendors.Reason(e.Name); {
	case reason == vendors.GPUXid:
		s.weight, s.action = ofHost, "drain the node, and look the Xid up in NVIDIA's catalogue"
		if match := xidNumber().FindStringSubmatch(e.Message); match != nil && slices.Contains(harmlessXids, match[1]) {
			s.text += "; that Xid is seldom the hardware's fault"
			q.add(s)
			return
		}
	case e.Fatal:
		s.action = "read dmesg, and reset the card or reboot"
	case slices.Contains(lesserLines, reason):
		q.add(s)
		return
	default:
		return
	}
	q.add(q.judge(s, time.Time{}))
}

// lesserLines name nobody, but tell more about a suspect.
var lesserLines = []vendors.Reason{
	"cable_error", "cable_unplugged", "firmware_error", "firmware_reset", "iommu_fault", "link_degraded",
	"pcie_removed", "pcie_uncorrected", "pcie_unrecovered", "temperature", "tx_timeout",
}

func (q *inquiry) finding(n *Node, p *port, e, cleared node.Event) {
	if e.Status != node.Warning && e.Status != node.Critical {
		return
	}
	s := sign{place: place{n.Name, n, p}, answer: Answer(e.Blame), when: bounds(e), action: e.Action}
	if s.text = fmt.Sprintf("%v %s: %s", e.Status, e.Name, e.Message); p == nil && e.Device != "" {
		s.gone, s.goneWhere = e.Device, e.Where
	}
	if e.Name == "pauses" {
		s.answer = Link
	}
	isOld := e.From.IsZero() || e.To.Before(n.window.From) || len(n.work) > 0 && e.To.Before(n.work[0].From)
	isOut := e.Status == node.Critical && (slices.Contains(outChecks, e.Name) || e.Blame == node.BlameHost &&
		!slices.Contains(slowChecks, e.Name))
	// A port that is out on every node carries nothing anywhere.
	wanted := q.matters(p) || e.Name == "state" && p.hasWorkingTwin()
	switch {
	case isOut && !isOld:
		if e.Name == "answer" {
			s.weight = ofCard
		}
		s = q.judge(s, cleared.To)
	case !isOut && !slices.Contains(slowChecks, e.Name) && e.Status != node.Critical, !wanted,
		!cleared.To.IsZero() && len(n.work) > 0 && cleared.To.Before(n.work[0].From):
		s.weight = -1
		if !q.anyWork && !isOld && wanted { // with no traffic to go by, nothing clears it
			s.rank = survived
		}
	case e.Name == "errors" && p != nil && p.damaged.lasted(): // its series says since when
	case isOld:
		s.rank, s.when, s.weight = old, view.Span{}, float64(e.Status)
		s.text += "; it was so before"
		if !isOut {
			s.usual = e.Name
		}
	case e.Name == "flaps": // the link's own events say whether they mattered
	case n.work.timingOf(s.when.From, s.when.To, n.slack()) != after:
		s.rank = worsened
	}
	q.add(s)
}

func (p *port) hasWorkingTwin() bool {
	return slices.ContainsFunc(p.node.ports, func(other *port) bool {
		return other.main && other.Model == p.Model && other.LinkLayer == p.LinkLayer
	})
}

// absences finds the times in which a node was down or went silent, and returns those of its boots.
func (q *inquiry) absences(n *Node) (away []view.Span) {
	for _, gap := range n.events {
		if gap.Kind != node.EventGap || gap.Device != "" {
			continue
		}
		s := sign{place: n.place(), answer: Host, when: view.Span{From: gap.From, To: gap.From.Add(n.poll)}, weight: ofHost}
		s.action = "read the node's console and its BMC's log"
		boot := slices.IndexFunc(n.events, func(e node.Event) bool {
			return e.Kind == node.EventBoot && !e.To.Before(gap.From) && !e.From.After(gap.To)
		})
		switch {
		case gap.Name == "down":
			s.text = "the node went down after " + q.clock(gap.From)
			if boot >= 0 {
				s.text += ", and booted at " + q.clock(n.events[boot].To)
			}
			q.add(q.judge(s, time.Time{}))
		case boot >= 0: // its state directory does not outlast a boot
			booted := n.events[boot].To
			if stop := q.peersStopped(n, gap.From, booted); !stop.IsZero() {
				s.rank, s.when = inferred, view.Span{From: stop, To: booted}
				s.text = fmt.Sprintf("the node booted at %s, and has no history from before; its peers had stopped at %s",
					q.clock(booted), q.clock(stop))
				q.add(s)
			}
		case gap.To.Sub(gap.From) > outlasts && n.work.timingOf(gap.From, gap.From, n.slack()) == atStop &&
			!q.peersStopped(n, gap.From.Add(-n.slack()), s.when.To.Add(n.slack())).IsZero():
			s.rank, s.text = inferred, fmt.Sprintf("the node went silent after %s, as the traffic of its peers stopped",
				q.clock(gap.From))
			q.add(s)
		}
		if boot >= 0 || gap.Name == "down" {
			away = append(away, view.Span{From: gap.From, To: gap.To.Add(bringUp)})
		}
	}
	// A job that has begun since is no part of the boot.
	for i := range away {
		for _, busy := range n.work {
			if busy.From.After(away[i].From) {
				away[i].To = earliest(away[i].To, busy.From)
			}
		}
	}
	return away
}

// peersStopped returns when most of a node's team did so within some time, or none.
func (q *inquiry) peersStopped(n *Node, from, to time.Time) time.Time {
	team := n.team
	if team == "" && len(q.teams) == 2 { // it has forgotten its job, and there is only one
		for other := range q.teams {
			team = max(team, other)
		}
	}
	stops := q.stopsOf(team)
	i, _ := slices.BinarySearchFunc(stops, n.common(from), time.Time.Compare)
	j, _ := slices.BinarySearchFunc(stops, n.common(to), time.Time.Compare)
	if j <= i || 2*(j-i) < len(q.teams[team])-1 {
		return time.Time{}
	}
	return stops[(i+j)/2]
}

// stopsOf returns those of all nodes of a team, in order.
func (q *inquiry) stopsOf(team string) []time.Time {
	if _, known := q.stops[team]; !known {
		var stops []time.Time
		for _, n := range q.teams[team] {
			for _, t := range n.stops() {
				stops = append(stops, n.common(t))
			}
		}
		slices.SortFunc(stops, time.Time.Compare)
		q.stops[team] = stops
	}
	return q.stops[team]
}

// isLike reports whether a counter's name ends with one of some, as it may begin with that of a bond's member.
func isLike(name string, ends ...string) bool {
	return slices.ContainsFunc(ends, func(end string) bool { return strings.HasSuffix(name, end) })
}
