package guard

import (
	"context"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

const (
	// tick is how often running calls are looked after.
	tick = 10 * time.Millisecond
	// minCallsPerTick shows that none of the calls is waiting for a device.
	minCallsPerTick = 10
	// recent is how long a sign of contention for the CPU holds.
	recent = 5 * tick
)

// workers run calls, any of which may hang, on as few goroutines as will do. One goroutine reads a
// healthy host without waking another core or sending all its NICs firmware commands at once.
type workers struct {
	calls          []*Call
	slots          []slot // one for each call
	began          time.Time
	taken, pending atomic.Int64
	finished       chan struct{}
}

type slot struct {
	// started is the time since the workers began, plus one so that 0 means not yet.
	started atomic.Int64
	// settled says that the call has ended or has used up its time.
	settled atomic.Bool
}

// RunAll returns when each call has ended or used up its own time, or when ctx has ended. Either
// way each has been given a goroutine, and keeps its limit. While calls are held up the goroutines
// double at every tick, so n that hang delay the rest by log n ticks.
func RunAll(ctx context.Context, calls []*Call) {
	if len(calls) == 0 {
		return
	}
	w := &workers{calls: calls, slots: make([]slot, len(calls)), began: time.Now(), finished: make(chan struct{})}
	w.pending.Store(int64(len(calls)))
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
			w.spawn(len(calls))
			for _, c := range calls {
				c.goOnAlone()
			}
			return
		case <-timer.C:
		}
		now, before, crowded := time.Since(w.began), taken, isCrowded()
		if !cpu.cpuStarved(now, crowded, int64(len(calls))-w.pending.Load()) {
			w.charge(lastTick, now)
		}
		lastTick, taken = now, w.taken.Load()
		if taken < int64(len(calls)) && needsMore(taken-before, crowded) {
			size += w.spawn(size)
		}
		timer.Reset(tick)
	}
}

// needsMore says no while it is the CPU that calls wait for. More goroutines would then only
// spend the time of each device on the others.
func needsMore(callsInTick int64, crowded bool) bool {
	return callsInTick == 0 || callsInTick < minCallsPerTick && !crowded
}

// isCrowded reports whether goroutines queue for every CPU that the process has.
func isCrowded() bool {
	sample := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64() >= uint64(runtime.GOMAXPROCS(0))
}

// contention tells when calls are taking turns at too little CPU, which is no device's fault.
type contention struct {
	settled                  int64
	crowdedUntil, movesUntil time.Duration
}

// cpuStarved is true while there is a queue and calls still end. Once none does, the queue is that of
// some other part of the process, and must not prolong a hang.
func (c *contention) cpuStarved(now time.Duration, crowded bool, settled int64) bool {
	if crowded {
		c.crowdedUntil = now + recent
	}
	if settled > c.settled {
		c.settled, c.movesUntil = settled, now+recent
	}
	return now < min(c.crowdedUntil, c.movesUntil)
}

// charge counts a tick against the calls that are running. A tick that comes late was held up by
// this process being suspended or starved, which is no fault of theirs.
func (w *workers) charge(from, to time.Duration) {
	for i, c := range w.calls {
		s := &w.slots[i]
		started := time.Duration(s.started.Load())
		if started == 0 || s.settled.Load() {
			continue
		}
		if c.spend(min(to-max(from, started-1), 2*tick)) {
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
	n := min(most, max(len(w.calls)-int(w.taken.Load()), 0))
	for range n {
		go w.work()
	}
	return n
}

func (w *workers) work() {
	for i := int(w.taken.Add(1) - 1); i < len(w.calls); i = int(w.taken.Add(1) - 1) {
		w.slots[i].started.Store(int64(time.Since(w.began)) + 1)
		w.calls[i].run()
		w.settle(i)
	}
}
