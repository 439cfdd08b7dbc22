package health

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// This file finds out which of the remembered devices are those of a poll.

// known is a device of this poll with its memory.
type known struct {
	*node.Device
	memory *deviceMemory
}

// recall pairs the devices with their memories, and makes those that are lacking.
func (e *Engine) recall(devices []*node.Device) []known {
	unchanged := slices.EqualFunc(e.present, devices, func(m *deviceMemory, d *node.Device) bool {
		return m.identity == d.Identity
	})
	if !unchanged {
		e.dropIfOtherHardware(devices)
		e.present, e.urgent = e.identify(devices), true
	}
	pairs := make([]known, len(devices))
	for i, d := range devices {
		pairs[i] = known{d, e.present[i]}
	}
	return pairs
}

// likenesses are the ways to know a device again, the surest first. A name can pass to another card
// when one drops off the bus, so it is enough only where an address is lacking.
var likenesses = []struct {
	key            func(*deviceMemory) string
	withoutAddress bool
}{
	{key: func(d *deviceMemory) string { return d.Name + " " + d.GUID + " " + d.Address }},
	{key: func(d *deviceMemory) string { return d.GUID }},
	{key: func(d *deviceMemory) string { return d.Address }},
	{key: func(d *deviceMemory) string { return d.Name }, withoutAddress: true},
}

// identify returns a memory for each device.
func (e *Engine) identify(devices []*node.Device) []*deviceMemory {
	described := make([]*deviceMemory, len(devices))
	for i, d := range devices {
		described[i] = describe(d)
	}
	memories, taken := make([]*deviceMemory, len(devices)), map[*deviceMemory]bool{}
	for _, like := range likenesses {
		free := map[string]*deviceMemory{}
		for _, old := range slices.Backward(e.memory.Devices) {
			if key := like.key(old); key != "" && !taken[old] {
				free[key] = old
			}
		}
		for i, now := range described {
			old := free[like.key(now)]
			if memories[i] != nil || old == nil || taken[old] {
				continue
			}
			if !like.withoutAddress || old.Address == "" || now.Address == "" {
				memories[i], taken[old] = old, true
			}
		}
	}

	renamed := map[string]string{}
	for i, now := range described {
		m := cmp.Or(memories[i], now)
		if m == now && len(e.memory.Devices) < maxDevices {
			e.memory.Devices = append(e.memory.Devices, m)
		}
		name := m.Name
		if !isAnonymous(devices[i]) {
			e.renew(m, now)
		}
		if m.Name != name {
			renamed[name] = m.Name
		}
		m.identity, memories[i] = devices[i].Identity, m
	}
	// All at once, since two devices may have swapped names.
	for _, s := range e.memory.Standing {
		s.Device = cmp.Or(renamed[s.Device], s.Device)
	}
	return memories
}

func describe(d *node.Device) *deviceMemory {
	m := &deviceMemory{
		Name: text.Printable(d.Name), Address: text.Printable(d.PCIAddress), Registration: d.Registration,
		Transient: d.Virtual() && d.Parent != "" || isAnonymous(d),
	}
	if strings.Trim(d.NodeGUID, "0:") != "" {
		m.GUID = text.Printable(d.NodeGUID)
	}
	return m
}

// isAnonymous recognizes a device that has not yet told who it is. It may turn out to be one that is
// remembered under another name, or a virtual function.
func isAnonymous(d *node.Device) bool {
	return d.PortCount == 0 && d.NodeGUID == "" && d.PCIAddress == ""
}

// renew brings a memory in line with the device's present identity.
func (e *Engine) renew(m, now *deviceMemory) {
	if m.GUID != "" && now.GUID != "" && m.GUID != now.GUID {
		m.Ports, m.Registration = nil, 0 // the card was replaced
		e.memory.Standing = slices.DeleteFunc(e.memory.Standing, func(s *standing) bool { return s.Device == m.Name })
	}
	if m.Registration != 0 && m.Registration != now.Registration {
		m.dropOwnBaselines()
		m.Reregistered = e.memory.Now
	}
	if m.Name != now.Name {
		m.wasMissing = false
		m.eachCounter(func(c *counterMemory) { c.unwatched = true })
	}
	m.Name, m.GUID, m.Address = now.Name, now.GUID, now.Address
	m.Registration, m.Transient = now.Registration, now.Transient
}

// dropIfOtherHardware starts afresh where a disk image has moved to another machine.
func (e *Engine) dropIfOtherHardware(devices []*node.Device) {
	if !e.rebooted {
		return
	}
	here := map[string]bool{}
	for _, d := range devices {
		if guid := describe(d).GUID; guid != "" {
			here[guid] = true
		}
	}
	if len(here) == 0 {
		return
	}
	e.rebooted = false
	mayBeHere := func(d *deviceMemory) bool { return here[d.GUID] || !e.filter.Pass(d.Name) }
	if !slices.ContainsFunc(e.memory.Devices, mayBeHere) {
		e.memory.Devices, e.memory.Standing = nil, nil
	}
}

// noteMissing counts the polls that a device is missing from, and forgets those that may go.
func (e *Engine) noteMissing(s *node.Frame) {
	if !isListed(s) {
		return
	}
	e.memory.Devices = slices.DeleteFunc(e.memory.Devices, func(m *deviceMemory) bool {
		if m.Seen == e.memory.Now && m.identity != nil || !e.filter.Pass(m.Name) {
			m.missing = 0
			return false
		}
		m.missing++
		m.wasMissing = m.identity != nil
		return m.Transient || mayGo(m, s)
	})
}

// isListed reports whether the poll's devices are all that the host has.
func isListed(s *node.Frame) bool {
	return !slices.ContainsFunc(s.Problems, func(p node.Problem) bool {
		return p.Backend == "" && p.Device == "" && p.Cause >= node.TimedOut
	})
}

// mayGo recognizes a device that is no longer judged, or has become part of a bond's device, which
// stands for all the functions of its card.
func mayGo(m *deviceMemory, s *node.Frame) bool {
	return slices.ContainsFunc(s.Devices, func(d *node.Device) bool {
		bonded := slices.ContainsFunc(d.Identity.Ports, func(p node.PortIdentity) bool { return p.Bond != "" })
		shared := bonded || d.Layout == node.Switchdev && len(d.Identity.Ports) > 1
		return m.Address != "" && d.PCIAddress == m.Address || shared && sameCard(d.PCIAddress, m.Address)
	})
}

// sameCard compares PCI addresses without their functions.
func sameCard(a, b string) bool {
	cardA, _, _ := strings.Cut(a, ".")
	cardB, _, _ := strings.Cut(b, ".")
	return cardA != "" && cardA == cardB
}
