package simulator

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
)

// Polling 512 nodes takes seconds. Most have nothing of their own to tell, so unless Exact is set, only
// so many of those are polled, and the others take their histories in turn.
const plainPolled = 12

// isPlain reports whether only the job's traffic and the least errors were there.
func (h *host) isPlain() bool {
	counts := func(p port) bool { return p.idle || len(p.counts) > 0 }
	return !h.ails() && !h.early && h.restart.to == 0 && len(h.lines) == 0 && !slices.ContainsFunc(h.ports[:], counts)
}

// ails reports whether health can find a fault of the host's own.
func (h *host) ails() bool {
	return h.down.to > 0 || slices.ContainsFunc(h.ports[:], func(p port) bool {
		isOwn := func(c counting) bool { return c.counter == symbolErrors || c.counter == pauseTime }
		return len(p.downs) > 0 || p.slowed || slices.ContainsFunc(p.counts, isOwn)
	})
}

// as returns a history of the true clock as one of a host, by its clock. The two share their series.
func (c *Cluster) as(h *host, from *view.History) *view.History {
	shift := func(times ...*time.Time) {
		for _, t := range times {
			if !t.IsZero() {
				*t = t.Add(seconds(h.skew).Round(time.Millisecond))
			}
		}
	}
	own := *from
	own.Host, own.Events, own.Ports = h.name, slices.Clone(from.Events), slices.Clone(from.Ports)
	shift(&own.Now, &own.Since, &own.Until)
	held := func(values ...string) (all []view.Held[string]) {
		for _, value := range values {
			all = append(all, view.Held[string]{Value: value, From: own.Since, To: own.Until})
		}
		return all
	}
	own.Addresses = held(h.address(), "172.17.0.1")
	for i := range own.Events {
		shift(&own.Events[i].From, &own.Events[i].To)
	}
	for rail := range own.Ports {
		p := &own.Ports[rail]
		p.Firmware, p.Where, p.Busy, p.Counters = h.firmware, h.where(rail), slices.Clone(p.Busy), slices.Clone(p.Counters)
		for i := range p.Busy {
			shift(&p.Busy[i].From, &p.Busy[i].To)
		}
		if c.roce {
			p.GIDs = held(h.gid(rail))
		} else {
			p.LIDs = []view.Held[int64]{{Value: h.lid(rail), From: own.Since, To: own.Until}}
		}
	}
	return &own
}
