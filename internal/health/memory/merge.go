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

// age goes by the wall clock only across a reboot.
func (saved *file) age(f *node.Frame) time.Duration {
	if f.Boot.ID != "" && saved.BootID == f.Boot.ID {
		return f.Boot.Age - saved.BootAge
	}
	return max(f.Time.Sub(saved.Time), f.Boot.Age)
}
