package health

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
)

// This file judges whether each card is there, answers, and can be opened.

// silence says how a device has failed to answer: in this poll or, for a check, in any.
func (j *judge) silence(d *device) (late, failing bool) {
	if j.opts.Check && !d.secondary {
		return d.past.WasLate, d.past.WasFailing
	}
	return !d.Answered && !d.WaitsForLock(), d.Failing
}

func (j *judge) answer(d *device) {
	status := Critical
	switch {
	case j.opts.Check:
	case d.secondary:
		status = Warning // it may be on its way into a pod, and its card is judged in any case
	case d.past.Silent == 1 && d.past.Answered:
		status = Warning // a busy host can be that late
	}
	switch late, failing := j.silence(d); {
	case late:
		j.foundUnlessSettling(status, d.place, "did not answer within %v", j.opts.Input.Timeout)
	case failing:
		j.foundUnlessSettling(status, d.place, "failed every call")
	case isStalled(d.Device):
		j.found(Critical, d.place, "has left a command unanswered, after which its driver sends no more").do("reboot")
	case j.isWithin(flapQuiet.in(j.scope(d.place)), d.past.Reregistered):
		j.found(OK, d.place, "was registered anew by %s, as when its driver is reloaded", clock(d.past.Reregistered))
	}
}

func isStalled(d *node.Device) bool {
	name := vendors.Lookup(d.Driver).Stalled
	return name != "" && slices.ContainsFunc(d.Counted(), func(p *node.Port) bool {
		return slices.ContainsFunc(p.Counters, func(c node.Counter) bool { return c.Raw && c.Name == name && c.Value > 0 })
	})
}

// fatalLine needs evidence of a recovery, since this run may not be allowed to read the log, or the kernel
// may have overwritten the line.
func (j *judge) fatalLine(d *device) {
	for _, l := range d.FatalLines {
		if l.Time.After(d.past.Cleared) {
			at := l.Since
			if !at.After(d.past.Cleared) { // a flood that has gone on
				at = l.Time
			}
			j.found(Critical, d.place, "has not recovered since the kernel logged, at %s: %s", clock(at), withoutOrigin(l.Text)).
				happened(at.Add(-time.Millisecond).UTC(), at.UTC())
			return
		}
	}
	isOpen := func(c memory.Condition) bool {
		rebooted := j.last.Boot.ID != "" && j.at.Sub(c.Last) > j.last.Boot.Age
		return j.isAbout(c, d.place) && !rebooted && !d.past.Reregistered.After(c.Last)
	}
	if !d.Recovered && slices.ContainsFunc(j.held, isOpen) {
		j.keep(d.place)
	}
}

// withoutOrigin drops mlx5's "DRIVER ADDRESS: FUNCTION:LINE:(pid N): ", so that the ticket fits in a drain reason.
func withoutOrigin(line string) string {
	_, rest, _ := strings.Cut(line, ":(pid ")
	_, message, _ := strings.Cut(rest, "): ")
	return cmp.Or(message, line)
}

func (j *judge) placeOfGone(d memory.Missing) place {
	return place{placeOfDevice(d.Name, d.Address), d.Where, j.isOutside(membersOf(d)...)}
}

// isInDoubt waits for a second poll, since a device that is being renamed can be missing from one.
func (j *judge) isInDoubt(d memory.Missing) bool { return d.Polls == 1 && d.Watched && !j.opts.Check }

func (j *judge) isLent(d memory.Missing) bool {
	return slices.ContainsFunc(j.last.Deviceless, func(c node.DevicelessCard) bool {
		return c.Lent && c.PCIAddress == d.Address
	})
}

// missing holds a card against the host until it is back. A software device is made and deleted at will.
func (j *judge) missing() {
	const action = "read dmesg and lspci, and reseat the card; if it is to stay out, run rdmastat check -forget"
	for _, d := range j.gone {
		switch at := j.placeOfGone(d); {
		case j.ignores(at.Place) || j.isInDoubt(d):
		case j.isLent(d):
			j.found(OK, at, "has moved to a guest or a pod, and was not examined").happened(d.Seen, d.Missed)
		case j.opts.Check && d.Watched:
			j.found(Critical, at, "disappeared during the check").do(action)
		case d.Address != "" || j.remembers(d.Seen):
			j.foundUnlessSettling(Critical, at, "is gone; it was last seen at %s",
				text.Join(", on PCI ", clock(d.Seen), d.Address)).
				do(action).happened(d.Seen, d.Missed)
		}
	}
}

// uverbs waits for a second poll, since a new device gets its entry a moment late.
func (j *judge) uverbs(d *device) {
	if polls := d.past.Unopenable; !d.active || polls == 0 {
		return
	} else if polls == 1 && !j.opts.Check {
		j.keep(d.place)
		return
	}
	status := OK
	for _, other := range j.last.Devices {
		if other.Uverbs.Value && other.Driver == d.Driver {
			status = Critical
		} else if other.Uverbs.Value {
			status = max(status, Warning) // its driver may serve only the kernel
		}
	}
	if status != OK {
		j.foundUnlessSettling(status, d.place,
			"has no entry in /sys/class/infiniband_verbs as others have, so no program can open it")
	}
}

func (j *judge) drivers() {
	// A driver that is being reloaded leaves its card for a moment.
	if !j.opts.Check && j.memory.TroubledPolls() == 1 && j.span() > 0 {
		return
	}
	say := func(status Status, card node.UnboundCard, has string) {
		at := place{Place: placeOfDevice("", card.PCIAddress), where: &node.Where{PCIAddress: card.PCIAddress}}
		if !j.ignores(at.Place) {
			j.foundUnlessSettling(status, at, "the %s card at %s has %s", card.Vendor, card.PCIAddress, has)
		}
	}
	hasNone, lacking := len(j.last.Devices)+len(j.last.Excluded) == 0, Warning
	if hasNone && j.opts.Gate {
		lacking = Critical
	}
	for _, card := range j.last.Unbound {
		say(lacking, card, "no driver")
	}
	for _, card := range j.last.Deviceless {
		isGone := func(d memory.Missing) bool { return d.Address == card.PCIAddress }
		switch has := "the driver " + card.Driver + " and no RDMA device"; {
		case card.Lent || slices.ContainsFunc(j.gone, isGone):
		case card.Expected || hasNone && (!j.opts.Gate || vendors.AlwaysHasDevice(card.Driver)):
			say(lacking, card.UnboundCard, has)
		default:
			say(OK, card.UnboundCard, has)
		}
	}
}
