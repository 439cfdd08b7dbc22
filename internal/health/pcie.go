package health

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/node"
)

// pcie passes over virtual functions, whose link is their card's or a hypervisor's invention, and over
// idle cards, which may slow their link to save power.
func (j *judge) pcie(d *device) {
	if d.Virtual() || !d.active {
		return
	}
	rate, faults, status, action := d.BusRate(), d.PCIePath.Faults(), Warning, j.rule.action
	isCrawling := func(h node.PCIeHop) bool { return memory.IsGross(h.Bandwidth(), h.Best().Bandwidth()) }
	switch best := d.past.Bus; {
	case slices.ContainsFunc(d.PCIePath, isCrawling):
		status = Critical
	case memory.IsGross(rate, best.Rate):
		status, action = Critical, action+"; if that is meant, run rdmastat check -forget"
		faults = append(faults,
			fmt.Sprintf("PCIe carries %.0f Gb/s, and carried %.0f until %s", rate, best.Rate, clock(best.Seen)))
	case len(faults) > 0: // without one, the slot was built so
		if sibling := j.fasterBus(d); sibling != nil {
			status = Critical
			faults = append(faults, fmt.Sprintf("that is %.0f Gb/s, where %s has %.0f", rate, sibling.Name, sibling.BusRate()))
		}
	}
	if len(faults) > 0 {
		j.found(status, d.place, "%s", strings.Join(faults, "; ")).do(action)
	} else if j.opts.Check && d.PCIePath.Limit() != "" {
		j.found(OK, d.place, "%s", d.PCIePath.Limit())
	}
}

// fasterBus returns a card of the same model whose way to the CPU carries four times as much, or nil.
func (j *judge) fasterBus(d *device) *device {
	for i := range j.devices {
		other := &j.devices[i]
		if other.active && d.Model != "" && other.Model == d.Model && other.BoardID == d.BoardID &&
			memory.IsGross(d.BusRate(), other.BusRate()) {
			return other
		}
	}
	return nil
}
