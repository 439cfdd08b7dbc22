package shipping

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

const (
	// The wait after a failure doubles between these, and is then spread by half either way.
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// drainTimeout is how long a process that wants to end goes on trying a failing database.
	drainTimeout = 10 * time.Second
)

// flusher decides when to send.
type flusher struct {
	*Shipper
	batch     []byte
	backoff   backoff.ExponentialBackOff
	notBefore time.Time // as the server asked with Retry-After
	gaveUp    bool
	window    window

	serverState serverState
	// learnedWith are the settings under which serverState was learned.
	learnedWith *Settings

	failureLog, refusalLog guard.Throttle
}

// run flushes on the schedule until quit is closed, and then once more.
func (f *flusher) run(ctx context.Context, quit <-chan struct{}) {
	f.resetBackoff()
	var failure error
	due := time.Now().Add(f.delay(nil))
	for {
		full := f.full
		if failure != nil {
			full = nil
		}
		select {
		case <-time.After(time.Until(due)):
		case <-full:
		case <-f.changed:
			// The operator may have mended what was wrong, so try soon. A reload never puts a
			// flush off, or frequent ones would starve it.
			f.notBefore = time.Time{}
			f.resetBackoff()
			due = time.Now().Add(min(f.delay(failure), time.Until(due)))
			continue
		case <-quit:
			f.drain(ctx)
			return
		}
		failure = f.flush(ctx)
		due = time.Now().Add(f.delay(failure))
	}
}

// delay is the wait after a flush.
func (f *flusher) delay(failure error) time.Duration {
	if failure != nil {
		return f.retryDelay()
	}
	settings := f.settings.Load()
	return settings.FlushInterval + rand.N(settings.FlushJitter+1)
}

// drain flushes until the buffer is empty, or gives up.
func (f *flusher) drain(ctx context.Context) {
	f.resetBackoff()
	deadline := time.Now().Add(drainTimeout)
	delay := time.Until(f.notBefore)
	for f.buffer.Stats().Points > 0 {
		if time.Now().Add(delay).After(deadline) || guard.Wait(ctx, delay) != nil {
			f.gaveUp = true
			return
		}
		before := f.written.Load() + f.rejected.Load()
		err := f.flush(ctx)
		if err == nil {
			return
		}
		if f.written.Load()+f.rejected.Load() > before {
			deadline = time.Now().Add(drainTimeout)
		}
		failure, _ := errors.AsType[*outputs.UnavailableError](err)
		// A daemon has no reason to linger over points that the spool keeps for it.
		safe := f.stop != nil && f.buffer.Stats().InMemory == 0
		if f.gaveUp || safe || failure != nil && failure.Misconfigured {
			f.gaveUp = true
			return
		}
		delay = f.retryDelay()
	}
}

func (f *flusher) resetBackoff() {
	f.backoff = backoff.ExponentialBackOff{
		InitialInterval:     min(firstBackoff, f.settings.Load().FlushInterval),
		MaxInterval:         maxBackoff,
		Multiplier:          2,
		RandomizationFactor: 0.5,
	}
	f.backoff.Reset()
}

// retryDelay adds the backoff to Retry-After, or all hosts that were told the same would
// return together.
func (f *flusher) retryDelay() time.Duration {
	return max(time.Until(f.notBefore), 0) + f.backoff.NextBackOff()
}

// flush sends what the buffer holds, up to the first failure.
func (f *flusher) flush(ctx context.Context) error {
	f.serverState.maxBytes = 0
	// What arrives meanwhile waits for its own turn.
	for left := f.buffer.Stats().Points; left > 0; {
		settings := f.settings.Load()
		f.batch = f.buffer.Lease(f.batch[:0], f.window.limit(settings.BatchSize))
		if len(f.batch) == 0 {
			f.buffer.Settle(0)
			break
		}
		settled, err := f.deliver(ctx, settings)
		if err != nil {
			f.failed(settings, err)
			return err
		}
		left -= settled
		if f.failureLog.Reset() {
			settings.Log.Info("writing again")
		}
		f.resetBackoff()
	}
	return nil
}

// deliver sends the leased batch, and settles as many of its lines as it can.
func (f *flusher) deliver(ctx context.Context, settings *Settings) (settled int, err error) {
	if settings != f.learnedWith {
		// The old database's line must not stray into a new one.
		f.learnedWith, f.serverState.good = settings, nil
	}
	d := delivery{serverState: &f.serverState, sender: settings.Sender, newest: *f.newest.Load()}
	start := time.Now()
	result, err := d.run(ctx, f.batch)
	f.window.adapt(len(d.lines), time.Since(start), err)

	settled = result.written + result.rejected
	f.buffer.Settle(settled)
	f.written.Add(int64(result.written))
	f.rejected.Add(int64(result.rejected))
	if result.written > 0 {
		settings.Log.Debug(fmt.Sprintf("wrote %d points", result.written))
	}
	if result.rejected > 0 && f.refusalLog.Allow(result.reason) {
		settings.Log.Error(fmt.Sprintf("%d points were rejected: %s", result.rejected, result.reason))
	}
	return settled, err
}

func (f *flusher) failed(settings *Settings, err error) {
	f.retries.Add(1)
	if failure, ok := errors.AsType[*outputs.UnavailableError](err); ok {
		f.notBefore = time.Now().Add(failure.RetryAfter)
	}
	if f.failureLog.Allow(err.Error()) {
		settings.Log.Error(fmt.Sprintf("cannot write, keeping %d points: %v", f.buffer.Stats().Points, err))
	}
}
