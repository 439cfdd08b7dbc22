package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func (j *judge) port(p *collector.PortStatus, all []*collector.PortStatus) {
	j.flaps(p)
	switch {
	case p.Number == collector.NoPort:
	case p.Active():
		j.members(p)
		j.rate(p, all)
		watched := p.Counts(metric.Errors) || p.Device.Whole != nil && p.Device.Whole.Counts(metric.Errors)
		if !watched && p.Device.Answered {
			j.found(OK, Errors, onPort(p), "shows no error counter to watch")
		}
	case p.State == "" && p.Device.Answered && !p.Device.Failing:
		j.found(Unknown, Visibility, onPort(p), `its state cannot be read; "rdmastat doctor" says why`)
	case p.State == "":
	case p.PhysState == collector.PhysDisabled:
		j.disabled(p)
		return
	default:
		j.found(Critical, State, onPort(p), "is %s%s", text.Join(", ", string(p.State), string(p.PhysState)), likelyCause(p))
	}
	j.saturated(p)
	if risen := j.risen(p, j.MaxErrors, metric.Errors); len(risen) > 0 {
		j.found(Warning, Errors, onPort(p), "%s", j.list(risen))
	}
}

func (j *judge) saturated(p *collector.PortStatus) {
	switch names := strings.Join(p.Saturated(), ", "); {
	case names == "":
	case p.SaturatedByWaiting():
		j.found(OK, Saturated, onPort(p), "stuck at the maximum until cleared: %s, which counts congestion", names)
	default:
		j.found(Warning, Saturated, onPort(p), "stuck at the maximum until cleared: %s", names)
	}
}

func (j *judge) members(p *collector.PortStatus) {
	if bond := p.BondStatus; bond != nil && len(bond.Down()) > 0 {
		j.found(Warning, State, onPort(p), "%s has %d of %s down: %s", p.Bond, len(bond.Down()),
			text.Plural(len(bond.Members), "member"), strings.Join(bond.Down(), ", "))
	}
}

func likelyCause(p *collector.PortStatus) string {
	switch {
	case p.PhysState == collector.PhysPolling:
		return "; nothing answers on the cable"
	case p.State == collector.StateInit && p.LinkLayer == collector.InfiniBand:
		return "; no subnet manager has configured it"
	}
	return ""
}

func (j *judge) disabled(p *collector.PortStatus) {
	switch {
	case p.Unused():
		j.found(OK, State, onPort(p), "is Disabled, and taken to be unused")
	case p.LinkLayer != collector.InfiniBand && p.HasCarried():
		j.found(Critical, State, onPort(p),
			"is %s, Disabled, and has carried traffic; it has lost its link or was switched off", p.State)
	case p.Device.Layout == collector.Switchdev: // it counts none of what its virtual functions send
		j.found(Critical, State, onPort(p), "is %s, Disabled, and is an uplink that had a link earlier", p.State)
	default:
		j.found(Warning, State, onPort(p), "is %s, Disabled, and had a link earlier; it was unplugged or switched off",
			p.State)
	}
}

func (j *judge) rate(p *collector.PortStatus, all []*collector.PortStatus) {
	fastest := p
	for _, other := range all {
		if other.Active() && other.Rate > fastest.Rate && sameModel(p, other) && sameBond(p.BondStatus, other.BondStatus) {
			fastest = other
		}
	}
	switch {
	case p.Rate == 0 && j.MinRate > 0:
		j.found(Unknown, Rate, onPort(p), "its rate cannot be read, expected at least %s", gigabits(j.MinRate))
	case p.Rate == 0:
	case p.Rate < j.MinRate:
		j.found(Critical, Rate, onPort(p), "runs at %s, expected at least %s", gigabits(p.Rate), gigabits(j.MinRate))
	case fastest != p:
		j.found(Warning, Siblings, onPort(p), "runs at %s, where %s of the same model runs at %s", gigabits(p.Rate),
			fastest.Name(), gigabits(fastest.Rate))
	}
}

// sameModel also asks for the same link layer, since one board often serves two networks at two
// speeds. A driver that names no model has only the ports of one device to compare.
func sameModel(a, b *collector.PortStatus) bool {
	x, y := a.Device, b.Device
	sameBoard := x.Driver == y.Driver && x.Model == y.Model && x.BoardID == y.BoardID && x.Model+x.BoardID != ""
	return a.LinkLayer == b.LinkLayer && (x == y || sameBoard && x.Virtual() == y.Virtual())
}

// sameBond keeps a bond from being held against a single link, or against one that sends on more members.
func sameBond(a, b *collector.BondStatus) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Mode == b.Mode && len(a.Members) == len(b.Members) && len(a.Down()) == len(b.Down())
}

func gigabits(rate float64) string { return fmt.Sprintf("%v Gb/s", rate/1e9) }

func (j *judge) flaps(p *collector.PortStatus) {
	risen := j.risen(p, 0, metric.LinkDowns, metric.CarrierDowns, metric.StateChanges)
	switch {
	case slices.ContainsFunc(risen, func(c collector.Counter) bool { return c.Meaning != metric.StateChanges }):
		j.found(Critical, Flaps, onPort(p), "the link went down: %s", j.list(risen))
	case len(risen) > 0:
		j.found(Warning, Flaps, onPort(p), "the state changed: %s", j.list(risen))
	}
}

func (j *judge) list(counters []collector.Counter) string {
	parts := make([]string, len(counters))
	for i, c := range counters {
		parts[i] = fmt.Sprintf("%v +%d", c, c.Rise.Value)
	}
	return fmt.Sprintf("%s in %v", strings.Join(parts, ", "), j.Span().Round(100*time.Millisecond))
}
