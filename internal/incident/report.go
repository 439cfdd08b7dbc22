package incident

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/hostlist"
	"github.com/rdmastat/rdmastat/internal/host/joblog"
	"github.com/rdmastat/rdmastat/internal/host/text"
)

func (q *inquiry) report() *Report {
	r := &Report{
		Job: text.Printable(q.Job.ID), Since: q.window.From, Until: q.window.To, Nodes: len(q.Nodes),
		Suspects: []Party{}, Victims: []Party{}, Others: []Party{}, Missing: []string{},
	}
	for _, m := range q.Missing {
		r.Missing = append(r.Missing, m.Host)
	}
	var blind int
	r.Unseen, blind = q.unseen()

	suspects, others := q.divide()
	if len(suspects) > 0 {
		suspects = q.conclude(r, suspects)
	} else {
		r.Answer, r.Summary = q.acquit(blind, others)
	}
	accused, victims := map[place]int{}, collect(q.victims)
	for i, s := range suspects {
		accused[s.place] = i
	}
	slices.SortStableFunc(victims, func(a, b suspect) int {
		return cmp.Or(a.when.To.Compare(b.when.To), a.compare(b.place))
	})
	for _, v := range victims {
		if i, is := accused[v.place]; is {
			suspects[i].all = append(suspects[i].all, v.all...)
		} else {
			r.Victims = append(r.Victims, v.party())
			r.Victims[len(r.Victims)-1].Action = ""
		}
	}
	for _, s := range suspects {
		r.Suspects = append(r.Suspects, s.party())
	}
	for _, s := range others {
		r.Others = append(r.Others, s.party())
	}
	r.Timeline, r.TimelineOmitted = q.timeline(suspects)
	return r
}

// divide names only what can explain the job's fate. A large cluster always has some fault, and most did no harm.
func (q *inquiry) divide() (suspects, others []suspect) {
	q.dropUsual()
	all := collect(q.signs)
	stopped := map[string]bool{}
	for _, s := range all {
		stopped[s.team()] = stopped[s.team()] || s.rank >= inferred
	}
	for _, s := range all {
		least := odd
		switch team := s.team(); {
		case stopped[team] || s.node != nil && stopped[""] && q.teams[""] == nil, len(q.left) > 0:
			least = inferred
		case q.hasDied(team) && q.anyWork:
			least = worsened
		}
		// A job that has ended may have died, unless Slurm says otherwise, and no hiccup or old fault explains that.
		ended := s.node != nil && s.node.hasStopped()
		if s.rank >= least && (!ended || s.rank > survived || s.rank < survived && q.Job.State != "") {
			suspects = append(suspects, s)
		} else {
			others = append(others, s)
		}
	}
	return suspects, others
}

func (n *Node) hasStopped() bool {
	stops := n.stops()
	return len(stops) > 0 && stops[len(stops)-1].Equal(n.work[len(n.work)-1].To)
}

// dropUsual drops the old findings that most nodes have on one rail.
func (q *inquiry) dropUsual() {
	key := func(s sign) [2]string {
		if s.port == nil {
			return [2]string{s.usual}
		}
		return [2]string{s.usual, s.port.rail}
	}
	counts := map[[2]string]int{}
	for _, s := range q.signs {
		counts[key(s)]++
	}
	q.signs = slices.DeleteFunc(q.signs, func(s sign) bool {
		return s.usual != "" && counts[key(s)] > max(2, len(q.Nodes)/2)
	})
}

