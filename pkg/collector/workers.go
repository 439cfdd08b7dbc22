package collector

import (
	"context"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

const (
	// tick is how often running jobs are looked after.
	tick = 10 * time.Millisecond
	// minJobsPerTick shows that none of the jobs is waiting for a device.
	minJobsPerTick = 10
	// recent is how long a sign of contention for the CPU holds.
	recent = 5 * tick
)

// workers run jobs, any of which may hang, on as few goroutines as will do. One goroutine reads a
// healthy host without waking another core or sending all its NICs firmware commands at once.
type workers struct {
	jobs           []*job
	slots          []slot // one for each job
	began          time.Time
	taken, pending atomic.Int64
	finished       chan struct{}
}

type slot struct {
	// started is the time since the workers began, plus one so that 0 means not yet.
	started atomic.Int64
	// settled says that the job has ended or has used up its time.
	settled atomic.Bool
}

// runJobs returns when each job has ended or used up its own time, or when ctx has ended. Either
// way each has been given a goroutine. While jobs are held up the goroutines double at every tick,
// so n that hang delay the rest by log n ticks.
func runJobs(ctx context.Context, jobs []*job) {
	if len(jobs) == 0 {
		return
	}
	w := &workers{jobs: jobs, slots: make([]slot, len(jobs)), began: time.Now(), finished: make(chan struct{})}
	w.pending.Store(int64(len(jobs)))
	timer := time.NewTimer(tick)
	defer timer.Stop()

	size := w.spawn(1)
	var taken int64
	var lastTick time.Duration
	var cpu contention
	for {
		select {
		case <-w.finished:
			return
		case <-ctx.Done():
			w.spawn(len(jobs))
			return
		case <-timer.C:
		}
		now, before, crowded := time.Since(w.began), taken, isCrowded()
		if !cpu.holdsUp(now, crowded, int64(len(jobs))-w.pending.Load()) {
			w.charge(lastTick, now)
		}
		lastTick, taken = now, w.taken.Load()
		if taken < int64(len(jobs)) && needsMore(taken-before, crowded) {
			size += w.spawn(size)
		}
		timer.Reset(tick)
	}
}

// needsMore says no while it is the CPU that jobs wait for. More goroutines would then only
// spend the time of each device on the others.
func needsMore(jobsInTick int64, crowded bool) bool {
	return jobsInTick == 0 || jobsInTick < minJobsPerTick && !crowded
}

// isCrowded reports whether goroutines queue for every CPU that the process has.
func isCrowded() bool {
	sample := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64() >= uint64(runtime.GOMAXPROCS(0))
}

// contention tells when jobs are taking turns at too little CPU, which is no device's fault.
type contention struct {
	settled                  int64
	crowdedUntil, movesUntil time.Duration
}

// holdsUp is true while there is a queue and jobs still end. Once none does, the queue is that of
// some other part of the process, and must not prolong a hang.
func (c *contention) holdsUp(now time.Duration, crowded bool, settled int64) bool {
	if crowded {
		c.crowdedUntil = now + recent
	}
	if settled > c.settled {
		c.settled, c.movesUntil = settled, now+recent
	}
	return now < min(c.crowdedUntil, c.movesUntil)
}

// charge counts a tick against the jobs that are running. A tick that comes late was held up by
// this process being suspended or starved, which is no fault of theirs.
func (w *workers) charge(from, to time.Duration) {
	for i, j := range w.jobs {
		s := &w.slots[i]
		started := time.Duration(s.started.Load())
		if started == 0 || s.settled.Load() {
			continue
		}
		if j.spend(min(to-max(from, started-1), 2*tick)) {
			w.settle(i)
		}
	}
}

func (w *workers) settle(i int) {
	if !w.slots[i].settled.Swap(true) && w.pending.Add(-1) == 0 {
		close(w.finished)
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
	for i := int(w.taken.Add(1) - 1); i < len(w.jobs); i = int(w.taken.Add(1) - 1) {
		w.slots[i].started.Store(int64(time.Since(w.began)) + 1)
		w.jobs[i].run()
		w.settle(i)
	}
}
