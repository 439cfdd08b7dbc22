package health

import (
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// This file finds out which of the remembered devices are those of a poll.

// known is a device of this poll with its memory.
type known struct {
	*collector.DeviceStatus
	memory *deviceMemory
}

// recall pairs the devices with their memories, and makes those that are lacking.
func (e *Engine) recall(devices []*collector.DeviceStatus) []known {
	pairs := make([]known, len(devices))
	unchanged := len(devices) == len(e.present)
	for i, d := range devices {
		pairs[i].DeviceStatus = d
		if unchanged = unchanged && e.present[i].identity == d.Device; unchanged {
			pairs[i].memory = e.present[i]
		}
	}
	if unchanged {
		return pairs
	}

	for i := range pairs {
		pairs[i].memory = nil
	}
	e.dropIfOtherHardware(devices)
	// A name can pass to another card when one drops off the bus, so it comes last on its own.
	guid := func(d *deviceMemory) string { return d.GUID }
	address := func(d *deviceMemory) string { return d.Address }
	name := func(d *deviceMemory) string { return d.Name }
	whole := func(d *deviceMemory) string { return d.Name + " " + d.GUID + " " + d.Address }
	taken := map[*deviceMemory]bool{}
	for _, key := range []func(*deviceMemory) string{whole, guid, address} {
		e.pair(pairs, taken, key, func(_, _ *deviceMemory) bool { return true })
	}
	e.pair(pairs, taken, name, func(old, now *deviceMemory) bool { return old.Address == "" || now.Address == "" })

	e.present, e.urgent = e.present[:0], true
	for i, d := range pairs {
		if d.memory == nil {
			pairs[i].memory = describe(d.DeviceStatus)
			if len(e.memory.Devices) < maxDevices {
				e.memory.Devices = append(e.memory.Devices, pairs[i].memory)
			}
		}
		e.renew(pairs[i])
		e.present = append(e.present, pairs[i].memory)
	}
	return pairs
}

// pair gives each device that still lacks a memory the first free one with the same key.
func (e *Engine) pair(
	pairs []known, taken map[*deviceMemory]bool, key func(*deviceMemory) string, fits func(old, now *deviceMemory) bool,
) {
	free := map[string]*deviceMemory{}
	for _, old := range slices.Backward(e.memory.Devices) {
		if !taken[old] && key(old) != "" {
			free[key(old)] = old
		}
	}
	for i, d := range pairs {
		if d.memory != nil {
			continue
		}
		now := describe(d.DeviceStatus)
		if old := free[key(now)]; old != nil && !taken[old] && fits(old, now) {
			pairs[i].memory, taken[old] = old, true
		}
	}
}

func describe(d *collector.DeviceStatus) *deviceMemory {
	m := &deviceMemory{
		Name: text.Printable(d.Name), Address: text.Printable(d.PCIAddress), Registration: d.Registration,
		Transient: d.Virtual() && d.Parent != "",
	}
	if strings.Trim(d.NodeGUID, "0:") != "" {
		m.GUID = text.Printable(d.NodeGUID)
	}
	return m
}

// renew brings a memory in line with the device's present identity.
func (e *Engine) renew(d known) {
	m, now := d.memory, describe(d.DeviceStatus)
	m.identity = d.Device
	if d.PortCount == 0 && now.GUID == "" && now.Address == "" {
		return // it has not told who it is
	}
	if m.GUID != "" && now.GUID != "" && m.GUID != now.GUID {
		m.Ports, m.Registration = nil, 0 // the card was replaced
	}
	if m.Registration != 0 && m.Registration != now.Registration {
		m.dropOwnBaselines()
		m.Reregistered = e.memory.Now
	}
	if m.Name != now.Name {
		m.wasMissing = false
		m.eachCounter(func(c *counterMemory) { c.unwatched = true })
		for _, s := range e.memory.Standing {
			if s.Device == m.Name {
				s.Device = now.Name
			}
		}
	}
	m.Name, m.GUID, m.Address = now.Name, now.GUID, now.Address
	m.Registration, m.Transient = now.Registration, now.Transient
}

// dropIfOtherHardware starts afresh where a disk image has moved to another machine.
func (e *Engine) dropIfOtherHardware(devices []*collector.DeviceStatus) {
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
	if !slices.ContainsFunc(e.memory.Devices, func(d *deviceMemory) bool { return here[d.GUID] }) {
		e.memory.Devices, e.memory.Standing = nil, nil
	}
}

// noteMissing counts the polls that a device is missing from, and forgets those that may go.
func (e *Engine) noteMissing(s *collector.Status) {
	if !isListed(s) {
		return
	}
	e.memory.Devices = slices.DeleteFunc(e.memory.Devices, func(m *deviceMemory) bool {
		if m.Seen == e.memory.Now && m.identity != nil {
			m.missing = 0
			return false
		}
		m.missing++
		m.wasMissing = m.identity != nil
		return m.Transient || mayGo(m, s)
	})
}

// isListed reports whether the poll's devices are all that the host has.
func isListed(s *collector.Status) bool {
	return !slices.ContainsFunc(s.Problems, func(p collector.Problem) bool {
		return p.Backend == "" && p.Device == "" && p.Cause >= collector.TimedOut
	})
}

// mayGo recognizes a device that is now filtered out, is no longer judged, or has become part of a
// bond's device, which stands for all the functions of its card.
func mayGo(m *deviceMemory, s *collector.Status) bool {
	if slices.ContainsFunc(s.Excluded, func(name string) bool { return text.Printable(name) == m.Name }) {
		return true
	}
	return slices.ContainsFunc(s.Devices, func(d *collector.DeviceStatus) bool {
		bonded := slices.ContainsFunc(d.Device.Ports, func(p collector.Port) bool { return p.Bond != "" })
		shared := bonded || d.Layout == collector.Switchdev && len(d.Device.Ports) > 1
		return m.Address != "" && d.PCIAddress == m.Address || shared && sameCard(d.PCIAddress, m.Address)
	})
}

// sameCard compares PCI addresses without their functions.
func sameCard(a, b string) bool {
	cardA, _, _ := strings.Cut(a, ".")
	cardB, _, _ := strings.Cut(b, ".")
	return cardA != "" && cardA == cardB
}
