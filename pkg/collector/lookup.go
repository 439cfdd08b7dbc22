package collector

import (
	"context"
	"time"
)

// lookup is a reading of the host that only the Status needs. Like a slow reading it runs in the
// background, one at a time, and its answer stands until the next has ended or is late.
type lookup[T any] struct {
	latest T

	job      *job
	answer   *T // the job's, and nil once that is sealed
	deadline time.Duration
}

func (l *lookup[T]) idle() bool { return l.job == nil || l.answer == nil && !l.job.running.Load() }

func (l *lookup[T]) prepare(now, limit time.Duration, read func(context.Context) T) *job {
	j, answer := &job{}, new(T)
	l.job, l.answer, l.deadline = j, answer, now+limit
	return j.prepare(context.Background(), limit, func() { *answer = read(j.ctx) })
}

func (l *lookup[T]) collect(now time.Duration) {
	if l.answer == nil || l.job.running.Load() && l.job.ctx.Err() == nil && now < l.deadline {
		return
	}
	var unknown T
	l.latest = unknown
	if l.job.seal(now) {
		l.latest = *l.answer
	}
	l.answer = nil
}

// inventory is what the host has beside its devices.
type inventory struct {
	unbound lookup[[]UnboundCard]
	uverbs  lookup[uverbsEntries]
	// When each is next read in full. That is at once when the devices have changed.
	unboundDue, uverbsDue time.Duration
	devices               *[]string
}

// prepareLookups returns the jobs that are due. What is amiss is looked at again in every poll, so
// that a finding ends when its cause does.
func (c *Collector) prepareLookups(now time.Duration) (jobs []*job) {
	if !c.wantsStatus && !c.needs.Everything {
		return nil
	}
	inv, host, limit := &c.inventory, c.host, c.deadline(c.timeout)
	if devices := c.devicePaths.Load(); devices != inv.devices || c.needs.Everything {
		inv.devices, inv.unboundDue, inv.uverbsDue = devices, now, now
	}
	next := now + c.env.SlowInterval - c.env.SlowInterval/50

	switch suspects := inv.unbound.latest; {
	case !inv.unbound.idle():
	case now >= inv.unboundDue:
		inv.unboundDue = next
		jobs = append(jobs, inv.unbound.prepare(now, limit, func(ctx context.Context) []UnboundCard {
			return findUnbound(ctx, host)
		}))
	case len(suspects) > 0:
		jobs = append(jobs, inv.unbound.prepare(now, limit, func(context.Context) []UnboundCard {
			return stillUnbound(host, suspects)
		}))
	}
	if inv.uverbs.idle() && (now >= inv.uverbsDue || c.lacksUverbs()) {
		inv.uverbsDue = next
		devices := c.entries()
		jobs = append(jobs, inv.uverbs.prepare(now, limit, func(ctx context.Context) uverbsEntries {
			return readUverbs(ctx, host, devices)
		}))
	}
	return jobs
}

func (c *Collector) collectLookups() {
	now := c.host.Uptime()
	c.inventory.unbound.collect(now)
	c.inventory.uverbs.collect(now)
}
