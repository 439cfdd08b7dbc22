package recording

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/polling"
)

// timing says when the kernel answered during one poll. Replay does not wait, so it takes
// from here what a live poll takes from the clock.
type timing struct {
	Devices  map[string]deviceTiming  `json:"devices,omitempty"`
	Backends map[string]backendTiming `json:"backends,omitempty"`
}

type deviceTiming struct {
	Began      time.Duration `json:"began_ns"`
	Ended      time.Duration `json:"ended_ns"`
	Late       bool          `json:"late,omitempty"`
	LateIn     string        `json:"late_in,omitempty"`
	SurveyLate bool          `json:"survey_late,omitempty"`
	// LateReadings are slow readings, each as its backend and its name.
	LateReadings []string `json:"late_readings,omitempty"`
}

type backendTiming struct {
	Took time.Duration `json:"took_ns"`
	Late bool          `json:"late,omitempty"`
}

// SettleDevice implements [polling.Framer].
func (p *Player) SettleDevice(device string, _ polling.DeviceTiming) polling.DeviceTiming {
	t := p.current.Load().Timing.Devices[device]
	return polling.DeviceTiming{Began: t.Began, Ended: t.Ended, Late: t.Late, LateIn: t.LateIn}
}

// SettleBackend implements [polling.Framer].
func (p *Player) SettleBackend(backend string, _ polling.BackendTiming) polling.BackendTiming {
	return polling.BackendTiming(p.current.Load().Timing.Backends[backend])
}

// SettleSurvey implements [polling.Framer].
func (p *Player) SettleSurvey(device, backend, reading string, measuredLate bool) bool {
	t := p.current.Load().Timing.Devices[device]
	if reading == "" {
		return measuredLate || t.SurveyLate
	}
	return measuredLate || slices.Contains(t.LateReadings, backend+" "+reading)
}

// SettleDevice implements [polling.Framer].
func (r *Recorder) SettleDevice(device string, measured polling.DeviceTiming) polling.DeviceTiming {
	t := r.framer.SettleDevice(device, measured)
	r.timing.Devices[device] = deviceTiming{Began: t.Began, Ended: t.Ended, Late: t.Late, LateIn: t.LateIn}
	return t
}

// SettleBackend implements [polling.Framer].
func (r *Recorder) SettleBackend(backend string, measured polling.BackendTiming) polling.BackendTiming {
	t := r.framer.SettleBackend(backend, measured)
	if backend != "" || t.Late {
		r.timing.Backends[backend] = backendTiming(t)
	}
	return t
}

// SettleSurvey implements [polling.Framer].
func (r *Recorder) SettleSurvey(device, backend, reading string, measuredLate bool) bool {
	late := r.framer.SettleSurvey(device, backend, reading, measuredLate)
	t := r.timing.Devices[device]
	switch {
	case late && reading == "":
		t.SurveyLate = true
	case late:
		t.LateReadings = append(t.LateReadings, backend+" "+reading)
	}
	r.timing.Devices[device] = t
	return late
}
