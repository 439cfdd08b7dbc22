package agent

import (
	"context"
	"math/rand/v2"
	"os"
	"runtime"
	"time"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Daemon polls at once and then on the interval, until ctx ends. A signal on hangup reloads
// the configuration.
func (a *Agent) Daemon(ctx context.Context, hangup <-chan os.Signal) error {
	// patience lets the dumps of a quiet host arrive with the poll that began them.
	const patience = 25 * time.Millisecond
	var plan schedule
	wait := func(ctx context.Context, polls int) bool {
		if polls > 0 {
			next := plan.wait(time.Now(), &a.Config.Agent, a.stamper.precision)
			if reloaded := a.sleep(ctx, next, hangup); reloaded {
				plan = schedule{}
			}
		}
		a.outputs.start()
		return true
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return a.run(ctx, monitor.Pace{Wait: wait, Patience: patience}, func(ctx context.Context, f *node.Frame) error {
		err := a.write(ctx, f, a.outputs.patience(), a.build())
		if err != nil {
			cancel() // the outputs get no more time than after a signal
		}
		return err
	})
}

// sleep ends early with ctx, or with a reload that succeeds.
func (a *Agent) sleep(ctx context.Context, d time.Duration, hangup <-chan os.Signal) (reloaded bool) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return false
		case <-timer.C:
			return false
		case <-hangup:
			if a.reload() {
				return true
			}
		}
	}
}

// build lets a fleet follow a rollout.
func (a *Agent) build() metric.Point {
	fields := []metric.Field{schema.BuildVersion.Of(a.Version), schema.BuildGoVersion.Of(runtime.Version())}
	return metric.Point{Name: schema.Build, Fields: fields}
}

// schedule says when to poll next. Ticks that a slow poll has missed are skipped.
type schedule struct {
	tick time.Time // the latest, without its jitter; zero before the first
}

func (s *schedule) wait(now time.Time, cfg *config.Agent, precision time.Duration) time.Duration {
	interval := time.Duration(cfg.Interval)
	switch {
	case !cfg.RoundInterval && s.tick.IsZero():
		s.tick = now.Add(interval)
	case !cfg.RoundInterval:
		s.tick = s.tick.Add(now.Sub(s.tick).Truncate(interval) + interval)
	case s.tick.IsZero():
		// The first poll was off the grid, and its time may have been rounded up to a tick.
		s.tick = now.Round(precision).Truncate(interval).Add(interval)
	case now.Before(s.tick) && s.tick.Sub(now) < interval/10:
		// The timer follows the monotonic clock, and was a little ahead of the wall clock. Any more
		// is a step back, which must not make the wait longer.
		s.tick = s.tick.Add(interval)
	default:
		s.tick = now.Truncate(interval).Add(interval)
	}
	return s.tick.Sub(now) + rand.N(time.Duration(cfg.CollectionJitter)+1)
}
