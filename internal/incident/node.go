package incident

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// Node is what is kept of one history, which is all but its series.
type Node struct {
	// Name is what the user calls it, and Host what it calls itself.
	Name, Host string
	// skew is how far its clock is ahead, and has been taken off its times.
	skew node.Optional[time.Duration]
	// lag is a guess at that where it is not known. It only serves to compare nodes.
	lag time.Duration

	window view.Span
	// poll is the time between two, and step that of the series.
	poll, step time.Duration
	polls      int

	events    []node.Event
	omitted   bool
	unseen    []view.Source
	addresses []view.Held[string]
	ports     []*port

	// work is when half or more of its main ports were busy.
	work  spans
	holds []hold
	team  string
	// untagged says that its owners name no job, and are taken for the one that is asked about.
	untagged bool
}

type port struct {
	view.Port
	node *Node
	rail string
	// main says that the job's traffic took it, as opposed to that of a file system.
	main bool
	measures
}

// hold is a time in which a job had a device. It has no To if that went on.
type hold struct {
	view.Span
	team, job, device string
}

// NewNode takes over a history that was asked of a host by a name, with its clock's skew if that is known.
func NewNode(name string, h *view.History, skew node.Optional[time.Duration]) *Node {
	tidy(h, skew.Value)
	n := &Node{
		Name: text.Printable(cmp.Or(name, h.Host)), Host: h.Host, skew: skew, window: view.Span{From: h.Since, To: h.Until},
		polls: h.Polls, events: h.Events, omitted: h.EventsOmitted > 0, unseen: h.Unseen, addresses: h.Addresses,
	}
	for _, p := range h.Ports {
		n.ports = append(n.ports, &port{Port: p, node: n})
	}
	n.followHolds()
	n.measure(h)
	var busy []spans
	for _, p := range n.ports {
		if p.Counters, p.Watched = nil, nil; p.main {
			busy = append(busy, p.Busy)
		}
	}
	n.work = mostOf(busy)
	return n
}

// Key is the same for two answers of one node, and not for two nodes that have one name.
func (n *Node) Key() string {
	if wheres := n.Wheres(); len(wheres) > 0 {
		return n.Name + " " + wheres[0].PortGUID
	}
	return n.Name
}

// Polls is how many its window has.
func (n *Node) Polls() int { return n.polls }

// Wheres returns those of its ports, for a file of the fabric to fill in.
func (n *Node) Wheres() (all []*node.Where) {
	for _, p := range n.ports {
		if p.Where != nil {
			all = append(all, p.Where)
		}
	}
	return all
}

// ShortName is a host's name without a user and a domain, in lower case.
func ShortName(name string) string {
	name = strings.ToLower(name[strings.LastIndex(name, "@")+1:])
	if short, _, _ := strings.Cut(name, "."); strings.Trim(short, "0123456789") != "" { // and so no address
		return short
	}
	return name
}

// tidy makes a history's text printable, and its times those of our clock.
func tidy(h *view.History, skew time.Duration) {
	shift := func(times ...*time.Time) {
		for _, t := range times {
			if !t.IsZero() {
				*t = t.Add(-skew).UTC()
			}
		}
	}
	clean(&h.Host)
	shift(&h.Since, &h.Until)
	for i := range h.Events {
		e := &h.Events[i]
		clean(&e.Device, &e.Message, &e.Name, &e.Action, &e.Old, &e.New, &e.PCIAddress)
		clean((*string)(&e.Class), (*string)(&e.Blame))
		e.Holder = e.Holder.Printable()
		if shift(&e.From, &e.To); e.Where != nil {
			cleanWhere(e.Where)
		}
	}
	for i := range h.Addresses {
		shift(&h.Addresses[i].From, &h.Addresses[i].To)
	}
	for i := range h.Ports {
		p := &h.Ports[i]
		clean(&p.Device, &p.Model, &p.Firmware)
		for j := range p.Busy {
			shift(&p.Busy[j].From, &p.Busy[j].To)
		}
		for j := range p.GIDs {
			shift(&p.GIDs[j].From, &p.GIDs[j].To)
		}
		for j := range p.LIDs {
			shift(&p.LIDs[j].From, &p.LIDs[j].To)
		}
		for j := range p.Counters {
			clean(&p.Counters[j].Name)
		}
		if p.Where != nil {
			cleanWhere(p.Where)
		}
	}
}

func clean(texts ...*string) {
	for _, s := range texts {
		*s = text.Printable(*s)
	}
}

