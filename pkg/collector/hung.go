package collector

import (
	"maps"
	"slices"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// Hung is the calls of a closed collector that had not returned. The next collector of the same host
// waits behind them, so that a reload does not strand another thread in each. It also goes on in
// the kernel's log where that one stopped.
type Hung struct {
	lister   *lister
	backends map[string]*job
	devices  map[kernel.Entry]*deviceState
	log      Backend
}

func (c *Collector) hung() Hung {
	h := Hung{lister: c.lister, backends: map[string]*job{}, devices: map[kernel.Entry]*deviceState{}}
	for _, b := range c.backends {
		h.backends[b.name] = b.job
		if _, ok := b.Backend.(logSource); ok {
			h.log = b.Backend
		}
	}
	maps.Copy(h.devices, c.hungDevices)
	for _, t := range c.devices {
		left := &deviceState{Entry: t.Entry, identity: t.identity, stuck: t.stuck, slot: t.slot}
		for _, s := range t.surveys {
			if s.running() {
				left.surveys = append(left.surveys, &survey{surveyID: s.surveyID, job: s.job, late: s.late})
			}
		}
		h.devices[t.Entry] = left
	}
	return h
}

// Adopt takes over those that still hang. Call it before the first poll.
func (c *Collector) Adopt(h Hung) {
	if h.lister != nil && h.lister.call.Running() {
		c.lister = h.lister
	}
	for _, b := range c.backends {
		if j := h.backends[b.name]; j != nil && j.call.Running() {
			b.job = j
		}
		if log, ok := b.Backend.(logSource); ok {
			log.Resume(h.log)
		}
	}
	maps.DeleteFunc(h.devices, func(_ kernel.Entry, t *deviceState) bool { return !t.hangs() })
	c.hungDevices = h.devices
}

func (t *deviceState) hangs() bool {
	return t.slot.Taken() || slices.ContainsFunc(t.surveys, (*survey).running) ||
		slices.ContainsFunc(t.stuck, func(r *reading) bool { return r.call.Running() })
}

// newDeviceState starts from what an earlier collector left of the device, if anything.
func (c *Collector) newDeviceState(e kernel.Entry) *deviceState {
	t := c.hungDevices[e]
	if t == nil {
		return &deviceState{Entry: e, identity: &Device{Name: e.Name}, slot: guard.NewSlot()}
	}
	delete(c.hungDevices, e)
	for _, s := range t.surveys {
		if s.late {
			s.problems = []node.Problem{c.lateSurvey(t, s)}
		}
	}
	return t
}
