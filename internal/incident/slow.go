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

// This file has what holds a job back without stopping it.

// leastRun is how long a job must go without RDMA traffic for that to be more than its start.
const leastRun = 5 * time.Minute

func (q *inquiry) lasting(p *port, s stretch, weight float64, what, action string) sign {
	found := sign{place: p.place(), answer: Link, rank: slowing, weight: weight, action: action}
	found.text = fmt.Sprintf("%s, from %s to %s", what, q.clock(s.From), q.clock(earliest(s.To, p.node.window.To)))
	if len(p.node.work) > 0 && len(p.node.work.within(s.Span)) == 0 {
		found.rank = aside
	} else if s.began {
		found.rank, found.when = worsened, view.Span{From: s.From, To: s.From.Add(p.node.step)}
	}
	return found
}

func (q *inquiry) slowPorts() {
	for p := range q.ports {
		use := q.useOf(p)
		if s := p.damaged; s.lasted() {
			found := q.lasting(p, s, 1-1/s.amount, fmt.Sprintf("it counted %.0f errors of the link (%s)", s.amount, s.counters),
				"clean and reseat the cable, or replace it")
			if !q.matters(p) || q.isSpare(p.node) {
				found.rank = aside
			} else if found.rank == slowing {
				found.rank = old
			}
			q.add(found)
		}
		// Where many ports pause, that is how the job loads them.
		if s := p.paused; s.lasted() && p.main && use.pausing <= max(1, use.ports/10) {
			what := fmt.Sprintf("it paused its switch for %.0f%% of the time", min(s.amount/s.seconds/1e4, 100))
			if !slices.Contains(p.Classes, node.ClassPauseTimeOut) {
				what = fmt.Sprintf("it sent %.0f pause frames a second", s.amount/s.seconds)
			}
			q.add(q.lasting(p, s, 2, what, "check the card's PCIe link, the IOMMU and the load on memory"))
		}
		if p.idle.lasted() && q.shouldWork(p) {
			what := fmt.Sprintf("it was idle while the node's other ports and the same rail on %s were busy",
				text.Plural(use.working, "other node"))
			q.add(q.lasting(p, p.idle, 3, what, "check the port's state and address, and the job's NCCL_IB_HCA"))
		}
	}
}

// shouldWork leaves out a port that a job with part of the node has no use for.
func (q *inquiry) shouldWork(p *port) bool {
	rails, idle := 0, 0
	for _, sibling := range p.node.ports {
		if use := q.useOf(sibling); use.working > 0 && 4*use.working >= 3*(use.ports-1) {
			if rails++; sibling.idle.lasted() {
				idle++
			}
		} else if sibling == p {
			return false
		}
	}
	return idle <= max(1, rails/4)
}

// idleNodes finds the nodes of a job on which it moved no RDMA traffic.
func (q *inquiry) idleNodes() {
	sockets := map[*Node]bool{}
	for _, l := range q.lines {
		sockets[l.own.node] = sockets[l.own.node] || l.Kind == joblog.Sockets
	}
	working := map[string]int{}
	for team, nodes := range q.teams {
		working[team] = count(nodes, func(n *Node) bool { return len(n.work) > 0 })
	}
	for _, n := range q.Nodes {
		counts := len(n.ports) == 0 || slices.ContainsFunc(n.ports, func(p *port) bool { return p.counts })
		if len(n.work) > 0 || !counts || len(q.Nodes)+len(q.Missing) < 2 || len(q.blindSpots(n)) > 0 {
			continue
		}
		s := sign{
			place: n.place(), answer: Host, rank: slowing, text: "the job moved no RDMA traffic here",
			action: "run the job with NCCL_DEBUG=INFO, and check that it can open /dev/infiniband",
		}
		inJob := q.Job.ID != "" || isScheduled(n.team) && !isOfPods(n.team)
		switch {
		case sockets[n]:
			s.rank, s.text = worsened, s.text+", and its log says that NCCL uses TCP sockets"
		case inJob && working[n.team] > 0:
			s.text += ", but did on " + text.Plural(working[n.team], "other node")
		case q.Job.ID == "" || q.hasDied(n.team) || n.window.To.Sub(n.window.From) < leastRun:
			continue
		}
		q.add(s)
	}
}

