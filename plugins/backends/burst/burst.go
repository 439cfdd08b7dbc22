// Package burst is the backend for the peaks that a poll's mean hides. Between polls it samples the
// byte and packet counters of each active link, and nothing else.
package burst

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/polling"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

var errRecording = &collector.Gap{
	What:   "a recording has nothing of the time between its polls, so it has no bursts",
	Remedy: "run rdmastat on the host itself",
	Err:    collector.ErrAbsent,
}

type options struct {
	Period  option.Duration `toml:"period"`
	MaxBusy float64         `toml:"max_busy"`
}

func (o options) check() error {
	var periodErr, busyErr error
	if period := time.Duration(o.Period); period < time.Millisecond || period > time.Second {
		periodErr = fmt.Errorf(`period: %v is not from 1ms to 1s; write one such as "10ms"`, period)
	}
	if inRange := o.MaxBusy >= 0.001 && o.MaxBusy <= 1; !inRange {
		busyErr = fmt.Errorf("max_busy: %v is not from 0.001 to 1; write 0.1 for a tenth of the time", o.MaxBusy)
	}
	return errors.Join(periodErr, busyErr)
}

type backend struct {
	env     *collector.Env
	period  time.Duration
	maxBusy float64
	// live is false while a recording is made or played.
	live bool

	// ctx ends all sampling, also that of a reader which a hung poll keeps from being closed.
	ctx    context.Context
	cancel context.CancelFunc
	// running counts the samplers, which share maxBusy.
	running atomic.Int32
}

func newBackend(env *collector.Env) (collector.Backend, error) {
	o := options{Period: option.Duration(10 * time.Millisecond), MaxBusy: 0.1}
	if err := env.Decode(&o); err != nil {
		return nil, err
	}
	if err := o.check(); err != nil {
		return nil, err
	}
	b := &backend{env: env, period: time.Duration(o.Period), maxBusy: o.MaxBusy}
	b.live = !env.Recording && !polling.FramerOf(env.Host).Needs().NoDeadlines
	b.ctx, b.cancel = context.WithCancel(context.Background())
	return b, nil
}

func (b *backend) Open(dev *collector.Device) collector.Reader {
	if !b.live || dev.Management {
		return nil
	}
	d := &reader{}
	for _, p := range dev.Ports {
		if p.Role == node.Link {
			d.ports = append(d.ports, &port{Port: p, backend: b, dev: dev})
		}
	}
	return d
}

func (b *backend) ReadHost(context.Context, *collector.Report) error {
	if !b.live {
		return errRecording
	}
	return nil
}

func (b *backend) Close() { b.cancel() }

type reader struct{ ports []*port }

// Read comes after the backends that give a port's state and rate. Asking for those between polls
// would take RTNL on Ethernet.
func (d *reader) Read(ctx context.Context, stage collector.Stage, r *collector.Report) error {
	for _, p := range d.ports {
		if stage == collector.StageState && ctx.Err() == nil {
			p.poll(r)
		}
	}
	return nil
}

func (d *reader) Close() {
	for _, p := range d.ports {
		p.stop()
	}
}
