package collector

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	hiringPause = 10 * time.Millisecond
	// briskPace is the jobs in one pause that show that none is waiting for a device.
	briskPace = 10
)

// crew runs jobs, any of which may hang, on as few goroutines as will do. One goroutine reads a
// healthy host without waking another core or sending all its NICs firmware commands at once.
type crew struct {
	jobs           []*job
	taken, pending atomic.Int64
	finished       chan struct{}
}

// runJobs returns when all jobs have ended or ctx has. Either way each has been given a goroutine.
// While jobs are held up the crew doubles at every pause, so n that hang delay the rest by log n pauses.
func runJobs(ctx context.Context, jobs []*job, limit time.Duration) {
	if len(jobs) == 0 {
		return
	}
	c := &crew{jobs: jobs, finished: make(chan struct{})}
	c.pending.Store(int64(len(jobs)))
	pause := min(hiringPause, limit/32)
	timer := time.NewTimer(pause)
	defer timer.Stop()

	go c.work()
	for size, taken := 1, int64(0); ; {
		select {
		case <-c.finished:
			return
		case <-ctx.Done():
			c.hire(len(jobs))
			return
		case <-timer.C:
			before := taken
			if taken = c.taken.Load(); taken >= int64(len(jobs)) {
				continue
			}
			if taken-before < briskPace {
				size += c.hire(size)
			}
			timer.Reset(pause)
		}
	}
}

func (c *crew) hire(most int) int {
	n := min(most, max(len(c.jobs)-int(c.taken.Load()), 0))
	for range n {
		go c.work()
	}
	return n
}

func (c *crew) work() {
	for i := c.taken.Add(1) - 1; i < int64(len(c.jobs)); i = c.taken.Add(1) - 1 {
		c.jobs[i].run()
		if c.pending.Add(-1) == 0 {
			close(c.finished)
		}
	}
}
