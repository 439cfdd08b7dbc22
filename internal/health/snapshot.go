package health

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
)

const (
	formatName    = "rdmastat-health"
	formatVersion = 1
	maxStateSize  = 64 << 20 // unpacked
)

var (
	errNewerFormat = errors.New("a later release has written it; upgrade, or delete it to start anew")
	errDamaged     = errors.New("it is damaged")
)

// Memory is what an engine remembers, with the clocks at which it was put aside. docs/health.md describes its file.
type Memory struct {
	Format  string        `json:"format"`
	Version int           `json:"version"`
	Time    time.Time     `json:"time"`
	BootID  string        `json:"boot_id"`
	BootAge time.Duration `json:"boot_age"`
	// Booting says that what the counters count next may be a link coming up.
	Booting bool `json:"booting,omitempty"`
	// Source is fromKernel or fromCopy, if it is known.
	Source string `json:"source,omitempty"`
	memory

	// These are set for a reload. basis is the keeper's.
	sameProcess bool
	basis       moment
}

func (e *Engine) snapshot() *Memory {
	return &Memory{
		Format: formatName, Version: formatVersion, Time: e.last.Time.UTC(),
		BootID: e.last.Boot.ID, BootAge: e.last.Boot.Age, Booting: e.booting(), memory: *e.memory,
	}
}

// age goes by the wall clock only across a reboot.
func (saved *Memory) age(s *node.Frame) time.Duration {
	if s.Boot.ID != "" && saved.BootID == s.Boot.ID {
		return s.Boot.Age - saved.BootAge
	}
	return max(s.Time.Sub(saved.Time), s.Boot.Age)
}

// restore goes on from a snapshot.
func (e *Engine) restore(saved *Memory, s *node.Frame) {
	sameBoot := saved.BootID == s.Boot.ID && (s.Boot.ID != "" || saved.sameProcess)
	e.memory, e.present, e.expired, e.rebooted, e.restored = &saved.memory, nil, 0, !sameBoot, true
	e.offset = saved.Now + min(max(saved.age(s), 1), maxMemory) - s.Uptime
	for _, d := range e.memory.Devices {
		d.identity = nil
		d.eachCounter(func(c *counterMemory) { c.unwatched = true })
		if !sameBoot || saved.Booting {
			d.dropBaselines()
			d.Registration = 0
		}
	}
}

// save hands the memory to the keeper when it is due.
func (e *Engine) save() {
	// A check writes once, at its end.
	if e.keeper == nil || e.opts.Check || e.opts.ReadOnly {
		return
	}
	e.keeper.due, e.urgent = e.keeper.due || e.urgent, false
	maxAge := saveInterval
	if len(e.memory.Standing) > 0 {
		// A check that read old evidence would clear a finding that the daemon still holds.
		maxAge = min(maxAge, time.Duration(e.Quiet)/15)
	}
	e.keeper.visit(e.last.Uptime, maxAge, e.encode)
}

// encoded is a snapshot as the state file's JSON.
type encoded struct {
	now  moment
	json []byte
}

// encode returns nil if there is nothing to write.
func (e *Engine) encode() *encoded {
	// What a check sees during a boot counts for its own verdict, and need not stay. A repair must.
	if e.keeper == nil || e.opts.ReadOnly || e.opts.Check && e.booting() && len(e.forgotten) == 0 {
		return nil
	}
	s := e.snapshot()
	s.Source, s.Standing = e.keeper.file.source, withoutOwners(s.Standing)
	content, err := json.Marshal(s)
	if err != nil {
		e.logOnce("the memory cannot be saved: " + err.Error())
		return nil
	}
	return &encoded{s.Now, content}
}

// withoutOwners drops the messages that name processes and jobs, since any user can read the file.
func withoutOwners(all []*standing) []*standing {
	all = slices.Clone(all)
	for i, s := range all {
		if s.Check == QPs || s.Check == Memlock {
			all[i] = new(*s)
			all[i].Message = ""
		}
	}
	return all
}

// pack adds gzip, mainly for its checksum.
func pack(content []byte) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.HuffmanOnly) // the other levels take a megabyte
	_, _ = w.Write(content)                                // a buffer takes everything
	_ = w.Close()
	return packed.Bytes()
}

func unpack(packed []byte) (*Memory, error) {
	var saved Memory
	content, err := gunzip(packed)
	if err == nil {
		err = json.Unmarshal(content, &saved)
	}
	switch {
	case saved.Format == formatName && saved.Version > formatVersion:
		return nil, errNewerFormat
	case err != nil:
		return nil, fmt.Errorf("%w (%w)", errDamaged, err)
	case saved.Format != formatName || saved.Version != formatVersion || !saved.isSound():
		return nil, fmt.Errorf("%w, or is no state file of rdmastat's", errDamaged)
	}
	return &saved, nil
}

func gunzip(packed []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(r, maxStateSize+1))
	if len(content) > maxStateSize {
		return nil, fmt.Errorf("it holds more than %d MiB", maxStateSize>>20)
	}
	return content, err
}

// isSound refuses what would make the engine panic or crawl.
func (m *memory) isSound() bool {
	if m.Now < firstMoment || m.Now >= 100*maxMemory || len(m.Devices) > maxDevices ||
		slices.Contains(m.Devices, nil) || slices.Contains(m.Standing, nil) {
		return false
	}
	for _, d := range m.Devices {
		for _, p := range d.Ports {
			if p == nil || len(p.Counters) > maxCounters || slices.Contains(p.Counters, nil) {
				return false
			}
		}
	}
	return true
}
