package sysfs

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"github.com/rdmastat/rdmastat/pkg/collector"
)

// queue is a device's counters, in the order of reading. On a device too slow to give them all, each
// poll begins where the last one was cut off, so that none starves.
type queue struct {
	counters []queued
	// start is where this poll begins, and done how many it has read.
	start, done int
	slow        bool
}

type queued struct {
	*counter
	folder *folder
	port   int
	set    collector.CounterSet
}

// begin empties the queue for a new poll.
func (q *queue) begin() {
	if q.slow && q.done < len(q.counters) {
		// One that takes all the time by itself must not hold up the rest for good.
		q.start = (q.start + max(q.done, 1)) % len(q.counters)
	} else {
		q.start = 0
	}
	q.counters, q.done, q.slow = q.counters[:0], 0, false
}

// add queues a folder's counters, except those that better, if any, also has.
func (q *queue) add(f *folder, port int, set collector.CounterSet, better *folder) {
	f.reads, f.failure = 0, nil
	for i := range f.counters {
		c := &f.counters[i]
		if better == nil || !slices.ContainsFunc(better.counters, func(b counter) bool { return b.name == c.name }) {
			q.counters = append(q.counters, queued{c, f, port, set})
		}
	}
}

// read reads the counters that are left. Once the device is overdue, it lets the other stages go first.
func (q *queue) read(p pass) {
	for q.done < len(q.counters) && p.ctx.Err() == nil {
		if !q.slow && p.report.Overdue() {
			q.slow = true
			p.report.Defer(func(context.Context) error {
				q.read(p)
				return nil
			})
			return
		}
		q.counters[(q.start+q.done)%len(q.counters)].read(p)
		// A value that came too late was dropped.
		if p.ctx.Err() == nil {
			q.done++
		}
	}
}

func (c queued) read(p pass) {
	p.port = c.port
	f := c.folder
	if f.failure != nil {
		p.report.UnreadableCounter(c.port, c.set, c.name, c.path, f.failure)
		return
	}
	err := readCounter(p, &c.file, c.set, c.name)
	f.reads++
	// One driver call gives all the hardware counters, and each file repeats it until it works. So
	// if the first file fails, and so does one from elsewhere in the folder, the rest are spared.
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
	return isErrno && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission)
}
