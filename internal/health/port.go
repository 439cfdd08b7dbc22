package health

import (
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func (j *judge) port(p port) {
	if p.Number == node.NoPort {
		j.saturated(p) // its counters are judged with its device
		return
	}
	j.counters(p.place(), p.memory)
	switch {
	case p.Active():
		j.members(p)
		j.bitErrorRate(p)
		j.optics(p)
		j.unwatched(p)
	case p.State == "" && p.Device.Answered && !p.Device.Failing:
		j.found(Unknown, Visibility, p.place(), `its state cannot be read; "rdmastat doctor" says why`)
	case p.State == "":
	case p.PhysState == node.PhysDisabled:
		j.disabled(p)
		return
	case j.isSpare(p):
		j.found(OK, State, p.place(), "is Polling, has had no link, and is taken to be unused")
		return
	case p.State == node.StateInit && (p.Device.Protocol == "iw" || p.Device.Protocol == "usnic"):
		j.foundUnlessSettling(Warning, State, p.place(), "is INIT: %s has a link and no IPv4 address",
			text.Join(" ", "its netdev", p.Netdev))
	default:
		j.foundUnlessSettling(Critical, State, p.place(), "is %s%s",
			text.Join(", ", string(p.State), string(p.PhysState)), likelyCause(p))
	}
	j.heat(p.Device, p.Number)
	j.saturated(p)
}

func (j *judge) unwatched(p port) {
	if !j.opts.Check || !p.Device.Answered || p.Counts(metric.Errors) {
		return
	}
	if whole := p.Device.Whole; whole == nil || !whole.Counts(metric.Errors) {
		j.found(OK, Errors, p.place(), "shows no error counter to watch")
	}
}

func (j *judge) saturated(p port) {
	switch names := strings.Join(p.Saturated(), ", "); {
	case names == "":
	case p.SaturatedByWaiting():
		j.found(OK, Saturated, p.place(), "stuck at the maximum until cleared: %s, which counts congestion", names)
	default:
		j.found(Warning, Saturated, p.place(), "stuck at the maximum until cleared: %s", names)
	}
}

func (j *judge) members(p port) {
	if bond := p.BondStatus; bond != nil && len(bond.Down()) > 0 {
		j.foundUnlessSettling(Warning, State, p.place(), "%s has %d of %s down: %s%s", p.Bond, len(bond.Down()),
			text.Plural(len(bond.Members), "member"), strings.Join(bond.Down(), ", "), downReasons(p))
	}
}

func likelyCause(p port) string {
	switch reasons := downReasons(p); {
	case reasons != "":
		return reasons
	case p.PhysState == node.PhysPolling:
		return "; nothing answers on the cable"
	case p.State == node.StateInit && p.LinkLayer == node.InfiniBand:
		return "; no subnet manager has configured it"
	}
	return ""
}

// downReasons gives the drivers' words, to follow a message.
func downReasons(p port) (reasons string) {
	for _, d := range p.Device.Details {
		if reason, ok := d.Find(metric.DownReason); ok && d.Port == p.Number {
			reasons += "; " + text.Join(": ", d.Netdev, reason.Text())
		}
	}
	return reasons
}

// isSpare recognizes an InfiniBand port that was never cabled, which polls as one with a dead cable
// does. It has no past, and either its card works through another port, or the expected groups
// describe the host without it.
func (j *judge) isSpare(p port) bool {
	if p.PhysState != node.PhysPolling || p.LinkLayer != node.InfiniBand || p.Device.Virtual() ||
		p.HasCarried() || p.WentDown() || j.remembers(p.memory.Active) {
		return false
	}
	return len(j.groups) > 0 && p.group == nil || slices.ContainsFunc(j.ports, func(other port) bool {
		return other.Active() && (other.Device == p.Device || sameCard(other.Device.PCIAddress, p.Device.PCIAddress))
	})
}

// disabled goes by the port's past, since most Ethernet drivers show a lost link and an unused port alike.
func (j *judge) disabled(p port) {
	say := func(status Status, past string) {
		j.foundUnlessSettling(status, State, p.place(), "is %s, Disabled, and %s%s", p.State, past, downReasons(p))
	}
	const lost = "; it has lost its link or was switched off"
	ambiguous := !p.PollsWithoutLink()
	switch {
	case ambiguous && p.HasCarried():
		say(Critical, "has carried traffic"+lost)
	case ambiguous && (j.remembers(p.memory.Used) || !p.Counts(metric.PacketsIn) && isHeld(p.Device)):
		say(Critical, "was in use"+lost)
	case p.Unused() && !j.remembers(p.memory.Active):
		j.found(OK, State, p.place(), "is Disabled, and taken to be unused")
	case p.Device.Layout == node.Switchdev: // it counts none of what its virtual functions send
		say(Critical, "is an uplink that had a link earlier")
	default:
		say(Warning, "had a link earlier; it was unplugged or switched off")
	}
}
