package collector

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// job is work that the poll may have to abandon.
type job struct {
	Report
	ctx    context.Context
	cancel context.CancelFunc
	work   func()
	// limit is the time that the job may run, and spent how long it has.
	limit time.Duration
	spent atomic.Int64
	// deadline is set once nobody counts its time any more.
	deadline atomic.Pointer[time.Time]
	// running is true until the work ends, however long after the deadline.
	running atomic.Bool

	// Guarded like the Report's own fields.
	complete  bool
	stepBegan time.Duration
	took      []stepTime
}

// stepTime is the time that a backend took for one step.
type stepTime struct {
	backend string
	took    time.Duration
}

// prepare readies the job for the workers. Its work must go by j.ctx.
func (j *job) prepare(ctx context.Context, limit time.Duration, work func()) *job {
	j.reset()
	j.ctx, j.cancel = context.WithCancel(ctx)
	j.ctx = ownDeadline{j.ctx, j}
	j.work, j.limit, j.complete, j.took, j.backend = work, limit, false, j.took[:0], ""
	j.spent.Store(0)
	j.running.Store(true)
	return j
}

// ownDeadline is a job's context. Its deadline moves back while the job waits its turn.
type ownDeadline struct {
	context.Context
	job *job
}

func (c ownDeadline) Deadline() (time.Time, bool) {
	if fixed := c.job.deadline.Load(); fixed != nil {
		return *fixed, true
	}
	return time.Now().Add(c.job.limit - time.Duration(c.job.spent.Load())), true
}

// goOnAlone has the clock end a job that the workers no longer look after. It cannot be prepared again.
func (j *job) goOnAlone() {
	if !j.running.Load() {
		return
	}
	deadline, _ := j.ctx.Deadline()
	j.deadline.Store(&deadline)
	timer := time.AfterFunc(time.Until(deadline), j.cancel)
	context.AfterFunc(j.ctx, func() { timer.Stop() })
}

// spend reports whether the job has used up its time, and then cancels it.
func (j *job) spend(d time.Duration) (expired bool) {
	spent := time.Duration(j.spent.Add(int64(d)))
	j.overdue.Store(spent >= j.limit/2)
	if spent >= j.limit {
		j.cancel()
	}
	return spent >= j.limit
}

func (j *job) run() {
	// Nothing that runs here may end the Telegraf that hosts us.
	j.try(func() error {
		j.work()
		return nil
	})
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.sealed {
		j.complete = j.ctx.Err() == nil
	}
	j.running.Store(false)
}

// runOne does the work of a job that is one call to one backend.
func (j *job) runOne(backend string, host kernel.Host, call func(context.Context, *Report) error) {
	j.enter(backend, host.Uptime())
	j.try(func() error { return call(j.ctx, &j.Report) })
	j.enter("", host.Uptime())
}

// enter notes which backend works from now on, and reports whether the job is still wanted.
func (j *job) enter(backend string, now time.Duration) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.sealed || j.ctx.Err() != nil {
		return false
	}
	j.endStep(now)
	j.backend = backend
	return true
}

func (j *job) endStep(now time.Duration) {
	if j.backend != "" {
		j.took = append(j.took, stepTime{j.backend, now - j.stepBegan})
	}
	j.stepBegan = now
}

// seal stops the job's writing, and reports whether it had ended in time. If not, backend
// names the one that it was waiting for.
func (j *job) seal(now time.Duration) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.sealed && !j.complete {
		j.endStep(now)
	}
	j.sealed = true
	j.cancel()
	return j.complete
}

// try runs a backend's code, and reports its error or its panic.
func (j *job) try(call func() error) {
	defer func() {
		if cause := recover(); cause != nil {
			j.problem(Failed, "", fmt.Errorf("panic in %s: %v", panicSite(), cause))
		}
	}()
	// An error after the deadline only repeats the timeout.
	if err := call(); err != nil && j.ctx.Err() == nil {
		j.fail(err)
	}
}

// panicSite names the line that panicked. Call it from the deferred function.
func panicSite() string {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for {
		f, more := frames.Next()
		if !more || !strings.HasPrefix(f.Function, "runtime.") {
			return fmt.Sprintf("%s, line %d", f.Function, f.Line)
		}
	}
}
