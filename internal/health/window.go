package health

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Window gathers what happened over successive polls. Its zero value is ready.
type Window struct {
	began time.Duration
	last  *collector.Status
	// rises has the counters that rose, by port name, each with the sum of its rises.
	rises map[string]map[collector.CounterID]collector.Counter
	// seen has the latest of every device in any poll. Those in late failed to answer in some
	// poll, those in failed gave only errors in one, and those in gone were missing from a later one.
	seen               map[string]*collector.DeviceStatus
	late, failed, gone map[string]bool
}

// Add takes the next poll.
func (w *Window) Add(s *collector.Status) {
	if w.last == nil {
		w.began, w.rises = s.Uptime, map[string]map[collector.CounterID]collector.Counter{}
		w.seen, w.late, w.gone = map[string]*collector.DeviceStatus{}, map[string]bool{}, map[string]bool{}
		w.failed = map[string]bool{}
	}
	for _, d := range s.Devices {
		w.failed[d.Name] = w.failed[d.Name] || d.Failing
		w.seen[d.Name], w.late[d.Name] = d, w.late[d.Name] || !d.Answered
		for _, p := range d.Links() {
			w.addRises(p)
		}
	}
	for name, d := range w.seen {
		w.gone[name] = w.gone[name] || !slices.Contains(s.Devices, d)
	}
	w.last = s
}

func (w *Window) addRises(p *collector.PortStatus) {
	name := p.Name()
	for _, c := range p.Counters {
		if c.Rise.Value == 0 {
			continue
		}
		if w.rises[name] == nil {
			w.rises[name] = map[collector.CounterID]collector.Counter{}
		}
		c.Rise.Value += w.rises[name][c.CounterID].Rise.Value
		w.rises[name][c.CounterID] = c
	}
}

// risen returns the port's counters of some meanings that rose by more than is tolerated.
func (w *Window) risen(p *collector.PortStatus, tolerated int64, meanings ...metric.Meaning) []collector.Counter {
	var risen []collector.Counter
	for _, c := range w.rises[p.Name()] {
		if c.Rise.Value > tolerated && slices.Contains(meanings, c.Meaning) {
			risen = append(risen, c)
		}
	}
	slices.SortFunc(risen, func(a, b collector.Counter) int { return a.Compare(b.CounterID) })
	return risen
}

// Span returns the time from the first poll to the last, whatever the wall clock did meanwhile.
func (w *Window) Span() time.Duration { return w.last.Uptime - w.began }
