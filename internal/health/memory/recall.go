package memory

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// This file finds out which of the remembered devices are those of a poll.

// recall finds the devices' memories, and makes those that are lacking.
func (m *Memory) recall(devices []*node.Device) {
	same := func(past *device, d *node.Device) bool { return past.identity == d.Identity }
	if !slices.EqualFunc(m.present, devices, same) {
		m.dropIfOtherHardware(devices)
		m.present, m.urgent = m.identify(devices), true
	}
}

// likenesses are the ways to know a device again, the surest first. A name can pass to another card
// when one drops off the bus, so it is enough only where an address is lacking.
var likenesses = []struct {
	key            func(*device) string
	withoutAddress bool
}{
	{key: func(d *device) string { return d.Name + " " + d.GUID + " " + d.Address }},
	{key: func(d *device) string { return d.GUID }},
	{key: func(d *device) string { return d.Address }},
	{key: func(d *device) string { return d.Name }, withoutAddress: true},
}

// pair returns for each of the described devices the one of the old that it is, or nil.
func pair(described, old []*device) []*device {
	found, taken := make([]*device, len(described)), map[*device]bool{}
	for _, like := range likenesses {
		free := map[string]*device{}
		for _, d := range slices.Backward(old) {
			if key := like.key(d); key != "" && !taken[d] {
				free[key] = d
			}
		}
		for i, now := range described {
			d := free[like.key(now)]
			if found[i] == nil && d != nil && !taken[d] && (!like.withoutAddress || d.Address == "" || now.Address == "") {
				found[i], taken[d] = d, true
			}
		}
	}
	return found
}

// identify returns a memory for each device.
func (m *Memory) identify(devices []*node.Device) []*device {
	described := make([]*device, len(devices))
	for i, d := range devices {
		described[i] = describe(d)
	}
	memories, renamed := pair(described, m.Devices), map[string]string{}
	for i, now := range described {
		past := cmp.Or(memories[i], now)
		if past == now && len(m.Devices) < maxDevices {
			m.Devices = append(m.Devices, past)
		}
		name := past.Name
		if !isAnonymous(devices[i]) {
			m.renew(past, now)
		}
		if past.Name != name {
			renamed[name] = past.Name
		}
		past.identity, memories[i] = devices[i].Identity, past
	}
	// All at once, since two devices may have swapped names.
	for _, c := range m.Conditions {
		c.Device = cmp.Or(renamed[c.Device], c.Device)
	}
	return memories
}

func describe(d *node.Device) *device {
	m := &device{
		Name: text.Printable(d.Name), Address: text.Printable(d.PCIAddress), Registration: d.Registration,
		Model: d.Model, BoardID: d.BoardID, Transient: d.Virtual() && d.Parent != "" || isAnonymous(d),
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
func (m *Memory) renew(past, now *device) {
	if past.Registration != 0 && past.Registration != now.Registration {
		past.Cleared = max(past.Cleared, m.before)
	}
	if past.GUID != "" && now.GUID != "" && past.GUID != now.GUID {
		past.Ports, past.Registration, past.Bus = nil, 0, best{} // the card was replaced
		m.Conditions = slices.DeleteFunc(m.Conditions, func(c *condition) bool { return c.Device == past.Name })
	}
	if past.Address != now.Address {
		past.Bus = best{}
	}
	if past.Registration != 0 && past.Registration != now.Registration {
		past.dropOwnBaselines()
		past.Reregistered = m.Now
	}
	if past.Name != now.Name {
		past.wasMissing = false
		past.eachCounter(func(c *counter) { c.unwatched = true })
	}
	past.Name, past.GUID, past.Address, past.Model, past.BoardID = now.Name, now.GUID, now.Address, now.Model, now.BoardID
	past.Registration, past.Transient = now.Registration, now.Transient
}

// dropOwnBaselines follows a new registration. The counts of the bus and the firmware are the card's
// and go on: it is their worst faults from which a driver recovers by registering anew.
func (d *device) dropOwnBaselines() {
	var kept []*counter
	d.eachCounter(func(c *counter) {
		if c.Started && (c.Check == "bus" || c.Check == "firmware") {
			kept = append(kept, c)
		}
	})
	d.dropBaselines()
	for _, c := range kept {
		c.Started, c.unwatched = true, true
	}
}

// dropIfOtherHardware starts afresh where a disk image has moved to another machine.
func (m *Memory) dropIfOtherHardware(devices []*node.Device) {
	if !m.rebooted {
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
	m.rebooted = false
	mayBeHere := func(d *device) bool { return here[d.GUID] || !m.settings.Filter.Pass(d.Name) }
	if !slices.ContainsFunc(m.Devices, mayBeHere) {
		m.Devices, m.Conditions = nil, nil
	}
}

// noteMissing counts the polls that a device is missing from, and forgets those that may go.
func (m *Memory) noteMissing(f *node.Frame) {
	if !f.Listed() {
		return
	}
	m.Devices = slices.DeleteFunc(m.Devices, func(d *device) bool {
		if d.Seen == m.Now && d.identity != nil || !m.settings.Filter.Pass(d.Name) {
			d.missing = 0
			return false
		}
		d.missing, d.wasMissing, d.Missed = d.missing+1, d.identity != nil, cmp.Or(d.Missed, m.Now)
		return d.Transient || mayGo(d, f)
	})
}

// mayGo recognizes a device that is no longer judged, or has become part of a bond's device, which
// stands for all the functions of its card.
func mayGo(m *device, s *node.Frame) bool {
	return slices.ContainsFunc(s.Devices, func(d *node.Device) bool {
		bonded := slices.ContainsFunc(d.Identity.Ports, func(p node.PortIdentity) bool { return p.Bond != "" })
		shared := bonded || d.Layout == node.Switchdev && len(d.Identity.Ports) > 1
		return m.Address != "" && d.PCIAddress == m.Address || shared && node.SameCard(d.PCIAddress, m.Address)
	})
}
