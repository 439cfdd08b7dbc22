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

	failureLog, refusalLog guard.Throttle
}

// run flushes on the schedule until quit is closed, and then once more.
func (f *flusher) run(ctx context.Context, quit <-chan struct{}) {
	f.resetBackoff()
	var failure error
	for {
		settings := f.settings.Load()
		delay, full := settings.FlushInterval+rand.N(settings.FlushJitter+1), f.full
		if failure != nil {
			delay, full = f.retryDelay(), nil
		}
		select {
		case <-time.After(delay):
		case <-full:
		case <-f.changed:
			// The operator may have mended what was wrong, so try soon.
			f.notBefore = time.Time{}
			f.resetBackoff()
			continue
		case <-quit:
			f.drain(ctx)
			return
		}
		failure = f.flush(ctx)
	}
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
		before := f.written.Load()
		err := f.flush(ctx)
		if err == nil {
			return
		}
		if f.written.Load() > before {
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
	var d delivery
	// What arrives meanwhile waits for its own turn.
	for left := f.buffer.Stats().Points; left > 0; {
		settings := f.settings.Load()
		f.batch = f.buffer.Lease(f.batch[:0], settings.BatchSize)
		if len(f.batch) == 0 {
			f.buffer.Settle(0)
			break
		}
		d = delivery{sender: settings.Sender, maxBytes: d.maxBytes}
		err := d.send(ctx, f.batch)
		f.buffer.Settle(d.written + d.rejected)
		f.written.Add(int64(d.written))
		f.rejected.Add(int64(d.rejected))
		left -= d.written + d.rejected

		if d.rejected > 0 && f.refusalLog.Allow(d.reason) {
			settings.Log.Error(fmt.Sprintf("%d points were rejected: %s", d.rejected, d.reason))
		}
		if err != nil {
			f.failed(settings, err)
			return err
		}
		settings.Log.Debug(fmt.Sprintf("wrote %d points", d.written))
		if f.failureLog.Reset() {
			settings.Log.Info("writing again")
		}
		f.resetBackoff()
	}
	return nil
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
