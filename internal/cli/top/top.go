// Package top shows a host's ports and resource owners live: on a terminal as a screen, and
// elsewhere as one table after another.
package top

import (
	"cmp"
	"context"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/monitor"
)

// ownersPatience lets the owners of most hosts arrive with the poll that dumps them.
const ownersPatience = 250 * time.Millisecond

// Source is what to show, and at what pace.
type Source struct {
	// Monitor must give verdicts, and should be unabridged.
	Monitor *monitor.Monitor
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
	pace := monitor.Pace{Patience: ownersPatience}
	if s.Polls == 0 {
		pace.Wait = monitor.Every(s.Interval)
	}
	var (
		last  *frame
		shown time.Time
	)
	for next, err := range s.Monitor.Polls(ctx, pace) {
		if err != nil {
			return err
		}
		if s.Polls > 0 && last != nil {
			_ = guard.Wait(ctx, cmp.Or(s.Interval, next.Uptime-last.Uptime)-time.Since(shown))
		}
		last, shown = newFrame(next, last), time.Now()
		if ctx.Err() != nil || !show(last) {
			break
		}
	}
	return nil
}