// conclude gives the answer, and returns the suspects with those that it names first.
func (q *inquiry) conclude(r *Report, suspects []suspect) []suspect {
	first := suspects[0]
	group, shared := q.groupOf(suspects)
	hosts, devices := map[string]bool{}, map[string]bool{}
	var names []string
	for _, s := range group {
		if !hosts[s.host] {
			hosts[s.host], names = true, append(names, s.host)
		}
		if s.port != nil {
			devices[s.port.Device] = true
		}
	}
	r.Answer, r.Switch, r.Rail = first.answer, shared.farSwitch, shared.rail
	several := fmt.Sprintf("%s on %s", text.Plural(len(group), "port"), text.Plural(len(names), "node"))
	// Only a fault of its own is more than likely.
	lead := "The likeliest cause is"
	if first.rank == stopping {
		lead = "It was"
	}
	switch {
	case shared.is:
		where := "they share no known switch or rail, so look between the switches"
		if r.Switch != "" {
			where = "they share the switch " + r.Switch
		} else if r.Rail != "" {
			where = "they share the rail of " + r.Rail
		}
		how := "failed together"
		if first.rank < inferred {
			how = "have a fault in common"
		}
		r.Answer, r.Summary = Shared, fmt.Sprintf("%s the network: %s %s, and %s.", lead, several, how, where)
	case first.answer == Host && len(names) > 1:
		r.Summary = fmt.Sprintf("%s %s, %s. On %s, %s.", lead, text.Plural(len(names), "node"), clipList(names),
			first.host, first.text)
	case first.answer == Host:
		r.Summary = fmt.Sprintf("%s the node %s: %s.", lead, first.host, text.Join(": ", deviceOf(first), first.text))
	case len(names) == 1 && len(devices) > 2:
		r.Answer = Host
		r.Summary = fmt.Sprintf("%s the node %s: %d of its ports failed together.", lead, first.host, len(group))
	case len(group) > 1 && first.rank == inferred:
		r.Summary = fmt.Sprintf("%s the link of %s: %s. It may also be %s, or a switch between them.", lead, first.name(),
			first.text, orCount(group[1:]))
	case len(group) > 1 && first.rank == stopping:
		r.Summary = fmt.Sprintf("%s the link of %s, together with %s: %s.", lead, first.name(), orCount(group[1:]),
			first.text)
	default:
		r.Summary = fmt.Sprintf("%s the link of %s: %s.", lead, first.name(), first.text)
	}
	in := map[place]bool{}
	for _, s := range group {
		in[s.place] = true
	}
	return append(slices.Clip(group), slices.DeleteFunc(suspects, func(s suspect) bool { return in[s.place] })...)
}

// orCount names one, and counts more.
func orCount(others []suspect) string {
	if len(others) == 1 {
		return others[0].name()
	}
	return text.Plural(len(others), "other port")
}

func deviceOf(s suspect) string {
	if s.port == nil {
		return s.gone
	}
	return s.port.Device
}

// clipList keeps a sentence short.
func clipList(hosts []string) string {
	const most = 60
	list := hostlist.Fold(hosts)
	if len(list) > most {
		return hosts[0] + " among them"
	}
	return list
}

// sharing is what ports on several nodes have in common.
type sharing struct {
	is              bool
	farSwitch, rail string
}

// groupOf returns the suspects that failed as the first did, and with it.
func (q *inquiry) groupOf(suspects []suspect) (group []suspect, shared sharing) {
	first := suspects[0]
	for _, s := range suspects {
		apart := max(s.when.From.Sub(first.when.To), first.when.From.Sub(s.when.To))
		if s.rank == first.rank && s.answer == first.answer && apart <= outlasts {
			group = append(group, s)
		}
	}
	if first.answer != Link {
		return group, shared
	}
	// Two links that go down at once are no chance. Two that are slow may be, and one that loses packets
	// has its peers fail too.
	least := 3
	switch first.rank {
	case stopping, survived:
		least = 2
	case inferred:
		least = fewPorts + 1
	}
	name, onSwitch := commonest(group, func(p *port) string { return p.farSwitch() })
	_, onRail := commonest(group, func(p *port) string { return p.rail })
	switch {
	case hostsOf(onSwitch) >= least && 5*len(onSwitch) >= 2*len(group) && q.isMostOf(onSwitch, group):
		return onSwitch, sharing{true, name, railName(onSwitch)}
	case 4*len(onRail) >= 3*len(group) && (hostsOf(onRail) > least || hostsOf(onRail) == least && name == ""):
		return onRail, sharing{is: true, rail: railName(onRail)}
	case hostsOf(group) > least && (first.rank > slowing || hostsOf(group) > 2*fewPorts):
		return group, sharing{is: true}
	}
	return group, shared
}

