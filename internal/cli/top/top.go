// Package top shows a host's ports and resource owners live: on a terminal as a screen, and
// elsewhere as one table after another.
package top

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// ownersPatience lets the owners of most hosts arrive with the poll that dumps them.
const ownersPatience = 250 * time.Millisecond

// Source is what to show, and at what pace.
type Source struct {
	// Collector must give a Status, and should be unabridged.
	Collector *collector.Collector
	Health    *health.Engine
	// Interval is the time between polls. For a recording it may be 0, for the recorded pace.
	Interval time.Duration
	// Polls is the length of a recording, and 0 for this host.
	Polls     int
	Synthetic bool
}

// label tells what is not this host from what is.
func (s Source) label() string {
	switch {
	case s.Synthetic:
		return "SYNTHETIC RECORDING"
	case s.Polls > 0:
		return "RECORDING"
	}
	return ""
}

// run passes each poll to show when it is due, until show returns false, ctx ends or the
// recording does.
func (s Source) run(ctx context.Context, show func(*frame) bool) error {
	var (
		last  *frame
		began time.Time
	)
	for {
		if s.Polls == 0 && last != nil {
			_ = guard.Wait(ctx, s.Interval-time.Since(began))
		}
		began = time.Now()
		result, err := s.Collector.PollAndWait(ctx, ownersPatience)
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		if s.Polls > 0 && last != nil {
			gap := s.Interval
			if gap == 0 {
				gap = result.Status.Uptime - last.Uptime
			}
			_ = guard.Wait(ctx, gap-time.Since(began))
		}
		last = newFrame(result.Status, s.Health.Judge(result.Status), last)
		if ctx.Err() != nil || !show(last) {
			return nil
		}
	}
}
