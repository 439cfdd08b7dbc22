package health

import (
	"fmt"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/node"
)

// This file judges how fast a port's link is.

// kinship is what ports must have in common to be held against each other. One board often serves
// two networks at two speeds, and a bond is not held against a single link.
type kinship struct {
	group                           *group
	linkLayer, driver, model, board string
	virtual                         bool
	// device is set where the driver names no model, and only one device's ports can be compared.
	device               *node.Device
	bondMode             string
	members, membersDown int
}

func (p *port) kinship() kinship {
	d := p.Device
	k := kinship{
		group: p.group, linkLayer: p.LinkLayer, driver: d.Driver, model: d.Model, board: d.BoardID, virtual: d.Virtual(),
	}
	if d.Model == "" && d.BoardID == "" {
		k.device = p.device.Device
	}
	if b := p.BondStatus; b != nil {
		k.bondMode, k.members, k.membersDown = b.Mode, len(b.Members), len(b.Down())
	}
	return k
}

func (j *judge) rate(p *port) {
	switch expected := max(j.opts.MinRate, j.expectedRate(p)); {
	case !p.Active() || p.Rate >= expected:
	case p.Rate > 0:
		j.foundUnlessSettling(Critical, p.place, "runs at %s, expected at least %s", gigabits(p.Rate), gigabits(expected))
	case p.device.Answered:
		j.found(Unknown, p.place, "its rate cannot be read, expected at least %s", gigabits(expected))
	}
}

// hasNoBar reports whether the port runs at a rate of which its operator has said nothing.
func (j *judge) hasNoBar(p *port) bool {
	return p.Active() && p.Rate > 0 && p.Rate >= j.opts.MinRate && j.expectedRate(p) == 0
}

func statusBelow(rate, due float64) Status {
	if memory.IsGross(rate, due) {
		return Critical
	}
	return Warning
}

func (j *judge) siblings() {
	j.compareRates()
	if !j.settling {
		return
	}
	best := j.bestRate()
	for _, p := range j.ports {
		if p.Active() && p.Rate < best {
			j.keep(p.place) // its siblings may have yet to come up
		}
	}
}

// bestRate is the highest that any of the ports has had.
func (j *judge) bestRate() (rate float64) {
	for _, p := range j.ports {
		rate = max(rate, p.past.Best.Rate)
	}
	return rate
}

func (j *judge) compareRates() {
	first := slices.IndexFunc(j.ports, func(p port) bool { return p.Active() })
	if !slices.ContainsFunc(j.ports, func(p port) bool { return p.Active() && p.Rate != j.ports[first].Rate }) {
		return // as on the usual host, whose links all have one rate
	}
	fastest := map[kinship]*port{}
	for i := range j.ports {
		p := &j.ports[i]
		if kin := p.kinship(); p.Active() && (fastest[kin] == nil || p.Rate > fastest[kin].Rate) {
			fastest[kin] = p
		}
	}
	for i := range j.ports {
		p := &j.ports[i]
		if sibling := fastest[p.kinship()]; j.hasNoBar(p) && p.Rate < sibling.Rate {
			j.foundUnlessSettling(statusBelow(p.Rate, sibling.Rate), p.place,
				"runs at %s, where %s of the same model runs at %s", gigabits(p.Rate), sibling.Name(), gigabits(sibling.Rate))
		}
	}
}

func (j *judge) slowed(p *port) {
	best := p.past.Best
	if p.Rate >= best.Rate || !j.hasNoBar(p) || p.BondStatus != nil && len(p.BondStatus.Down()) > 0 {
		return
	}
	status := statusBelow(p.Rate, best.Rate)
	if (status == Critical || j.remembers(best.Seen)) && !j.hasFound(siblings, p.place, status) {
		j.foundUnlessSettling(status, p.place, "runs at %s, and ran at %s until %s",
			gigabits(p.Rate), gigabits(best.Rate), clock(best.Seen)).happened(best.Seen, time.Time{})
	}
}

func gigabits(rate float64) string { return fmt.Sprintf("%v Gb/s", rate/1e9) }
