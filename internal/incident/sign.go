package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// rank says how well a sign explains what happened.
type rank int

const (
	aside    rank = iota // it did not touch the job
	odd                  // it differs from its peers
	old                  // a fault that was there before, and did not change
	survived             // a passing fault, after which the job went on
	slowing              // it held the job back, from the start or for no known reason
	worsened             // the same, and it began while the job ran
	inferred             // the errors or the silence of others point at it
	stopping             // a fault of its own, at which the traffic stopped
)

// place is a port, or a whole node. One that gave no history has only its name.
type place struct {
	host string
	node *Node
	port *port
}

func (n *Node) place() place { return place{n.Name, n, nil} }
func (p *port) place() place { return place{p.node.Name, p.node, p} }

func (p place) name() string {
	if p.port == nil {
		return p.host
	}
	return p.host + " " + p.port.Name()
}

func (p place) team() string {
	if p.node == nil {
		return ""
	}
	return p.node.team
}

func (p place) compare(other place) int { return text.CompareNames(p.name(), other.name()) }

// sign is one piece of evidence about a place.
type sign struct {
	place
	answer Answer
	rank   rank
	// when encloses its beginning, on the common clock. It is zero for what was always so.
	when view.Span
	// weight orders signs of one rank.
	weight       float64
	text, action string
	// usual names a check whose finding is by design if most nodes have it, such as a slower network for storage.
	usual string
	// gone names a device that had left before the window, and so has no port.
	gone      string
	goneWhere *node.Where
}

func (q *inquiry) add(s sign) {
	if s.node != nil {
		s.when = view.Span{From: s.node.common(s.when.From), To: s.node.common(s.when.To)}
	}
	q.signs = append(q.signs, s)
}

// suspect is a place with all its signs. The strongest is its own.
type suspect struct {
	sign
	all []sign
}

func compareSigns(a, b sign) int {
	return cmp.Or(cmp.Compare(b.rank, a.rank), cmp.Compare(b.weight, a.weight))
}

// collect returns the likeliest first. Among equals, that is the one with more signs, and then the earlier.
func collect(signs []sign) (suspects []suspect) {
	index := map[place]int{}
	for _, s := range signs {
		if _, known := index[s.place]; !known {
			index[s.place], suspects = len(suspects), append(suspects, suspect{})
		}
		suspects[index[s.place]].all = append(suspects[index[s.place]].all, s)
	}
	for i := range suspects {
		slices.SortStableFunc(suspects[i].all, compareSigns)
		suspects[i].sign = suspects[i].all[0]
	}
	slices.SortStableFunc(suspects, func(a, b suspect) int {
		return cmp.Or(compareSigns(a.sign, b.sign), cmp.Compare(len(b.all), len(a.all)),
			a.when.To.Truncate(time.Second).Compare(b.when.To.Truncate(time.Second)), a.compare(b.place))
	})
	return suspects
}

// maxEvidence bounds that of a party.
const maxEvidence = 8

func (s suspect) party() Party {
	p := Party{Host: s.host, Device: s.gone, Where: s.goneWhere}
	if s.port != nil {
		p.Device, p.Port, p.Where = s.port.Device, s.port.Port.Port, s.port.Where
	}
	for _, one := range s.all {
		if p.Action = cmp.Or(p.Action, one.action); len(p.Evidence) < maxEvidence && !slices.Contains(p.Evidence, one.text) {
			p.Evidence = append(p.Evidence, one.text)
		}
	}
	return p
}
