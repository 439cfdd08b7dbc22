package memory

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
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

// file is a memory with the clocks at which it was put aside. docs/reference/formats.md describes it.
type file struct {
	Format  string        `json:"format"`
	Version int           `json:"version"`
	Time    time.Time     `json:"time"`
	BootID  string        `json:"boot_id"`
	BootAge time.Duration `json:"boot_age"`
	// Booting says that what the counters count next may be a link coming up.
	Booting bool `json:"booting,omitempty"`
	// Source is fromKernel or fromCopy, if it is known.
	Source string `json:"source,omitempty"`
	stored
}

// encoded is a memory as the state file's JSON, with the ids of the requests that it reflects.
type encoded struct {
	json   []byte
	obeyed []string
	err    error
}

func (m *Memory) putAside() *file {
	return &file{
		Format: formatName, Version: formatVersion, Time: m.last.Time.UTC(), BootID: m.last.Boot.ID,
		BootAge: m.last.Boot.Age, Booting: m.booting(), stored: m.stored,
	}
}

// encode returns nil if there is nothing to write.
func (m *Memory) encode() *encoded {
	// What a check sees during a boot counts for its own verdict, and need not stay. A request must.
	if m.keeper == nil || m.settings.ReadOnly || m.settings.Check && m.booting() && !m.obeyed && m.Damaged == 0 {
		return nil
	}
	saved := m.putAside()
	saved.Source, saved.Conditions = m.keeper.file.source, withoutOwners(m.Conditions)
	e := &encoded{}
	for _, r := range m.Requests {
		e.obeyed = append(e.obeyed, r.ID)
	}
	e.json, e.err = json.Marshal(saved)
	return e
}

// withoutOwners drops the messages that name processes and jobs, since any user can read the file.
func withoutOwners(all []*condition) []*condition {
	all = slices.Clone(all)
	for i, c := range all {
		if c.Private {
			all[i] = new(*c)
			all[i].Message = ""
		}
	}
	return all
}

func unpack(packed []byte) (*file, error) {
	var saved file
	content, err := gunzip(packed)
	if err == nil {
		err = json.Unmarshal(content, &saved)
	}
	switch {
	case saved.Format == formatName && saved.Version > formatVersion:
		return nil, errNewerFormat
	case err != nil:
		return nil, fmt.Errorf("%w (%w)", errDamaged, err)
	case saved.Format != formatName || saved.Version != formatVersion || !saved.isValid():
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

// isValid refuses what would make the engine panic or crawl.
func (m *stored) isValid() bool {
	if m.Now < firstMoment || m.Now >= 100*Longest || len(m.Devices) > maxDevices ||
		len(m.Requests) > 2*maxRequests || slices.Contains(m.Devices, nil) || slices.Contains(m.Conditions, nil) {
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
