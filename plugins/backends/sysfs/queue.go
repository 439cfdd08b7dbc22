package sysfs

import (
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"github.com/rdmastat/rdmastat/pkg/collector"
)

// queue is the counters that a device is to give in this poll.
type queue struct {
	counters []queued
	turns    collector.Turns
}

type queued struct {
	*counter
	folder *folder
	port   int
	set    collector.CounterSet
}

func (q *queue) clear() { q.counters = q.counters[:0] }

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

func (q *queue) read(p pass) error {
	return q.turns.Take(p.ctx, p.report, len(q.counters), func(i int) error {
		q.counters[i].read(p)
		return nil
	})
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
