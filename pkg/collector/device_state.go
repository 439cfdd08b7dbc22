package collector

import (
	"context"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/polling"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// deviceState is what the collector remembers of one device. Only the poll's goroutine touches it.
// A device that is renamed or registered anew gets a new one.
type deviceState struct {
	kernel.Entry
	session *session
	// identity is the last that is known, and at first has only the name.
	identity *Device
	columns  map[int]*columns // by port
	surveys  []*survey
	cache    cache
	load     load
	slot     guard.Slot

	// reading is this poll's, and nil while the device hangs.
	reading *reading
	// stuck holds abandoned readings that have not returned: one past the counters and one before
	// them at most.
	stuck  []*reading
	timing polling.DeviceTiming
	// cutShort says that the last reading put off counters and did not reach them all.
	cutShort bool
}

// begin returns this poll's reading, if earlier ones allow any. One that hangs past the
// counters may only be waiting for a lock that another device's driver holds, so the counters
// are still read. One that hangs in them leaves the device alone.
func (c *Collector) begin(ctx context.Context, t *deviceState, now time.Duration) *guard.Call {
	t.stuck = slices.DeleteFunc(t.stuck, func(r *reading) bool { return !r.call.Running() })
	t.timing = polling.DeviceTiming{}
	last := StageNetdev
	for _, r := range t.stuck {
		t.timing.Late, t.timing.LateIn = true, r.backend
		if !r.pastCounters {
			t.reading = nil
			return nil
		}
		last = StageCounters
	}
	if t.reading == nil || slices.Contains(t.stuck, t.reading) {
		t.reading = &reading{}
		t.reading.device, t.reading.load, t.reading.slot = t.Name, &t.load, t.slot
	}
	t.reading.paced, t.reading.cache = c.pace.interval > 0, t.cache.prepare(now, c.pace.interval)
	return c.read(ctx, t.reading, t.session, last)
}

// finish takes what the reading has, whether or not it has ended.
func (c *Collector) finish(t *deviceState) {
	r := t.reading
	if r == nil {
		return
	}
	if !r.seal(c.host.Uptime()) {
		t.timing.Late, t.timing.LateIn = true, r.backend
		t.stuck = append(t.stuck, r)
	}
	// After one that was cut short the counters come in another order, so each one's time is unclear.
	if !t.cutShort {
		t.timing.Began, t.timing.Ended = r.began, r.ended
	}
	t.cutShort = len(r.deferred) > 0 && r.ended == 0
	if r.renewed != nil {
		t.renew(r.renewed)
	}
}

func (t *deviceState) renew(s *session) {
	if t.session != nil && t.session.Inode() != s.Inode() {
		t.surveys = nil
	}
	t.session.release()
	t.session, t.identity, t.cache.ports = s, s.Device, nil
}

// mayHaveVanished reports whether the device may have gone while it was read, which would make the
// reading a mix of errors and half an identity.
func (t *deviceState) mayHaveVanished() bool {
	return t.reading != nil && (t.reading.identified ||
		slices.ContainsFunc(t.reading.problems, func(p node.Problem) bool { return p.Cause >= node.Unreadable }))
}

func (t *deviceState) close() {
	for _, s := range t.surveys {
		if s.job != nil {
			s.job.call.Abandon()
		}
	}
	t.session.release()
}
