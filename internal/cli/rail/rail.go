// Package rail finds the ports that carry far less traffic than their siblings, for top and report.
package rail

import (
	"slices"

	"github.com/rdmastat/rdmastat/internal/node"
)

const (
	// A port is low if it carries less than this share of its siblings' median.
	lowShare = 0.25
	// floor is the least median that counts as load, in bytes per second. It is 1 Gb/s, far above
	// what the management traffic of an idle host comes to.
	floor = 1e9 / 8
)

// Kind is what sibling ports have in common. One model often serves two networks at two speeds.
// Ports of the zero Kind are not compared.
type Kind struct {
	linkLayer, driver, model, board string
	virtual                         bool
	rate                            float64
}

// KindOf returns the zero Kind unless the port is an active link.
func KindOf(p *node.Port) Kind {
	if p.Role != node.Link || !p.Active() {
		return Kind{}
	}
	d := p.Device
	return Kind{p.LinkLayer, d.Driver, d.Model, d.BoardID, d.Virtual(), p.Rate}
}

// Load is what a port carried over some time, received and sent together.
type Load struct {
	Kind           Kind
	BytesPerSecond float64
}

// Low returns the ports that carry far less than their siblings, each with the median load of its
// kind. More than half of the siblings must be busy, since a job that has half of a node's GPUs uses
// half of its rails, and one port of two is often a standby.
func Low[Port comparable](loads map[Port]Load) map[Port]float64 {
	byKind := map[Kind][]float64{}
	for _, l := range loads {
		byKind[l.Kind] = append(byKind[l.Kind], l.BytesPerSecond)
	}
	for _, rates := range byKind {
		slices.Sort(rates)
	}
	low := map[Port]float64{}
	for port, l := range loads {
		rates := byKind[l.Kind]
		median := rates[(len(rates)-1)/2]
		if l.Kind != (Kind{}) && median >= floor && l.BytesPerSecond < lowShare*median {
			low[port] = median
		}
	}
	return low
}