// oddOnes finds the few ports of a rail whose firmware or settings differ from those of the rest.
func (q *inquiry) oddOnes() {
	for _, rail := range slices.Sorted(maps.Keys(q.rails)) {
		type trait struct{ model, name string }
		var traits []trait
		holders := map[trait]map[string][]*port{}
		note := func(p *port, name, value string) {
			t := trait{p.Model, text.Printable(name)}
			if holders[t] == nil {
				holders[t], traits = map[string][]*port{}, append(traits, t)
			}
			if value = text.Printable(value); value != "" {
				holders[t][value] = append(holders[t][value], p)
			}
		}
		for _, p := range q.rails[rail] {
			if !q.matters(p) || q.isSpare(p.node) || !p.State.Active() {
				continue
			}
			note(p, "firmware", p.Firmware)
			note(p, "rate", fmt.Sprint(p.Rate/1e9, " Gb/s"))
			for _, name := range slices.Sorted(maps.Keys(p.Settings)) {
				note(p, name, p.Settings[name])
			}
		}
		for _, t := range traits {
			q.oddValues(t.name, holders[t])
		}
	}
}

func (q *inquiry) oddValues(name string, holders map[string][]*port) {
	values, total := slices.Sorted(maps.Keys(holders)), 0
	for _, ports := range holders {
		total += len(ports)
	}
	if total < 3 {
		return
	}
	usual := slices.MaxFunc(values, func(a, b string) int { return cmp.Compare(len(holders[a]), len(holders[b])) })
	if total-len(holders[usual]) > max(1, total/20) { // more are a roll-out
		return
	}
	for _, value := range values {
		for _, p := range holders[value] {
			s := sign{place: p.place(), answer: Host, rank: odd, action: "apply the node's network settings again"}
			s.text = fmt.Sprintf("its %s is %s, where %s have %s", name, value, text.Plural(len(holders[usual]), "peer"), usual)
			switch {
			case value == usual, name == "rate" && (p.Rate == 0 || p.Rate > holders[usual][0].Rate):
				continue
			case name == "rate":
				s.answer, s.rank, s.action = Link, old, "reseat or replace the cable, and check the switch port's speed"
			case name == "firmware":
				s.weight, s.action = -1, "install the firmware of its peers"
			}
			q.add(s)
		}
	}
}

// lossyPorts follows resends in a job that goes on. Like exhausted retries, they are counted at both ends.
func (q *inquiry) lossyPorts() {
	in := &incident{}
	for p := range q.ports {
		if p.lossy.lasted() && p.main && p.isPastItsLimit() {
			in.first = append(in.first, &failure{port: p, resent: int64(p.lossy.amount)})
		}
	}
	slices.SortStableFunc(in.first, func(a, b *failure) int { return cmp.Compare(b.resent, a.resent) })
	explained := slices.ContainsFunc(q.signs, func(s sign) bool {
		return s.rank >= old && s.port != nil && s.port.lossy.lasted() && len(in.first) <= 2*fewPorts
	})
	hub := in.hasHub()
	for i, f := range in.first {
		s := f.port.lossy
		found := q.lasting(f.port, s, 1-1/s.amount, fmt.Sprintf("it counted %.0f resends and packets out of sequence (%s)",
			s.amount, s.counters), "read the counters of the switches on its paths")
		if found.rank = min(found.rank, slowing); explained || hub && i > 0 {
			q.victims = append(q.victims, found)
		} else {
			q.add(found)
		}
	}
}

// isPastItsLimit leaves it to health how many resends are normal, since the operator can tell it.
func (p *port) isPastItsLimit() bool {
	return slices.Contains(p.node.unseen, view.Findings) || slices.ContainsFunc(p.node.events, func(e node.Event) bool {
		return e.Kind == node.EventFinding && e.Blame == node.BlameElsewhere && p.node.portOf(e.Device, e.Port) == p
	})
}
