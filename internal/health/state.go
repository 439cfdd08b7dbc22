package health

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file judges whether a port has its link.

func (j *judge) state(p *port) {
	switch {
	case p.State == "":
	case p.NoCarrier:
		j.foundUnlessSettling(Critical, p.place, "has no carrier on %s", p.Netdev).do("reboot, or have the instance replaced")
	case p.Active():
		j.members(p)
	default:
		j.inactive(p)
	}
}

func (j *judge) inactive(p *port) {
	const unused = "and taken to be unused"
	states, itsNetdev := text.Join(", ", string(p.State), string(p.PhysState)), text.Join(" ", "its netdev", p.Netdev)
	switch {
	case p.past.Retired && p.State == node.StateDown:
		j.found(OK, p.place, "is %s, %s since its past was cleared", states, unused)
	case j.isSpare(p):
		j.found(OK, p.place, "is Polling, has had no link, and is taken to be unused")
	case p.PhysState == node.PhysDisabled && !j.hadLink(p) && !p.wasUsed():
		j.found(OK, p.place, "is Disabled, %s", unused)
	case !p.past.Lost && (p.SetDown || j.isWithin(option.Duration(memory.BringUp), p.past.SetDown)):
		j.foundUnlessSettling(Warning, p.place, "is %s, since %s was set down", states, itsNetdev).
			blames(node.BlameHost).do("set the netdev up; if it is to stay down, run rdmastat check -forget")
	case p.PhysState == node.PhysDisabled:
		j.disabled(p)
	case p.State == node.StateInit && (p.Device.Protocol == "iw" || p.Device.Protocol == "usnic"):
		j.foundUnlessSettling(Warning, p.place, "is INIT: %s has a link and no IPv4 address", itsNetdev).
			blames(node.BlameHost).do("give the netdev its IP address")
	case p.State == node.StateInit && p.LinkLayer == node.InfiniBand:
		j.foundUnlessSettling(Critical, p.place, "is %s; no subnet manager has configured it", states).
			do("check the subnet manager with sminfo")
	case p.PhysState == node.PhysPolling:
		j.foundUnlessSettling(Critical, p.place, "is %s%s", states, cmp.Or(p.downReasons(), "; nothing answers on the cable"))
	default:
		j.foundUnlessSettling(Critical, p.place, "is %s%s", states, p.downReasons())
	}
}

func (j *judge) members(p *port) {
	if bond := p.BondStatus; bond != nil && len(bond.Down()) > 0 {
		at := p.place
		if down := bond.Down(); len(down) == 1 {
			at.where = at.where.Member(down[0])
		}
		j.foundUnlessSettling(Warning, at, "%s has %d of %s down: %s%s", p.Bond, len(bond.Down()),
			text.Plural(len(bond.Members), "member"), strings.Join(bond.Down(), ", "), p.downReasons())
	}
}

// downReasons gives the drivers' words, to follow a message.
func (p *port) downReasons() (reasons string) {
	for d := range p.details() {
		if reason, ok := d.Find(metric.DownReason); ok {
			reasons += "; " + text.Join(": ", d.Netdev, reason.Text())
		}
	}
	return reasons
}

// details are the slow readings about the port.
func (p *port) details() iter.Seq[*node.Detail] {
	return func(yield func(*node.Detail) bool) {
		for i := range p.device.Details {
			if d := &p.device.Details[i]; d.Port == p.Number && !yield(d) {
				return
			}
		}
	}
}

// isSpare recognizes an InfiniBand port that was never cabled, which polls as one with a dead cable
// does. It has no past, and either its card works through another port, or the expected groups
// describe the host without it.
func (j *judge) isSpare(p *port) bool {
	if p.PhysState != node.PhysPolling || p.LinkLayer != node.InfiniBand || p.Device.Virtual() ||
		p.HasCarried() || p.WentDown() || !p.past.Active.IsZero() {
		return false
	}
	return p.place.outside || slices.ContainsFunc(j.ports, func(other port) bool {
		return other.Active() && (other.device == p.device || node.SameCard(other.Device.PCIAddress, p.Device.PCIAddress))
	})
}

// wasUsed does not age. An InfiniBand port that counts no loss of its link was switched off before it had one.
func (p *port) wasUsed() bool {
	return !p.past.Used.IsZero() || !p.Counts(metric.PacketsIn) && p.device.IsHeld() ||
		p.HasCarried() && !p.pollsWithoutCarrier() && (p.LinkLayer != node.InfiniBand || p.WentDown()) ||
		p.Device.Layout == node.Switchdev && !p.past.Active.IsZero() // it counts none of what its functions send
}

func (j *judge) hadLink(p *port) bool {
	return j.remembers(p.past.Active) || p.WentDown() && p.LinkLayer != node.InfiniBand && !p.pollsWithoutCarrier()
}

// pollsWithoutCarrier says that Disabled can only mean switched off.
func (p *port) pollsWithoutCarrier() bool { return vendors.Lookup(p.Device.Driver).PollsWithoutCarrier }

// disabled goes by the port's past, since most drivers show a lost link and an unused port alike. On
// InfiniBand that is a cable pulled at this end.
func (j *judge) disabled(p *port) {
	say := func(status Status, past string) *finding {
		return j.foundUnlessSettling(status, p.place, "is %s, Disabled, and %s%s", p.State, past, p.downReasons()).
			do(j.rule.action + "; if it is to stay out, run rdmastat check -forget")
	}
	switch {
	case p.pollsWithoutCarrier() && !p.past.Lost:
		say(Warning, "had a link earlier; it was switched off").blames(node.BlameHost)
	case p.wasUsed():
		say(Critical, "was in use; it has lost its link or was switched off")
	case p.LinkLayer == node.InfiniBand || p.Device.Layout == node.Switchdev:
		say(Critical, "had a link earlier; it was unplugged or switched off")
	default:
		say(Warning, "had a link earlier; it was unplugged or switched off")
	}
}
