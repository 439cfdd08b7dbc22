package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/hostlist"
	"github.com/rdmastat/rdmastat/internal/host/joblog"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
)

const (
	maxMoments = 40
	// closeUp is how many suspects may have all of their events in the timeline.
	closeUp = 3
	// sameMoment is the longest that one moment spans.
	sameMoment = 30 * time.Second
)

type draft struct {
	Moment
	hosts []string
	// close marks those of the first suspects.
	close bool
}

// timeline tells at once what happened on many nodes at once, and keeps what is nearest to the incident.
func (q *inquiry) timeline(suspects []suspect) (moments []Moment, omitted int) {
	focus, watched := cmp.Or(q.lastStop(), q.window.To), map[place]bool{}
	if len(suspects) > 0 {
		focus = cmp.Or(suspects[0].when.To, focus)
	}
	for _, s := range suspects[:min(len(suspects), closeUp)] {
		watched[s.place] = len(suspects) <= closeUp
	}
	for _, d := range q.left {
		watched[d.node.place()] = true
	}
	drafts := merge(q.drafts(watched))
	slices.SortStableFunc(drafts, func(a, b *draft) int {
		distance := func(d *draft) time.Duration {
			if d.close {
				return d.To.Sub(focus).Abs() / 10
			}
			return d.To.Sub(focus).Abs()
		}
		return cmp.Compare(distance(a), distance(b))
	})
	omitted, drafts = max(len(drafts)-maxMoments, 0), drafts[:min(len(drafts), maxMoments)]
	slices.SortStableFunc(drafts, func(a, b *draft) int {
		return cmp.Or(start(a.Event).Compare(start(b.Event)), a.To.Compare(b.To))
	})
	moments = []Moment{}
	for _, d := range drafts {
		if d.Host = hostlist.Fold(d.hosts); len(d.hosts) > 1 {
			d.Events = len(d.hosts)
		}
		moments = append(moments, d.Moment)
	}
	return moments, omitted
}

func (q *inquiry) drafts(watched map[place]bool) (all []*draft) {
	add := func(p place, e node.Event) {
		e.Where = nil // the suspect has it
		all = append(all, &draft{Moment{Event: e}, []string{p.host}, watched[p] || watched[place{p.host, p.node, nil}]})
	}
	for _, n := range q.Nodes {
		for _, e := range n.events {
			p := place{n.Name, n, n.portOf(e.Device, e.Port)}
			if e.Kind == node.EventOwnerBegan || e.Kind == node.EventOwnerEnded {
				p.port, e.Device = nil, ""
			}
			if !e.To.Before(n.window.From) && (isNews(e) || watched[p] && p.port != nil && isKnown(e.Kind)) {
				add(p, e)
			}
		}
		for _, t := range n.stops() {
			e := node.Event{Kind: TrafficStopped, From: t, To: t, Message: "the RDMA traffic stopped"}
			if n.resumed(t.Add(outlasts / 2)) {
				e.Name, e.Message = "paused", "the RDMA traffic paused, and went on later"
			}
			add(place{host: n.Name}, e)
		}
	}
	for _, l := range q.lines {
		if !l.at.IsZero() && l.Kind != joblog.Sockets {
			l.own.host = cmp.Or(l.own.host, l.Host)
			add(l.own, node.Event{
				Kind: LogLine, From: l.at, To: l.at, Device: l.Device, Message: "log: " + l.Text, Name: logNames[l.Kind],
			})
		}
	}
	return all
}

var logNames = map[joblog.Kind]string{
	joblog.Unanswered: "unanswered", joblog.Refused: "refused", joblog.PortDown: "port_down",
	joblog.DeviceFailed: "device_failed", joblog.Watchdog: "watchdog",
}

func isKnown(kind node.EventKind) bool {
	return kind == node.EventErrors || kind == node.EventKernel || kind == node.EventFinding || kind == node.EventChanged
}

// isNews is for events on any node.
func isNews(e node.Event) bool {
	switch e.Kind {
	case node.EventLinkDown, node.EventLinkUp, node.EventBoot, node.EventOwnerEnded:
		return true
	case node.EventOwnerBegan:
		return !e.From.IsZero()
	case node.EventErrors:
		return e.Class == node.ClassFailed && e.Name != "completion_errors" || e.Unanswered >= leastUnanswered
	case node.EventKernel:
		return e.Fatal || e.Name == string(vendors.GPUXid)
	case node.EventGap:
		return e.Name != "no_history" && e.To.Sub(e.From) > sameMoment
	case node.EventChanged:
		return e.Name == "rate" || e.Name == "device" || e.Name == "clock"
	}
	return false
}

// merge joins the events of one sort that are close in time. Their message is that of the first.
func merge(all []*draft) (merged []*draft) {
	type sort struct {
		kind       node.EventKind
		name, team string
		closeUp    string
	}
	slices.SortStableFunc(all, func(a, b *draft) int { return a.To.Compare(b.To) })
	open, opened := map[sort]*draft{}, map[sort]time.Time{}
	for _, d := range all {
		s := sort{kind: d.Kind, name: d.Name, team: teamOf(d.Holder)}
		if d.close {
			s.closeUp = d.hosts[0] + " " + d.Place()
		}
		first := open[s]
		repeats := first != nil && d.Device != "" && d.hosts[0] == first.hosts[0] && d.Place() == first.Place()
		if first == nil || d.To.Sub(opened[s]) > sameMoment || repeats {
			open[s], opened[s], merged = d, d.To, append(merged, d)
			continue
		}
		first.hosts, first.From, first.To = append(first.hosts, d.hosts[0]), earliest(first.From, d.From), d.To
		if d.Place() != first.Place() {
			first.Device, first.Port = "", nil
		}
	}
	return merged
}
