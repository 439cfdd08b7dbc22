package history

import (
	"cmp"
	"slices"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// This file follows which card a name stands for, and where its cables lead.

// addressOf is "" where it does not tell one device from the others, as a sub-function has its card's.
func addressOf(f *view.Facts) string {
	if f.Where == nil || f.Virtual {
		return ""
	}
	return f.Where.PCIAddress
}

// followRename reports whether a port whose name has gone is there under another. It marks both names as told.
func (r *reader) followRename(p *portReader, told map[string]bool) bool {
	address := addressOf(&p.facts)
	i := slices.IndexFunc(r.layout.Ports, func(l portLayout) bool { return addressOf(&l.Facts) == address })
	if address == "" || i < 0 {
		return false
	}
	old, name := p.place.Device, r.layout.Ports[i].Device
	if !told[old] {
		r.endSilence(old, r.last.time)
		r.emitChange(node.Event{Device: old, Name: "name", Old: old, New: name, Message: "the device is now " + name}, 0)
	}
	told[old], told[name], p.link = true, true, link{}
	return true
}

// followAddress starts anew when a name has passed to another card, as after a boot without one of them.
func (r *reader) followAddress(p *portReader, l *portLayout) {
	if old, address := addressOf(&p.facts), addressOf(&l.Facts); old != "" && address != "" && old != address {
		e := p.event("", "pci_address")
		e.Old, e.New, e.Message = old, address, "the name has passed from the card at "+old+" to that at "+address
		r.emitChange(e, 0)
		p.facts, p.gids, p.lid, p.link = view.Facts{}, nil, 0, link{}
	}
}

// followCables tells of each cable by itself, since the members of a bond are heard one after another.
func (r *reader) followCables(p *portReader, was, now *node.Where) *node.Where {
	if was == nil || now == nil {
		return cmp.Or(now, was)
	}
	where := *now
	if where.Switch == "" {
		where.Switch, where.SwitchPort = was.Switch, was.SwitchPort
	}
	where.CableSerial = cmp.Or(where.CableSerial, was.CableSerial)
	for _, c := range where.Cables() {
		for _, old := range was.Cables() {
			if old.Netdev == c.Netdev {
				r.compareCable(p, old, c)
			}
		}
	}
	return &where
}

func (r *reader) compareCable(p *portReader, old, c node.Cable) {
	unseenFor := r.layout.SlowInterval
	compare := func(name, before, after string) {
		if e := p.event("", name); before != "" && after != "" && before != after {
			e.Old, e.New = before, after
			e.Message = text.Join(" ", c.Netdev, name, "changed from", before, "to", after)
			r.emitChange(e, unseenFor)
		}
	}
	compare("cable", old.Serial, c.Serial)
	// The cable may have been moved long before the new far end was heard, or listed.
	if b := c.Before; b != nil && b.Switch == old.Switch && b.SwitchPort == old.SwitchPort && !b.Seen.IsZero() {
		unseenFor = r.bounds.From.Sub(b.Seen)
	}
	compare("neighbour", text.Join(" ", old.Switch, old.SwitchPort), text.Join(" ", c.Switch, c.SwitchPort))
}