// cleanWhere drops the far ends of the past, which no rule asks for.
func cleanWhere(w *node.Where) {
	clean(&w.PCIAddress, &w.Slot, &w.PortGUID, &w.Switch, &w.SwitchPort, &w.CableSerial, &w.GPU)
	for i := range w.Members {
		m := &w.Members[i]
		clean(&m.Netdev, &m.Switch, &m.SwitchPort, &m.Serial)
		m.Before = nil
	}
	tags := w.Tags
	if w.Before = nil; len(tags) > 0 {
		w.Tags = make(map[string]string, len(tags))
	}
	for key, value := range tags {
		w.Tags[text.Printable(key)] = text.Printable(value)
	}
}

// teamOf is the same on all nodes of a job. Those of a scheduler sort last.
func teamOf(h node.Holder) string {
	switch {
	case h.Job != "":
		return "2 " + h.Job
	case h.Pod != "":
		return "1 " + h.PodNamespace
	}
	return "0 " + h.User
}

func isScheduled(team string) bool { return team >= "1" }
func isOfPods(team string) bool    { return strings.HasPrefix(team, "1") }

func (n *Node) followHolds() {
	type key struct {
		holder node.Holder
		device string
	}
	open := map[key]int{}
	for _, e := range n.events {
		k := key{e.Holder, e.Device}
		i, held := open[k]
		switch {
		case e.Kind == node.EventOwnerBegan:
			open[k] = len(n.holds)
			n.holds = append(n.holds, hold{view.Span{From: start(e)}, teamOf(e.Holder), e.Holder.Job, e.Device})
		case e.Kind == node.EventOwnerEnded && e.Name != node.SomeProcesses && held:
			n.holds[i].To = e.To
		}
	}
	held := map[string]time.Duration{}
	for _, h := range n.holds {
		held[h.team] += cmp.Or(h.To, n.window.To).Sub(latest(h.From, n.window.From))
	}
	if len(held) > 0 {
		n.team = slices.MaxFunc(slices.Sorted(maps.Keys(held)), func(a, b string) int {
			return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(held[a], held[b]))
		})
	}
}

// teamAt is that of the job which held the node at a time, or "". A service that is always there is none beside a job.
func (n *Node) teamAt(t time.Time) (team string) {
	for _, h := range n.holds {
		if h.team[0] >= n.team[0] && !h.From.After(t.Add(n.slack())) && (h.To.IsZero() || !h.To.Before(t)) {
			if team = h.team; team == n.team {
				break
			}
		}
	}
	return team
}

// goesOn reports whether the traffic flowed after a time, and until the window ended.
func (n *Node) goesOn(t time.Time) bool {
	last := len(n.work) - 1
	return last >= 0 && n.work[last].From.Before(t) && n.work[last].To.After(t) && !n.hasStopped() &&
		!n.isBlindAt(n.work[last].To.Add(n.slack()))
}

// resumed reports whether the traffic began again after a time, with no process having left meanwhile.
func (n *Node) resumed(t time.Time) bool {
	next := slices.IndexFunc(n.work, func(s view.Span) bool { return s.From.After(t.Add(-n.slack())) })
	return next >= 0 && n.seesOwners() && !slices.ContainsFunc(n.events, func(e node.Event) bool {
		return e.Kind == node.EventOwnerEnded && e.To.After(t.Add(-n.slack())) && e.From.Before(n.work[next].From)
	})
}

func (n *Node) seesOwners() bool { return !slices.Contains(n.unseen, view.Owners) }

// slack is how far apart two things may seem on this node that happened at once.
func (n *Node) slack() time.Duration { return n.poll + 2*time.Second }

// portOf returns an event's port, or the first of its device, or nil.
func (n *Node) portOf(device string, number *int) (found *port) {
	for _, p := range n.ports {
		if p.Device != device {
			continue
		}
		if number != nil && p.Port.Port != nil && *number == *p.Port.Port {
			return p
		}
		if found == nil || found.Port.Port == nil || p.main && !found.main {
			found = p
		}
	}
	return found
}

// isBlindAt reports whether the whole node was not watched at a time.
func (n *Node) isBlindAt(t time.Time) bool {
	return slices.ContainsFunc(n.events, func(e node.Event) bool {
		return e.Kind == node.EventGap && e.Device == "" && !t.Before(e.From) && !t.After(e.To)
	})
}

// stops are the ends of its work that were seen, as opposed to those of the window or of the watching.
func (n *Node) stops() (times []time.Time) {
	for _, s := range n.work {
		after := s.To.Add(n.slack())
		if !n.isBlindAt(after) && after.Add(n.poll).Before(n.window.To) {
			times = append(times, s.To)
		}
	}
	return times
}

func (p *port) farSwitch() string {
	if p == nil || p.Where == nil {
		return ""
	}
	return p.Where.Switch
}

// start is the earliest that an event may have happened, as far as is known.
func start(e node.Event) time.Time { return cmp.Or(e.From, e.To) }

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func earliest(a, b time.Time) time.Time {
	if b.IsZero() || !a.IsZero() && a.Before(b) {
		return a
	}
	return b
}
