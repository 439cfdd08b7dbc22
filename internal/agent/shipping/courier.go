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
	// patience is how long a process that wants to end goes on trying a failing database.
	patience = 10 * time.Second
)

// courier decides when to send.
type courier struct {
	*Shipper
	batch     []byte
	backoff   backoff.ExponentialBackOff
	notBefore time.Time // as the server asked with Retry-After
	gaveUp    bool

	failureLog, refusalLog guard.Throttle
}

// run flushes on the schedule until quit is closed, and then once more.
func (c *courier) run(ctx context.Context, quit <-chan struct{}) {
	c.resetBackoff()
	var failure error
	for {
		settings := c.settings.Load()
		delay, full := settings.FlushInterval+rand.N(settings.FlushJitter+1), c.full
		if failure != nil {
			delay, full = c.retryDelay(), nil
		}
		select {
		case <-time.After(delay):
		case <-full:
		case <-c.changed:
			// The operator may have mended what was wrong, so try soon.
			c.notBefore = time.Time{}
			c.resetBackoff()
			continue
		case <-quit:
			c.drain(ctx)
			return
		}
		failure = c.flush(ctx)
	}
}

// drain flushes until the buffer is empty, or gives up.
func (c *courier) drain(ctx context.Context) {
	c.resetBackoff()
	deadline := time.Now().Add(patience)
	delay := time.Until(c.notBefore)
	for c.buffer.Stats().Points > 0 {
		if time.Now().Add(delay).After(deadline) || guard.Wait(ctx, delay) != nil {
			c.gaveUp = true
			return
		}
		before := c.written.Load()
		err := c.flush(ctx)
		if err == nil {
			return
		}
		if c.written.Load() > before {
			deadline = time.Now().Add(patience)
		}
		failure, _ := errors.AsType[*outputs.UnavailableError](err)
		// A daemon has no reason to linger over points that the spool keeps for it.
		safe := c.stop != nil && c.buffer.Stats().InMemory == 0
		if c.gaveUp || safe || failure != nil && failure.Misconfigured {
			c.gaveUp = true
			return
		}
		delay = c.retryDelay()
	}
}

func (c *courier) resetBackoff() {
	c.backoff = backoff.ExponentialBackOff{
		InitialInterval:     min(firstBackoff, c.settings.Load().FlushInterval),
		MaxInterval:         maxBackoff,
		Multiplier:          2,
		RandomizationFactor: 0.5,
	}
	c.backoff.Reset()
}

// retryDelay adds the backoff to Retry-After, or all hosts that were told the same would
// return together.
func (c *courier) retryDelay() time.Duration {
	return max(time.Until(c.notBefore), 0) + c.backoff.NextBackOff()
}

// flush sends what the buffer holds, up to the first failure.
func (c *courier) flush(ctx context.Context) error {
	var d delivery
	// What arrives meanwhile waits for its own turn.
	for left := c.buffer.Stats().Points; left > 0; {
		settings := c.settings.Load()
		if c.batch = c.buffer.Lease(c.batch[:0], settings.BatchSize); len(c.batch) == 0 {
			c.buffer.Settle(0)
			break
		}
		d = delivery{sender: settings.Sender, maxBytes: d.maxBytes}
		err := d.send(ctx, c.batch)
		c.buffer.Settle(d.written + d.rejected)
		c.written.Add(int64(d.written))
		c.rejected.Add(int64(d.rejected))
		left -= d.written + d.rejected

		if d.rejected > 0 && c.refusalLog.Allow(d.reason) {
			settings.Log.Error(fmt.Sprintf("%d points were rejected: %s", d.rejected, d.reason))
		}
		if err != nil {
			c.failed(settings, err)
			return err
		}
		settings.Log.Debug(fmt.Sprintf("wrote %d points", d.written))
		if c.failureLog.Reset() {
			settings.Log.Info("writing again")
		}
		c.resetBackoff()
	}
	return nil
}

func (c *courier) failed(settings *Settings, err error) {
	c.retries.Add(1)
	if failure, ok := errors.AsType[*outputs.UnavailableError](err); ok {
		c.notBefore = time.Now().Add(failure.RetryAfter)
	}
	if c.failureLog.Allow(err.Error()) {
		settings.Log.Error(fmt.Sprintf("cannot write, keeping %d points: %v", c.buffer.Stats().Points, err))
	}
}
