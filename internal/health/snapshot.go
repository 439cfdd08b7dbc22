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

	"github.com/rdmastat/rdmastat/pkg/collector"
)

const (
	formatName    = "rdmastat-health"
	formatVersion = 1
	maxStateSize  = 64 << 20 // unpacked
)

var errNewerFormat = errors.New("a later release has written it, so it is neither used nor replaced")

// snapshot is a memory with the clocks at which it was put aside. docs/health.md describes its file.
type snapshot struct {
	Format  string        `json:"format"`
	Version int           `json:"version"`
	Time    time.Time     `json:"time"`
	BootID  string        `json:"boot_id"`
	BootAge time.Duration `json:"boot_age"`
	// Booting says that what the counters count next may be a link coming up.
	Booting bool `json:"booting,omitempty"`
	memory

	sameProcess bool
}

func (e *Engine) snapshot() *snapshot {
	return &snapshot{
		Format: formatName, Version: formatVersion, Time: e.last.Time.UTC(),
		BootID: e.last.Boot.ID, BootAge: e.last.Boot.Age, Booting: e.booting(), memory: *e.memory,
	}
}

// restore goes on from a snapshot. Within one boot, the wall clock has no say in how old that is.
func (e *Engine) restore(saved *snapshot, s *collector.Status) {
	sameBoot := saved.BootID == s.Boot.ID && (s.Boot.ID != "" || saved.sameProcess)
	elapsed := max(s.Time.Sub(saved.Time), s.Boot.Age)
	if sameBoot && s.Boot.ID != "" {
		elapsed = s.Boot.Age - saved.BootAge
	}
	e.memory, e.present, e.inherited, e.rebooted = &saved.memory, nil, nil, !sameBoot
	e.offset = saved.Now + min(max(elapsed, 1), maxMemory) - s.Uptime
	if saved.sameProcess && e.keeper != nil {
		e.keeper.superseded = true
	}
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
	if e.urgent {
		e.keeper.nextSave, e.urgent = 0, false
	}
	e.keeper.visit(e.memory.Now, e.toSave)
}

// toSave returns the state file's JSON, or nil if there is none to write.
func (e *Engine) toSave() []byte {
	// What a check sees during a boot counts for its own verdict, and need not stay. A repair must.
	if e.keeper == nil || e.opts.ReadOnly || e.opts.Check && e.booting() && len(e.forgotten) == 0 {
		return nil
	}
	content, err := json.Marshal(e.snapshot())
	if err != nil {
		e.logOnce("the memory cannot be saved: " + err.Error())
	}
	return content
}

// pack adds gzip, mainly for its checksum.
func pack(content []byte) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.HuffmanOnly) // the other levels take a megabyte
	_, _ = w.Write(content)                                // a buffer takes everything
	_ = w.Close()
	return packed.Bytes()
}

func unpack(file io.Reader) (*snapshot, error) {
	r, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(r, maxStateSize+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxStateSize {
		return nil, fmt.Errorf("it holds more than %d MiB", maxStateSize>>20)
	}
	var saved snapshot
	err = json.Unmarshal(content, &saved)
	switch {
	case saved.Format == formatName && saved.Version > formatVersion:
		return nil, errNewerFormat
	case err != nil:
		return nil, err
	case saved.Format != formatName || saved.Version != formatVersion || !saved.isSound():
		return nil, errors.New("it is no state file of rdmastat's")
	}
	return &saved, nil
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
