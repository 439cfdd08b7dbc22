package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

var errStalled = errors.New("a write has not returned; skipping polls until it does")

// direct is an output without a buffer. A write to it can block for good, on a pipe that nobody
// reads or a lost file server, so the agent waits for each only so long.
type direct struct {
	config.Output
	isOpen bool
	// pending gets the outcome of the write under way. It is nil between writes.
	pending    chan error
	failureLog guard.Throttle
}

func (d *direct) open() error {
	if d.isOpen {
		return nil
	}
	if err := d.Direct.Open(); err != nil {
		return fmt.Errorf("%s: %w", d, err)
	}
	d.isOpen = true
	return nil
}

func (d *direct) write(ctx context.Context, batch metric.Batch, maxWait time.Duration) error {
	err := d.tryWrite(ctx, batch, maxWait)
	switch {
	case err == nil && d.failureLog.Reset():
		d.Log.Info("writing again")
	case err != nil && !errors.Is(err, outputs.ErrReaderGone) && d.failureLog.Allow(err.Error()):
		d.Log.Error(err.Error())
	}
	return err
}

func (d *direct) tryWrite(ctx context.Context, batch metric.Batch, maxWait time.Duration) error {
	if d.stalled() {
		return errStalled
	}
	// It is closed only if a failed reload could not reopen it.
	if err := d.open(); err != nil {
		return err
	}
	done := make(chan error, 1)
	d.pending = done
	go func() { done <- d.Direct.Write(batch) }()

	timeout := time.After(maxWait)
	for stop := ctx.Done(); ; stop = nil {
		select {
		case err := <-done:
			d.pending = nil
			return err
		case <-stop:
			timeout = time.After(time.Second)
		case <-timeout:
			return errStalled
		}
	}
}

func (d *direct) stalled() bool {
	select {
	case <-d.pending: //nolint:errcheck // it was reported as stalled, and the next write shows any other failure
		d.pending = nil
	default:
	}
	return d.pending != nil
}

// close leaves a stalled output open, as it is still in use.
func (d *direct) close(ctx context.Context) error {
	if !d.isOpen || d.stalled() {
		return nil
	}
	d.isOpen = false
	return d.Direct.Close(ctx)
}
