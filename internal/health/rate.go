package health

import (
	"fmt"
	"slices"

	"github.com/rdmastat/rdmastat/internal/node"
)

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

func (p port) kinship() kinship {
	d := p.Device
	k := kinship{
		group: p.group, linkLayer: p.LinkLayer, driver: d.Driver, model: d.Model, board: d.BoardID, virtual: d.Virtual(),
	}
	if d.Model == "" && d.BoardID == "" {
		k.device = d
	}
	if b := p.BondStatus; b != nil {
		k.bondMode, k.members, k.membersDown = b.Mode, len(b.Members), len(b.Down())
	}
	return k
}

func (j *judge) rates() {
	fastest := j.fastestOfEachKin()
	for _, p := range j.ports {
		if !p.Active() {
			continue
		}
		expected := max(j.opts.MinRate, j.expectedRate(p))
		var sibling port
		if fastest != nil {
			sibling = fastest[p.kinship()]
		}
		switch {
		case p.Rate == 0 && expected > 0 && p.Device.Answered:
			j.found(Unknown, Rate, p.place(), "its rate cannot be read, expected at least %s", gigabits(expected))
		case p.Rate == 0:
		case p.Rate < expected:
			j.foundUnlessSettling(Critical, Rate, p.place(), "runs at %s, expected at least %s",
				gigabits(p.Rate), gigabits(expected))
		case j.expectedRate(p) > 0: // it is as fast as its operator wants it
		case fastest != nil && p.Rate < sibling.Rate && !j.skip[Siblings]:
			j.foundUnlessSettling(Warning, Siblings, p.place(), "runs at %s, where %s of the same model runs at %s",
				gigabits(p.Rate), sibling.Name(), gigabits(sibling.Rate))
		case p.BondStatus != nil && len(p.BondStatus.Down()) > 0: // which has its own finding
		case p.Rate < p.memory.Rate && j.remembers(p.memory.RateSeen):
			j.foundUnlessSettling(Warning, Slowed, p.place(), "runs at %s, and ran at %s until %s",
				gigabits(p.Rate), gigabits(p.memory.Rate), j.clock(p.memory.RateSeen))
		}
	}
}

// fastestOfEachKin returns nil for the usual host, whose links all have one rate.
func (j *judge) fastestOfEachKin() map[kinship]port {
	first := slices.IndexFunc(j.ports, port.Active)
	if !slices.ContainsFunc(j.ports, func(p port) bool { return p.Active() && p.Rate != j.ports[first].Rate }) {
		return nil
	}
	fastest := map[kinship]port{}
	for _, p := range j.ports {
		if kin := p.kinship(); p.Active() && (fastest[kin].Port == nil || p.Rate > fastest[kin].Rate) {
			fastest[kin] = p
		}
	}
	return fastest
}

func gigabits(rate float64) string { return fmt.Sprintf("%v Gb/s", rate/1e9) }