// isMostOf reports whether the rest of a group are on switches of which a far smaller share failed.
func (q *inquiry) isMostOf(onSwitch, group []suspect) bool {
	name, ports, failed := onSwitch[0].port.farSwitch(), map[string]int{}, map[string]int{}
	for p := range q.ports {
		ports[p.farSwitch()]++
	}
	for _, s := range group {
		failed[s.port.farSwitch()]++
	}
	for other, n := range failed {
		if other != name && other != "" && 4*n*ports[name] > 3*len(onSwitch)*ports[other] && 2*n > len(onSwitch) {
			return false
		}
	}
	return true
}

// commonest returns the value that most ports have, and those ports.
func commonest(group []suspect, valueOf func(*port) string) (value string, having []suspect) {
	all := map[string][]suspect{}
	for _, s := range group {
		if s.port == nil || valueOf(s.port) == "" {
			continue
		}
		v := valueOf(s.port)
		if all[v] = append(all[v], s); len(all[v]) > len(all[value]) {
			value = v
		}
	}
	return value, all[value]
}

func hostsOf(group []suspect) int {
	hosts := map[string]bool{}
	for _, s := range group {
		hosts[s.host] = true
	}
	return len(hosts)
}

// railName is empty unless all are on one.
func railName(group []suspect) string {
	if _, on := commonest(group, func(p *port) string { return p.rail }); len(on) < len(group) {
		return ""
	}
	name, _ := commonest(group, func(p *port) string { return p.Name() })
	return name
}

// acquit is for when nothing is named.
func (q *inquiry) acquit(blind int, others []suspect) (Answer, string) {
	total := len(q.Nodes) + len(q.Missing)
	switch {
	case len(q.doubts) > 0:
		return Unknown, "Too little was seen to say: " + q.doubts[0] + "."
	case len(q.Nodes) == 0:
		return Unknown, "Too little was seen to say: no node gave a history."
	case blind > 0:
		return Unknown, text.Join(" ", fmt.Sprintf("Too little was seen to say: %d of %s %s not seen, or not throughout. "+
			"What was seen has no sign that it was the network.", blind, text.Plural(total, "node"), was(blind)), q.hint())
	}
	summary := "There is no sign that it was the network, on " + text.Plural(total, "node") + "."
	if summary = text.Join(" ", summary, q.hint()); len(others) > 0 && others[0].rank >= old {
		summary += fmt.Sprintf(" If the job was slow, look at %s.", others[0].name())
	}
	return None, summary
}

func was(n int) string {
	if n == 1 {
		return "was"
	}
	return "were"
}

// hint says where to look instead.
func (q *inquiry) hint() string {
	refused := slices.IndexFunc(q.lines, func(l line) bool { return l.Kind == joblog.Refused })
	switch stop := q.lastStop(); {
	case refused >= 0 && !slices.ContainsFunc(q.lines[:refused], func(l line) bool { return l.Kind == joblog.Unanswered }):
		l := q.lines[refused]
		return fmt.Sprintf("The log's first error is not one of the path: %s.", text.Join(": ", l.Host, l.Text))
	case len(q.left) > 0:
		return fmt.Sprintf("A process left %s by %s, before anything else failed, so read the log of that rank.",
			q.left[0].node.Name, q.clock(q.left[0].when.To.Add(q.left[0].node.lag)))
	case !q.anyWork:
		return "No RDMA traffic was seen."
	case !stop.IsZero() && q.teams[q.largest][0].hung() && len(q.victims) == 0:
		return fmt.Sprintf("The traffic stopped at %s with no retries, and the job held on: look for a rank that hung.",
			q.clock(stop.Round(time.Second)))
	}
	return ""
}
