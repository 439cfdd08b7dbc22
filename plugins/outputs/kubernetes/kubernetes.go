// Package kubernetes keeps the host's verdict as a condition of its Kubernetes node.
package kubernetes

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/outputs"
	"github.com/rdmastat/rdmastat/plugins/outputs/internal/credentials"
)

type output struct {
	cfg config
	log *slog.Logger

	// latest is the condition of the last poll. keeper is nil unless the output is open.
	latest condition
	keeper *keeper
}

func newOutput(cfg config, log *slog.Logger) (outputs.Output, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	if cfg.TokenFile != "" {
		if _, err := credentials.ReadSecret("token", cfg.TokenFile); err != nil {
			return nil, err
		}
	}
	if _, err := credentials.LoadTLS(cfg.TLSCA, "", "", log); err != nil {
		return nil, err
	}
	return &output{cfg: cfg, log: log}, nil
}

func (o *output) api() (api, error) {
	cfg, err := o.cfg.inPod()
	return api{cfg, o.log}, err
}

// Open asks nothing of the server, which may well be away when a node starts.
func (o *output) Open() error {
	server, err := o.api()
	if err == nil {
		_, _, err = server.connect()
	}
	if err == nil {
		o.keeper = startKeeper(server, o.log)
	}
	return err
}

func (o *output) Write(batch metric.Batch) error {
	c := conditionOf(batch.Points)
	c.Type, c.Heartbeat, c.Transition = o.cfg.Condition, time.Now(), o.latest.Transition
	if c.Status != o.latest.Status {
		c.Transition = c.Heartbeat
	}
	o.latest = c
	o.keeper.offer(c)
	return nil
}

// Close leaves the condition on the node, so that a rollout clears no fault.
func (o *output) Close(ctx context.Context) error {
	if err := o.keeper.stop(ctx); err != nil {
		return fmt.Errorf("the condition was never set: %w", err)
	}
	return nil
}

// Check is a dry run, which passes authorization and admission like a real patch.
func (o *output) Check(ctx context.Context) error {
	server, err := o.api()
	if err != nil {
		return err
	}
	c := noVerdict
	c.Type, c.Heartbeat, c.Transition = o.cfg.Condition, time.Now(), time.Now()
	_, err = server.patch(ctx, dryRun, c)
	return err
}
