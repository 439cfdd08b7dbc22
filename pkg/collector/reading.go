package collector

import (
	"context"
	"runtime"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/identity"
)

// reading is one poll's job for one device.
type reading struct {
	job

	// Guarded like the Report's own fields.
	renewed    *session // a new session, held for the poll to take over
	identified bool     // the identity was read in this poll
	missing    bool     // the device's directory cannot be opened
	// pastCounters says that no call for StageCounters is under way, or will be once it is sealed.
	pastCounters bool
	// began and ended enclose the reading of the counters. ended stays 0 unless all were read.
	began, ended time.Duration
}

// read prepares a reading of the stages up to last.
func (c *Collector) read(ctx context.Context, r *reading, known *session, last Stage) *guard.Call {
	r.renewed, r.identified, r.missing, r.pastCounters = nil, false, false, false
	r.began, r.ended, r.threadHost = 0, 0, nil
	known.hold()
	return r.prepare(ctx, c.deadline(c.timeout), func() {
		defer known.release()
		if r.load.hardware.anySlow() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			r.threadHost = c.host
		}
		s := c.currentSession(r.ctx, r, known)
		if s != known {
			defer s.release()
		}
		if s != nil {
			c.readStages(r.ctx, r, s, last)
		}
	})
}

func (c *Collector) readStages(ctx context.Context, r *reading, s *session, last Stage) {
	began := c.host.Uptime()
	r.write(func() { r.problems = append(r.problems, s.Problems...) })
	for stage := StageCounters; stage <= last; stage++ {
		r.write(func() { r.stage = stage })
		if stage == StageState {
			s.quiet.repeat(r)
		}
		for i, reader := range s.readers {
			if reader == nil || s.Device.Management && stage != StageState {
				continue
			}
			if !r.enter(c.backends[i].name, c.host.Uptime()) {
				return
			}
			r.try(func() error { return reader.Read(ctx, stage, &r.Report) })
		}
		if stage == StageCounters && ctx.Err() == nil {
			r.write(func() { r.endCounters(began, c.host.Uptime(), len(r.deferred) == 0) })
		}
		if stage == StageState {
			s.quiet.learn(r, began)
		}
	}
	c.readDeferred(ctx, r, began)
	r.enter("", c.host.Uptime())
}

func (r *reading) endCounters(began, now time.Duration, whole bool) {
	r.pastCounters = true
	if whole {
		// A rare reading that takes long would bend the rates of the other counters.
		r.began = min(began+r.costlyBefore, now)
		r.ended = max(now-r.costlyAfter, r.began)
	}
}

// readDeferred goes back to the counters that a slow device's backends put off.
func (c *Collector) readDeferred(ctx context.Context, r *reading, began time.Duration) {
	var deferred []deferredRead
	r.write(func() {
		deferred = r.deferred
		r.stage, r.pastCounters = StageCounters, r.pastCounters && len(deferred) == 0
	})
	for _, rest := range deferred {
		if !r.enter(rest.backend, c.host.Uptime()) {
			return
		}
		r.try(rest.read)
	}
	if len(deferred) > 0 && ctx.Err() == nil {
		r.write(func() { r.endCounters(began, c.host.Uptime(), true) })
	}
}

// currentSession returns the known session while it holds, else a new one that the caller must
// release, or nil if the device cannot be read.
func (c *Collector) currentSession(ctx context.Context, r *reading, known *session) *session {
	now := c.host.Uptime()
	unchanged := known != nil && !c.needs.Everything && known.Unchanged()
	if unchanged && !known.Due(now) {
		return known
	}
	var previous *identity.Known
	if unchanged {
		previous = known.Known
	}
	read, err := c.identities.Read(ctx, r.device, previous, now)
	r.write(func() { r.identified, r.missing = true, err != nil })
	if err != nil {
		r.Unreadable(classPath+"/"+r.device, err)
		return nil
	}
	if ctx.Err() != nil || unchanged && known.Adopt(read) {
		c.closer.start(read.Close)
		return known
	}
	fresh := &session{
		Known: read, closer: &c.closer, quiet: newQuietPorts(c.host, read.Device), readers: make([]Reader, len(c.backends)),
	}
	fresh.hold()
	for i, b := range c.backends {
		r.enter(b.name, now)
		r.try(func() error {
			fresh.readers[i] = b.Open(fresh.Device)
			fresh.background = append(fresh.background, c.backgroundReadings(b.name, fresh.readers[i])...)
			return nil
		})
	}
	r.write(func() { r.renewed, r.reopened = fresh.hold(), true })
	return fresh
}
