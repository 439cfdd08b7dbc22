package incident

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rdmastat/rdmastat/internal/host/text"
)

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
	if dying := q.dyingPort(in); dying != nil {
		name(dying.place(), 1, "its link had begun to count errors when retries on its rail went unanswered")
		return
	}
	if centre.host != "" && centre.node == nil {
		s.answer = Host
		name(centre, 2, "it gave no history, and all the first errors in the log touch it")
		return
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
			return
		}
		if len(peers) == 1 {
			others, _ := in.portsOf(peers[0])
			for _, p := range others[:min(len(others), 1)] {
				name(p.place(), 1, "it is the other end of the only connection that failed")
			}
		}
		return
	}
	// One that is in a bad way anyhow is likelier than its peers.
	ailing := map[*port]bool{}
	for _, s := range q.signs {
		ailing[s.port] = ailing[s.port] || s.rank >= old
	}
	var first []*failure
	for _, f := range in.first {
		if ailing[f.port] || f.port.damaged.lasted() {
			first = append(first, f)
		}
	}
	why := "its retries were among the first to go unanswered, while all processes were still there"
	switch {
	case in.hasHub():
		first, s.action = in.first[:1], "give -log to be sure; "+testPath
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

// dyingPort returns the one port of a failed rail whose link had begun to count errors, or nil. It may have
// had nothing under way itself.
func (q *inquiry) dyingPort(in *incident) (dying *port) {
	if len(in.first) > fewPorts {
		return nil
	}
	for _, f := range in.first {
		for _, p := range q.rails[f.port.rail] {
			switch s := p.damaged; {
			case p == dying, p.node.team != in.team:
			case !s.began, s.From.After(in.began.To), s.To.Before(in.began.From.Add(-giveUp)):
			case dying != nil:
				return nil
			default:
				dying = p
			}
		}
	}
	return dying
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
		if i := slices.IndexFunc(in.first, func(f *failure) bool { return f.port.node == far.node }); i >= 0 {
			far.port = cmp.Or(far.port, in.first[i].port)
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
