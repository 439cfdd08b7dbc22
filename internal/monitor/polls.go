package monitor

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/node"
)

// Pace says when to poll. The zero value polls without pause, and waits for no owner dump.
type Pace struct {
	// Wait, if set, blocks until a poll is due, and reports whether there is to be one. It is told how
	// many there have been.
	Wait func(ctx context.Context, polls int) bool
	// Patience is how long a poll waits for the dumps and slow readings that it starts. The first poll
	// waits for FirstPatience, if that is longer.
	Patience, FirstPatience time.Duration
}

// Every is a Wait that lets the first poll go at once, and each later one an interval after the last began.
func Every(interval time.Duration) func(context.Context, int) bool {
	var began time.Time
	return func(ctx context.Context, polls int) bool {
		if polls > 0 && guard.Wait(ctx, interval-time.Since(began)) != nil {
			return false
		}
		began = time.Now()
		return true
	}
}

// Polls is the poll loop. It ends with ctx, with the pace or with a recording, and after an error.
func (m *Monitor) Polls(ctx context.Context, pace Pace) iter.Seq2[*node.Frame, error] {
	return func(yield func(*node.Frame, error) bool) {
		patience := max(pace.Patience, pace.FirstPatience)
		for polls := 0; pace.Wait == nil || pace.Wait(ctx, polls); polls++ {
			f, err := m.Poll(ctx, patience)
			if err != nil && (ctx.Err() != nil || errors.Is(err, io.EOF)) || !yield(f, err) || err != nil {
				return
			}
			patience = pace.Patience
		}
	}
}
