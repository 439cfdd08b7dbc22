package guard

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync/atomic"
	"time"
)

// Forever is the time limit of what has none.
const Forever = time.Duration(math.MaxInt64 / 2)

// ErrLate is the error of a call that has not returned in time.
var ErrLate = errors.New("no answer in time")

// Call is a call that may never return, as any to a driver or a disk. It runs once, on another
// goroutine, and cannot panic. What it has written may be read once it is no longer running.
// A nil Call is one that has long returned.
type Call struct {
	ctx    context.Context
	cancel context.CancelFunc
	work   func(context.Context) error
	err    error
	state  atomic.Int32

	// limit is the time that it may run, and spent how long it has.
	limit time.Duration
	spent atomic.Int64
	// deadline is set once nobody counts its time any more.
	deadline atomic.Pointer[time.Time]
}

// The states of a Call.
const (
	running = iota
	inTime
	late
)

// NewCall prepares a call for [RunAll]. The context that work gets ends with ctx or after limit.
func NewCall(ctx context.Context, limit time.Duration, work func(context.Context) error) *Call {
	c := &Call{work: work, limit: limit}
	c.ctx, c.cancel = context.WithCancel(ctx)
	return c
}

// Go starts a call that has no limit.
func Go(work func() error) *Call {
	c := NewCall(context.Background(), Forever, func(context.Context) error { return work() })
	go c.run()
	return c
}

func (c *Call) run() {
	c.err = Try(func() error { return c.work((*callContext)(c)) })
	c.work = nil
	if c.ctx.Err() == nil {
		c.state.Store(inTime)
	} else {
		c.state.Store(late)
	}
	c.cancel()
}

// Running reports whether the call has yet to return, however long after its limit.
func (c *Call) Running() bool { return c != nil && c.state.Load() == running }

// Overdue reports whether the call has used half of its time.
func (c *Call) Overdue() bool { return time.Duration(c.spent.Load()) >= c.limit/2 }

// Settled reports whether there is no use in waiting: the call has returned, or its context has ended.
func (c *Call) Settled() bool { return !c.Running() || c.ctx.Err() != nil }

// Err returns the call's own error or its panic, or [ErrLate] while it runs.
func (c *Call) Err() error {
	switch {
	case c == nil:
		return nil
	case c.Running():
		return ErrLate
	}
	return c.err
}

// Wait waits until the call is settled, for limit at most or until ctx ends, and returns its Err.
func (c *Call) Wait(ctx context.Context, limit time.Duration) error {
	if c.Running() {
		timer := time.NewTimer(limit)
		defer timer.Stop()
		select {
		case <-c.ctx.Done():
		case <-ctx.Done():
		case <-timer.C:
		}
	}
	return c.Err()
}

// Abandon ends the call's context, and reports whether the call had returned before that ended.
func (c *Call) Abandon() (wasInTime bool) {
	c.cancel()
	return c.state.Load() == inTime
}

// spend reports whether the call has used up its time, and then ends its context.
func (c *Call) spend(d time.Duration) (expired bool) {
	expired = time.Duration(c.spent.Add(int64(d))) >= c.limit
	if expired {
		c.cancel()
	}
	return expired
}

// goOnAlone has the clock end a call whose time nobody counts any more.
func (c *Call) goOnAlone() {
	if c.Settled() {
		return
	}
	deadline, _ := (*callContext)(c).Deadline()
	c.deadline.Store(&deadline)
	timer := time.AfterFunc(time.Until(deadline), c.cancel)
	context.AfterFunc(c.ctx, func() { timer.Stop() })
}

// callContext is a call's context. Its deadline moves back while the call waits its turn.
type callContext Call

func (c *callContext) Done() <-chan struct{} { return c.ctx.Done() }
func (c *callContext) Err() error            { return c.ctx.Err() }
func (c *callContext) Value(key any) any     { return c.ctx.Value(key) }

func (c *callContext) Deadline() (time.Time, bool) {
	if fixed := c.deadline.Load(); fixed != nil {
		return *fixed, true
	}
	return time.Now().Add(c.limit - time.Duration(c.spent.Load())), true
}

// Try returns the error of a function, or its panic as one. Nothing of ours may end the Telegraf that hosts us.
func Try(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &PanicError{fmt.Sprintf("panic in %s: %v", panicSite(), cause)}
		}
	}()
	return f()
}

// PanicError is a panic that [Try] has contained.
type PanicError struct{ text string }

func (e *PanicError) Error() string { return e.text }

// IgnorePanic contains a panic where nobody is left to tell.
func IgnorePanic(f func()) {
	defer func() { _ = recover() }()
	f()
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
