// Package memory is what health knows of earlier polls, and the file in which that outlives a restart.
//
// It takes in each frame, and hands out only copies, so no rule can change it.
package memory

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/store"
)

// Longest is the most that [Settings.Horizon] may be.
const Longest = 366 * 24 * time.Hour

// Settings say what to remember, and where.
type Settings struct {
	// Horizon is how long a link must be quiet for its past to count no more. Grace is boot_grace.
	Horizon, Grace time.Duration
	// Filter is the collector's. The memories of the devices that it leaves out stay as they are.
	Filter option.Filter
	// Check is for a run that looks once. It makes no allowance for a boot, and writes only at its end.
	Check bool
	// MaxErrors says that the errors which this run sees are counted, and fill no bucket.
	MaxErrors bool
	Policy    Policy

	// File may be empty. HostSys tells a memory of the real host from one of a copied tree.
	File, HostSys string
	ReadOnly      bool
	// ReadFile replaces the disk, unless it is nil.
	ReadFile func(path string, limit int64) ([]byte, error)
}

// Memory is that of one host. Its methods must not be called concurrently.
type Memory struct {
	stored
	settings Settings
	keeper   *keeper // nil without a file

	// inherited waits for the first frame.
	inherited *file
	last      *node.Frame
	// offset turns an uptime into a moment, and epoch is the wall time of moment 0.
	offset moment
	epoch  time.Time
	// before is the last moment at which anything looked at the host, or 0.
	before moment
	// present holds the memories of the last frame's examined devices.
	present []*device
	sweep   guard.Schedule
	// troubled counts the polls in a row that had a card without a driver or a device.
	troubled int

	// restored says that the memory reaches back before the first poll.
	restored bool
	// rebooted says that the memory is from an earlier boot, and no device has confirmed it yet.
	rebooted bool
	// urgent says that the memory holds something that the file should not go without.
	urgent bool
	// obeyed says that this run has obeyed a request, and notes how, for those of this poll.
	obeyed bool
	notes  []string
}

// New touches no file.
func New(s Settings) *Memory {
	m := &Memory{settings: s}
	if s.ReadFile == nil {
		s.ReadFile = store.ReadFile
	}
	if s.File != "" {
		m.keeper = &keeper{file: &stateFile{
			path: s.File, source: sourceOf(s.HostSys), readOnly: s.ReadOnly, alone: s.Check, read: s.ReadFile,
		}}
	}
	return m
}

// Inherit goes on from the closed memory of an earlier run in this process.
func (m *Memory) Inherit(old *Memory) {
	if m.inherited = old.inherited; old.last == nil {
		return
	}
	m.inherited = old.putAside()
}

// Take takes in the next frame, of whose devices those that are links of the host's own are examined.
// It returns what has become of any requests.
func (m *Memory) Take(f *node.Frame, examined []*node.Device) (notes []string) {
	news := m.keeper.news()
	if m.last == nil {
		news = m.keeper.load(f.Uptime)
		m.offset = firstMoment - f.Uptime
	}
	m.advanceTo(f)
	m.notes = nil
	if m.inherited != nil {
		m.merge(m.inherited)
		m.inherited = nil
	}
	if news.saved != nil {
		m.merge(news.saved)
	}
	if news.damaged {
		m.Damaged, m.urgent = m.Now, true
	}
	m.obey(news.requests, maintenance)

	m.recall(examined)
	for i, d := range examined {
		m.observe(d, m.present[i])
	}
	m.noteMissing(f)
	m.troubled = streak(m.troubled, len(f.Unbound) > 0 || slices.ContainsFunc(f.Deviceless, isTroubled))
	m.obey(news.requests, forget)
	if m.sweep.Take(m.Now, time.Minute) {
		// A run with a short memory must leave the rest to one with a longer.
		m.Kept = max(m.Kept, m.settings.Horizon, 24*time.Hour)
		m.expire(m.Now - m.Kept)
	}
	return m.notes
}

func isTroubled(c node.DevicelessCard) bool { return c.Expected && !c.Lent }

func (m *Memory) advanceTo(f *node.Frame) {
	wasBooting := m.booting()
	m.last, m.before, m.Now = f, m.Now, f.Uptime+m.offset
	m.urgent = m.urgent || wasBooting && !m.booting()

	// The wall clock is followed only when it steps, so that the time of an event does not wobble.
	if epoch := f.Time.Round(0).Add(-m.Now); epoch.Sub(m.epoch).Abs() > 2*time.Second {
		m.epoch = epoch
	}
}

func (m *Memory) booting() bool {
	return m.last != nil && m.last.Boot.ID != "" && m.last.Boot.Age < m.settings.Grace
}

// Settling reports whether the host has just booted, so that what happens is not held against it.
func (m *Memory) Settling() bool { return m.booting() && !m.settings.Check }

func (m *Memory) remembers(at moment) bool { return m.Now-at < m.settings.Horizon }

// Save hands the memory to the disk if that is due, or if the file is older than maxAge. It never waits.
func (m *Memory) Save(maxAge time.Duration) {
	if m.keeper != nil && !m.settings.Check && !m.settings.ReadOnly {
		m.keeper.due, m.urgent = m.keeper.due || m.urgent, false
		m.keeper.visit(m.last.Uptime, min(maxAge, saveInterval), m.encode)
	}
}

// Close writes the file, and waits a short time at most for that.
func (m *Memory) Close() error {
	if m.last == nil {
		return nil
	}
	err := m.keeper.close(m.encode())
	if m.settings.Check && m.restored && errors.Is(err, fs.ErrPermission) {
		return nil // the file is another user's to keep
	}
	return err
}

// FileStatus is how the state file fares.
type FileStatus struct {
	// Path is empty if there is none.
	Path string
	// Unread says why a memory that exists has not been read, and Unsaved why none is being written.
	Unread, Unsaved error
	// Restored says that the memory reaches back before the first poll.
	Restored bool
	// Damaged is when a damaged file was set aside, unless that was forgotten or is past the horizon.
	Damaged time.Time
}

// File returns the status of the state file.
func (m *Memory) File() FileStatus {
	s := FileStatus{Path: m.settings.File, Restored: m.restored}
	if m.remembers(m.Damaged) {
		s.Damaged = m.time(m.Damaged)
	}
	if k := m.keeper; k != nil {
		s.Unread, s.Unsaved = k.cannot("read", k.unread), k.cannot("written", k.unsaved)
	}
	return s
}

func streak(length int, goesOn bool) int {
	if goesOn {
		return length + 1
	}
	return 0
}
