package collector

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	spawnPause = 10 * time.Millisecond
	// minJobsPerPause is the jobs in one pause that show that none is waiting for a device.
	minJobsPerPause = 10
)

// workers run jobs, any of which may hang, on as few goroutines as will do. One goroutine reads a
// healthy host without waking another core or sending all its NICs firmware commands at once.
type workers struct {
	jobs           []*job
	taken, pending atomic.Int64
	finished       chan struct{}
}

// runJobs returns when all jobs have ended or ctx has. Either way each has been given a goroutine.
// While jobs are held up their number doubles at every pause, so n that hang delay the rest by log n pauses.
func runJobs(ctx context.Context, jobs []*job, limit time.Duration) {
	if len(jobs) == 0 {
		return
	}
	w := &workers{jobs: jobs, finished: make(chan struct{})}
	w.pending.Store(int64(len(jobs)))
	pause := min(spawnPause, limit/32)
	timer := time.NewTimer(pause)
	defer timer.Stop()

	go w.work()
	for size, taken := 1, int64(0); ; {
		select {
		case <-w.finished:
			return
		case <-ctx.Done():
			w.spawn(len(jobs))
			return
		case <-timer.C:
			before := taken
			taken = w.taken.Load()
			if taken >= int64(len(jobs)) {
				continue
			}
			if taken-before < minJobsPerPause {
				size += w.spawn(size)
			}
			timer.Reset(pause)
		}
	}
}

func (w *workers) spawn(most int) int {
	n := min(most, max(len(w.jobs)-int(w.taken.Load()), 0))
	for range n {
		go w.work()
	}
	return n
}

func (w *workers) work() {
	for i := w.taken.Add(1) - 1; i < int64(len(w.jobs)); i = w.taken.Add(1) - 1 {
		w.jobs[i].run()
		if w.pending.Add(-1) == 0 {
			close(w.finished)
		}
	}
}
