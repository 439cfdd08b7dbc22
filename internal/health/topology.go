package health

import (
	"slices"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file notes where a port is plugged in. None of it is a fault by itself.

func (j *judge) topology() {
	if !j.opts.Check {
		return // only a check gets the notes
	}
	for i := range j.ports {
		j.neighbour(&j.ports[i])
	}
	j.placement()
}

func (j *judge) neighbour(p *port) {
	for _, c := range p.Where.Cables() {
		if was := c.Before; was != nil && j.remembers(was.Replaced) {
			at := p.place
			at.where = at.where.Member(c.Netdev)
			j.found(OK, at, "leads to %s %s, and until %s led to %s %s", c.Switch, c.SwitchPort, clock(was.Seen),
				was.Switch, was.SwitchPort).blames(node.BlameLink).happened(was.Seen, was.Replaced)
		}
	}
}

var placements = []struct {
	meaning metric.Meaning
	name    string
}{{metric.IOMMU, "the IOMMU mode"}, {metric.GPUPath, "the GPU path"}, {metric.ACS, "ACS"}}

func (j *judge) placement() {
	for _, siblings := range j.cardsByKin() {
		for _, aspect := range placements {
			value := func(d *device) string { return d.Text(aspect.meaning) }
			known := slices.DeleteFunc(slices.Clone(siblings), func(d *device) bool { return value(d) == "" })
			if len(known) > 0 {
				j.noteOutliers(known, aspect.name, value)
			}
		}
	}
}

func (j *judge) noteOutliers(cards []*device, aspect string, value func(*device) string) {
	usual, wins := mostCommon(cards, value)
	for _, d := range cards {
		switch {
		case value(d) == value(usual):
		case wins:
			j.found(OK, d.place, "has %s %s, where %s has %s", aspect, value(d), usual.Name, value(usual))
		default:
			j.found(OK, onHost, "%s has %s %s, and %s has %s", usual.Name, aspect, value(usual), d.Name, value(d))
			return
		}
	}
}

// cardsByKin groups the devices that have an active port.
func (j *judge) cardsByKin() (groups [][]*device) {
	index := map[kinship]int{}
	for _, p := range j.ports {
		if !p.Active() {
			continue
		}
		i, known := index[p.kinship()]
		if !known {
			i, groups = len(groups), append(groups, nil)
			index[p.kinship()] = i
		}
		if !slices.Contains(groups[i], p.device) {
			groups[i] = append(groups[i], p.device)
		}
	}
	return groups
}
