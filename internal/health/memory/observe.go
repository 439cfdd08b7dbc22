package memory

import (
	"cmp"
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file takes the state of a frame's devices and ports into the memory.

const (
	// BringUp is how long a link may take to train, and flap as it does.
	BringUp = 2 * time.Minute
	// usualRate is that of a link whose driver does not tell.
	usualRate = 100e9
	// mtuField is among the settings of a RoCE port.
	mtuField = "mtu"
)

// IsGross reports whether a link runs so far below a rate that no job should get it.
func IsGross(rate, due float64) bool { return rate > 0 && rate <= due/4 }

func (m *Memory) observe(d *node.Device, past *device) {
	past.Seen, past.Missed, past.Where = m.Now, 0, cmp.Or(d.Where, past.Where)
	late := !d.Answered && !d.WaitsForLock()
	past.wasLate, past.wasFailing = past.wasLate || late, past.wasFailing || d.Failing
	past.silent = streak(past.silent, late || d.Failing)
	past.answered = past.answered || past.silent == 0
	past.unopenable = streak(past.unopenable, d.Uverbs.Known && !d.Uverbs.Value)
	if past.waiting = cmp.Or(past.waiting, m.Now); !d.WaitsForLock() {
		past.waiting = 0
	}
	if !m.Settling() && !d.Virtual() {
		m.followRate(&past.Bus, d.BusRate(), false)
	}

	for _, p := range d.Ports {
		if p.Role == node.Link {
			m.observePort(d, p, past)
		}
	}
	if d.Whole != nil {
		m.observePort(d, d.Whole, past)
	}
	for _, detail := range d.Details {
		if !detail.Fresh {
			continue
		}
		if detail.Time.After(past.slowRead) {
			past.slowRead, past.slowBefore = detail.Time, past.slowRead
		}
		m.observeSettings(detail, past)
		m.countDetail(detail, past)
	}
}

// followRate lets a somewhat lower rate become the usual one in time, and never a grossly lower.
func (m *Memory) followRate(b *best, rate float64, anew bool) {
	if rate > 0 && (rate >= b.Rate || anew || !m.remembers(b.Seen) && !IsGross(rate, b.Rate)) {
		m.urgent = m.urgent || rate != b.Rate
		*b = best{rate, m.Now}
	}
}

func (m *Memory) observePort(d *node.Device, p *node.Port, owner *device) {
	past := owner.port(p.Number)
	past.LinkLayer = cmp.Or(p.LinkLayer, past.LinkLayer)
	// A link that trains anew, as after a reset of the firmware, gets boot_grace.
	switch {
	case p.Active():
		past.settled = min(past.settled, m.Now+BringUp)
	case p.Number != node.NoPort && owner.Reregistered == m.Now && !m.settings.Check:
		past.settled = m.Now + m.settings.Grace
	}
	moved := m.countPort(p, owner, past, m.followNetdev(p, past))
	if p.State == "" {
		return
	}
	past.wasActive = p.Active()
	if !p.Active() || m.Settling() {
		lost := past.Lost || past.Active != 0 && !m.Settling() && m.Now-past.SetDown > BringUp
		m.urgent, past.Lost = m.urgent || lost != past.Lost, lost
		return
	}

	m.urgent = m.urgent || past.Lost || past.Retired
	past.Active, past.Lost, past.Retired = m.Now, false, false
	if moved || !p.Counts(metric.PacketsIn) && d.IsHeld() {
		m.urgent, past.Used = m.urgent || past.Used == 0, m.Now
	}
	bonded := p.Bond != "" // a bond's rate is the sum of several links'
	m.followRate(&past.best, p.Rate, bonded != past.Bonded)
	if past.Seen == m.Now {
		past.Bonded = bonded
	}
}

// followNetdev reports whether somebody has taken the port down since the last look. A netdev that
// moves to another namespace is set down on the way.
func (m *Memory) followNetdev(p *node.Port, past *port) (takenDown bool) {
	if p.State == "" {
		return false
	}
	local := p.NetdevPath != ""
	moved := p.LinkLayer == node.Ethernet && local != past.Local && past.Active != 0 && (past.Local || past.SetDown != 0)
	past.Local = local
	if !p.SetDown && !moved {
		return false
	}
	takenDown = moved || past.SetDown <= past.Active
	m.urgent, past.SetDown = m.urgent || takenDown, m.Now
	return takenDown
}

func (m *Memory) observeSettings(d node.Detail, owner *device) {
	if table, _ := d.Find(metric.GIDTable); table.Text() == node.GIDsWithAddress {
		p := owner.port(d.Port)
		m.urgent, p.Addressed = m.urgent || p.Addressed == 0, m.Now
	}
	digest, found := d.Find(metric.Settings)
	if !found || m.Settling() {
		return
	}
	s := &owner.port(d.Port).Settings
	if s.Digest != "" && s.Digest != digest.Text() {
		s.Changed, s.MTUBefore = span{s.Read, m.Now}, s.MTU
	}
	m.urgent, s.Digest, s.Read = m.urgent || s.Digest != digest.Text(), digest.Text(), m.Now
	for _, v := range d.Values {
		if v.Meaning == metric.Setting && v.Key == mtuField {
			s.MTU = v.Int()
		}
	}
}
