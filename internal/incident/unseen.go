package incident

import (
	"fmt"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/hostlist"
	"github.com/rdmastat/rdmastat/internal/node"
)

// blindSpots returns the gaps of a node in which the cause may lie.
func (q *inquiry) blindSpots(n *Node) (gaps []node.Event) {
	// The first poll after a restart finds what the counters counted meanwhile.
	brief := min(max(30*time.Second, 3*n.poll), n.window.To.Sub(n.window.From)/10)
	stops := n.stops()
	for _, e := range n.events {
		if e.Kind != node.EventGap || e.Device != "" && !q.matters(n.portOf(e.Device, nil)) {
			continue
		}
		stopped := !q.peersStopped(n, e.From.Add(-n.slack()), e.To.Add(n.slack())).IsZero()
		began := q.began[n.team].After(n.common(e.To).Add(n.slack()))
		wentOn := slices.ContainsFunc(stops, func(t time.Time) bool {
			return t.After(e.To.Add(outlasts)) && t.Before(q.window.To)
		})
		over := len(stops) > 0 && n.seesOwners() && len(n.holds) > 0 && n.teamAt(e.From) == "" && e.From.After(stops[0])
		if stopped || e.To.Sub(e.From) > brief && !began && !wentOn && !over {
			gaps = append(gaps, e)
		}
	}
	return gaps
}

// unseen says what was out of sight, and counts the nodes of which too little was seen.
func (q *inquiry) unseen() (sentences []string, blind int) {
	var order []string
	hosts := map[string][]string{}
	note := func(host, what string) {
		if hosts[what] == nil {
			order = append(order, what)
		}
		hosts[what] = append(hosts[what], host)
	}
	for _, m := range q.Missing {
		note(m.Host, m.Reason)
	}
	for _, n := range q.Nodes {
		gaps := q.blindSpots(n)
		for _, e := range gaps {
			what := e.Message
			if e.Device != "" {
				what = e.Device + ": " + what
			}
			const layout = "15:04"
			note(n.Name, fmt.Sprintf("%s (%s to %s)", what, e.From.In(q.Zone).Format(layout), e.To.In(q.Zone).Format(layout)))
		}
		if len(n.ports) == 0 {
			note(n.Name, "it has no RDMA device")
		}
		if len(gaps) > 0 || len(n.ports) == 0 {
			blind++
		}
		for _, what := range q.limitsOf(n) {
			note(n.Name, what)
		}
	}
	sentences = []string{}
	for _, what := range order {
		sentences = append(sentences, hostlist.Fold(hosts[what])+": "+what)
	}
	return sentences, blind + len(q.Missing)
}

var unseenSources = map[view.Source]string{
	view.KernelLog: "the kernel's log was not read, so an Xid or a card's fault there is not known",
	view.Owners:    "not all processes on the devices were seen",
	view.Findings:  "health was not judged",
}

// limitsOf has what does not keep a node from being called healthy.
func (q *inquiry) limitsOf(n *Node) (limits []string) {
	for _, source := range n.unseen {
		if what := unseenSources[source]; what != "" {
			limits = append(limits, what)
		}
	}
	if slices.ContainsFunc(n.ports, func(p *port) bool { return p.main && p.saturated }) {
		limits = append(limits, "an error counter is stuck at its maximum")
	}
	if len(n.ports) > 0 && !slices.ContainsFunc(n.ports, func(p *port) bool { return p.watchesErrors }) {
		limits = append(limits, "the cards count no errors")
	}
	if n.omitted {
		limits = append(limits, "the most frequent events were left out; a shorter window has them")
	}
	switch {
	case n.skew.Value.Abs() > tolerance:
		limits = append(limits, "the clock is off, which has been allowed for")
	case n.lag != 0:
		limits = append(limits, "the clock seems to be off, so mind its times")
	}
	return limits
}
