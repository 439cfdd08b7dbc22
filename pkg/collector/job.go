package collector

import (
	"context"
	"errors"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// job is a call into the backends, which the poll may have to abandon, and what they report in it.
type job struct {
	Report
	// ctx is the call's, and belongs to its goroutine.
	ctx  context.Context
	work func()
	// run is made once, which spares each poll an allocation.
	run func(context.Context) error

	// Guarded like the Report's own fields.
	inTime    bool
	stepBegan time.Duration
	took      []stepTime
}

// stepTime is the time that a backend took for one step.
type stepTime struct {
	backend string
	took    time.Duration
}

// prepare readies the job for [guard.RunAll]. Its work must go by j.ctx.
func (j *job) prepare(ctx context.Context, limit time.Duration, work func()) *guard.Call {
	j.reset()
	j.took, j.work = j.took[:0], work
	if j.run == nil {
		j.run = func(ctx context.Context) error {
			j.ctx = ctx
			j.try(func() error {
				j.work()
				return nil
			})
			return nil
		}
	}
	j.call = guard.NewCall(ctx, limit, j.run)
	return j.call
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
	if !j.sealed {
		j.sealed, j.inTime = true, j.call.Abandon()
		if !j.inTime {
			j.endStep(now)
		}
	}
	return j.inTime
}

// try runs a backend's code, and reports its error or its panic.
func (j *job) try(call func() error) {
	err := guard.Try(call)
	if err == nil {
		return
	}
	// An error after the deadline only repeats the timeout.
	if _, panicked := errors.AsType[*guard.PanicError](err); panicked || j.ctx.Err() == nil {
		j.fail(err)
	}
}
