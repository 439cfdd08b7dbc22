package incident

import (
	"fmt"
	"slices"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/text"
)

// fewSilent counts the nodes that may be down. It is 0 if they are so many that the fault may be in asking them.
func (q *inquiry) fewSilent() int {
	silent := count(q.Missing, func(m Missing) bool { return m.Silent })
	if silent > max(1, min(4, len(q.Nodes)/8), len(q.Nodes)/50) {
		return 0
	}
	return silent
}

// blameSilent prefers those next to the nodes that lost a peer, since ranks and rings mostly follow the names.
func (q *inquiry) blameSilent(why string, r rank, bereft map[*Node]bool) {
	silent := slices.DeleteFunc(slices.Clone(q.Missing), func(m Missing) bool { return !m.Silent })
	isApart := func(m Missing) bool {
		i, _ := slices.BinarySearchFunc(q.Nodes, m.Host, func(n *Node, name string) int {
			return text.CompareNames(n.Name, name)
		})
		return !bereft[q.Nodes[i%len(q.Nodes)]] && !bereft[q.Nodes[(i+len(q.Nodes)-1)%len(q.Nodes)]]
	}
	if len(bereft) > 0 && count(silent, isApart) < len(silent) {
		silent = slices.DeleteFunc(silent, isApart)
	}
	for _, m := range silent {
		q.add(sign{
			place: place{host: m.Host}, answer: Host, rank: r, action: "read the node's console and its BMC's log",
			text: fmt.Sprintf("it does not answer (%s), and %s", m.Reason, why),
		})
	}
}

// quietEnd looks at a failure that nothing has explained. A rank may have gone first, or a node gone silent.
func (q *inquiry) quietEnd() {
	if len(q.left) > 0 || slices.ContainsFunc(q.signs, func(s sign) bool { return s.rank >= inferred }) {
		return
	}
	if q.Job.State == "NODE_FAIL" {
		if q.fewSilent() > 0 {
			q.blameSilent("Slurm says that a node failed", inferred, nil)
		} else {
			q.doubts = append(q.doubts, "Slurm says that a node failed, and no history tells which; see its controller's log")
		}
		return
	}
	stop, team := q.lastStop(), q.teams[q.largest]
	died := q.hasDied(q.largest)
	if stop.IsZero() || !died && q.Job.State != "" || len(q.victims) > 0 {
		return
	}
	gone := q.firstToLeave(&incident{team: q.largest, began: view.Span{From: stop, To: stop.Add(tolerance)}}, team)
	switch gone = slices.DeleteFunc(gone, func(d departure) bool { return d.order == perhaps }); {
	case len(gone) > 0 && len(gone) <= max(1, len(team)/20) && len(team) > 2:
		q.left = gone[:1]
	case len(gone) == 0 && died && q.Job.State == "" && q.fewSilent() > 0: // Slurm would have noticed
		q.blameSilent("the traffic of its peers stopped at "+q.clock(stop), worsened, nil)
	}
}

func (q *inquiry) hasDied(team string) bool { return q.logged || q.Job.failed() || q.died[team] }
