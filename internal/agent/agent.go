// Package agent is the standalone program's engine: it polls a monitor and writes to outputs.
package agent

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

// StopTimeout is how long the outputs get to finish once the agent is told to stop.
const StopTimeout = 5 * time.Second

// ErrIncomplete says that something was not read or not delivered. The log has the details.
var ErrIncomplete = errors.New("not everything was read and delivered")

// Options are what an agent is made from.
type Options struct {
	Config *config.Config
	// Recording is read in place of this host, unless it is nil.
	Recording kernel.Host
	Log       *slog.Logger
	// Brief says that it is made for Once.
	Brief bool
	// Version is the program's own.
	Version string
	// Level is the log's level, which follows the configuration through reloads.
	Level *slog.LevelVar
	// Reload reads the configuration that is in force anew.
	Reload func(*config.Config) (*config.Config, error)
}

// Agent is used for one call of Once, Replay, Daemon or Execd, each of which closes it.
type Agent struct {
	Options
	monitor *monitor.Monitor
	outputs outputSet
	stamper stamper

	stalled    []*direct // those that a reload could not close yet
	latest     metric.Batch
	incomplete bool
	retiring   sync.WaitGroup // the last writes of outputs that a reload removed
}

// New checks the rest of the configuration and opens the outputs.
func New(opts Options) (*Agent, error) {
	a := &Agent{Options: opts}
	if err := a.configure(opts.Config); err != nil {
		return nil, err
	}
	return a, nil
}

// Once polls once, and waits for the owner dumps and for delivery.
func (a *Agent) Once(ctx context.Context) error {
	f, err := a.monitor.Poll(ctx, guard.Forever)
	if err == nil {
		err = a.deliver(ctx, f)
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	return a.finish(ctx, err)
}

// Replay writes every poll of the recording, as fast as the outputs take them.
func (a *Agent) Replay(ctx context.Context) error {
	return a.run(ctx, monitor.Pace{Patience: guard.Forever}, a.deliver)
}

// run handles each poll until one of them fails, and closes the agent.
func (a *Agent) run(ctx context.Context, pace monitor.Pace, handle func(context.Context, *node.Frame) error) error {
	for f, err := range a.monitor.Polls(ctx, pace) {
		if err == nil {
			err = handle(ctx, f)
		}
		if err != nil {
			return a.finish(ctx, err)
		}
	}
	return a.finish(ctx, nil)
}

func (a *Agent) deliver(ctx context.Context, f *node.Frame) error {
	a.incomplete = a.incomplete || f.Failed()
	return a.write(ctx, f, guard.Forever)
}

// write gives each file up to maxWait to take the poll. It fails when there is no use in going on.
func (a *Agent) write(ctx context.Context, f *node.Frame, maxWait time.Duration, own ...metric.Point) error {
	// What this process did would be out of place among another host's points from the past.
	if a.Recording == nil {
		own = append(own, a.outputs.report()...)
	} else {
		own = nil
	}
	batch, _ := a.monitor.Points(f, own...) // it has logged the problems
	a.latest = a.stamper.stamp(batch, a.Log)
	failed, err := a.outputs.write(ctx, a.latest, maxWait)
	a.incomplete = a.incomplete || failed
	return err
}

// finish closes everything, and turns what ended the run into its outcome.
func (a *Agent) finish(ctx context.Context, end error) error {
	_ = a.monitor.Close() // it has logged the error
	closing, cancel := afterGrace(ctx, StopTimeout)
	defer cancel()
	closed := a.outputs.close(closing)
	a.retiring.Wait()

	ordinary := end == nil || errors.Is(end, io.EOF) || errors.Is(end, context.Canceled) ||
		errors.Is(end, outputs.ErrReaderGone)
	switch {
	case !ordinary:
		return end
	case a.incomplete || !closed:
		return ErrIncomplete
	default:
		return nil
	}
}

// afterGrace returns a context that ends some time after its parent.
func afterGrace(parent context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(grace, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}
