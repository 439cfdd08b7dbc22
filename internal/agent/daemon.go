package agent

import (
	"context"
	"math/rand/v2"
	"os"
	"runtime"
	"time"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Daemon polls at once and then on the interval, until ctx ends. A signal on hangup reloads
// the configuration.
func (a *Agent) Daemon(ctx context.Context, hangup <-chan os.Signal) error {
	ctx, cancel := context.WithCancel(ctx)
	err := a.pollOnSchedule(ctx, hangup)
	cancel()
	return a.finish(ctx, err)
}

func (a *Agent) pollOnSchedule(ctx context.Context, hangup <-chan os.Signal) error {
	var plan schedule
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-hangup:
			if a.reload() {
				plan = schedule{}
				timer.Reset(0)
			}
			continue
		case <-timer.C:
		}

		a.outputs.start()
		result, err := a.collector.Poll(ctx)
		if err != nil {
			return err
		}
		a.addBuild(result)
		if err := a.write(ctx, result, a.outputs.patience()); err != nil {
			return err
		}
		timer.Reset(plan.wait(time.Now(), &a.Config.Agent, a.stamper.precision))
	}
}

// addBuild lets a fleet follow a rollout.
func (a *Agent) addBuild(result *collector.Result) {
	if a.Recording == nil {
		fields := []metric.Field{metric.Text("version", a.Version), metric.Text("go_version", runtime.Version())}
		a.collector.Append(result, "", collector.NoPort, metric.Point{Name: schema.Build, Fields: fields})
	}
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
