package sysfs

import (
	"errors"
	"slices"
	"syscall"

	"github.com/rdmastat/rdmastat/pkg/collector"
)

// queue is the counters that a device is to give in this poll.
type queue struct {
	counters []queued
	turns    collector.Turns
	meter    meter
}

type queued struct {
	*counter
	directory *directory
	port      int
	set       collector.CounterSet
}

func (q *queue) clear() { q.counters = q.counters[:0] }

// add queues a directory's counters, except those that better, if any, also has.
func (q *queue) add(f *directory, port int, set collector.CounterSet, better *directory) {
	f.visits, f.reads, f.failure, f.sparedKey, f.cached = 0, 0, nil, nil, false
	for i := range f.counters {
		c := &f.counters[i]
		if better == nil || !slices.ContainsFunc(better.counters, func(b counter) bool { return b.name == c.name }) {
			q.counters = append(q.counters, queued{c, f, port, set})
		}
	}
}

func (q *queue) read(p pass) error {
	p = q.meter.start(p)
	defer q.meter.stop(p)
	return q.turns.Take(p.ctx, p.report, len(q.counters), func(i int) error {
		// What was put off is read after Take has returned, on a device so slow that the clock costs nothing.
		if q.turns.Deferred() {
			q.meter.start(p)
			defer q.meter.stop(p)
		}
		if c := q.counters[i]; c.set == collector.Hardware && c.port != collector.NoPort {
			c.readTimed(p)
		} else {
			c.read(p)
		}
		return nil
	})
}

// readTimed times a port's hardware counters as a whole. Each file queries every bound counter set.
func (c queued) readTimed(p pass) {
	f := c.directory
	if f.visits == 0 {
		p.report.BeginHardware()
		f.began = f.env.Host.Uptime()
	}
	c.read(p)
	if f.visits++; f.visits == len(f.counters) || p.ctx.Err() != nil {
		p.report.HardwareTook(c.port, f.env.Host.Uptime()-f.began)
	}
}

func (c queued) read(p pass) {
	p.port = c.port
	f := c.directory
	if p.report.Spare(c.port, c.set, c.name) {
		if f.isCacheKey(c.name) {
			f.sparedKey = &c.file
		}
		return
	}
	if f.sparedKey != nil {
		_, err := value(p, f.sparedKey, parseCounter) // only to renew the kernel's cache of the others
		f.sparedKey, f.cached = nil, err == nil
	}
	if f.cached {
		p.calls = nil
	}
	if f.failure != nil {
		p.report.UnreadableCounter(c.port, c.set, c.name, c.path, f.failure)
		return
	}
	err := readCounter(p, &c.file, c.set, c.name)
	f.reads++
	if err == nil && c.set == collector.Hardware && (f.cacheKey == "" || f.isCacheKey(c.name)) {
		f.cached = true
	}
	// One driver call gives all the hardware counters, and each file repeats it until it works. So
	// if the first file fails, and so does one from elsewhere in the directory, the rest are spared.
	if c.set != collector.Hardware || f.reads > 1 || !isDriverError(err) {
		return
	}
	other := &f.counters[len(f.counters)-1]
	if other == c.counter {
		other = &f.counters[0]
	}
	if other != c.counter {
		if _, err := value(p, &other.file, parseCounter); isDriverError(err) {
			f.failure = err
		}
	}
}

func isDriverError(err error) bool {
	_, isErrno := errors.AsType[syscall.Errno](err)
	return isErrno && reachedDriver(err)
}
