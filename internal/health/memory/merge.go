package memory

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
)

// merge takes in a state file: the first, or one that another run has written since. Each run knows
// best the devices that it watches, and leaves the others to whoever does.
func (m *Memory) merge(saved *file) {
	sameBoot := saved.BootID == m.last.Boot.ID && (saved.BootID != "" || saved == m.inherited)
	saved.shift(m.Now - min(max(saved.age(m.last), 1), Longest) - saved.Now)
	if !sameBoot && saved.BootID != "" && m.last.Boot.ID != "" {
		saved.pause(m.Now - m.last.Boot.Age - saved.Now)
	}
	for _, d := range saved.Devices {
		d.forgetWatching()
		if !sameBoot || saved.Booting {
			d.dropBaselines()
			d.Registration = 0
		}
	}
	first := !m.restored && !m.keeper.hasWritten()
	theirs := func(name string) bool { return first || !m.settings.Filter.Pass(name) }

	// The counters of a first file show what has been counted since, so it can replace what we have.
	for i, mine := range pair(saved.Devices, m.Devices) {
		switch d := saved.Devices[i]; {
		case !theirs(d.Name):
		case mine != nil:
			*mine = *d
		case len(m.Devices) < maxDevices:
			m.Devices = append(m.Devices, d)
		}
	}
	isTheirs := func(c *condition) bool { return first || c.Device != "" && theirs(c.Device) }
	m.Conditions = slices.DeleteFunc(m.Conditions, isTheirs)
	for _, c := range saved.Conditions {
		if isTheirs(c) {
			m.Conditions = append(m.Conditions, c)
		}
	}
	m.Kept, m.present, m.restored = max(m.Kept, saved.Kept), nil, true
	if first {
		m.Requests, m.Damaged, m.rebooted = append(saved.Requests, m.Requests...), saved.Damaged, !sameBoot
		m.before = max(m.before, saved.Now)
		return
	}
	for _, r := range saved.Requests {
		m.apply(r)
	}
}

// pause keeps the CRITICAL counts from ageing while the host was off, since a link without power is not quiet.
func (saved *file) pause(off time.Duration) {
	for _, d := range saved.Devices {
		for _, p := range d.Ports {
			for _, c := range p.Counters {
				drains := func(held *condition) bool {
					return held.Status == node.Critical && held.Check == c.Check && held.Device == d.Name && held.Port == p.Number
				}
				if off > 0 && slices.ContainsFunc(saved.Conditions, drains) {
					c.delay(off)
				}
			}
		}
	}
}

// delay leaves the times between which things happened as they are.
func (c *counter) delay(by time.Duration) {
	c.Read += by
	for i := range c.Flaps {
		c.Flaps[i].At += by
	}
	for _, at := range []*moment{&c.Gross.At, &c.Full.From, &c.Full.To} {
		if *at != 0 {
			*at += by
		}
	}
}

// age goes by the wall clock only across a reboot.
func (saved *file) age(f *node.Frame) time.Duration {
	if f.Boot.ID != "" && saved.BootID == f.Boot.ID {
		return f.Boot.Age - saved.BootAge
	}
	return max(f.Time.Sub(saved.Time), f.Boot.Age)
}
