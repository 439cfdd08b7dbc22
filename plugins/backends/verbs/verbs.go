// Package verbs is the backend for a device's maxima. Asking for them takes a user context, whose
// request differs from vendor to vendor, so that is left to rdma-core.
package verbs

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const verbsClass = "/sys/class/infiniband_verbs"

var (
	errNotRecorded = &collector.Gap{
		What:   "the recording was made without the verbs backend",
		Remedy: `record with "verbs" in backends`,
		Err:    collector.ErrAbsent,
	}
	errNoProgram = &collector.Gap{
		What:   program + " is not in $PATH",
		Remedy: "install ibverbs-utils, or on Red Hat's systems libibverbs-utils",
		Err:    collector.ErrAbsent,
	}
	errNotLoaded = &collector.Gap{
		Code:   collector.CodeNotLoaded,
		What:   "ib_uverbs is not loaded",
		Remedy: "modprobe ib_uverbs",
		Err:    collector.ErrAbsent,
	}
	errNoTurn = &collector.Gap{
		What:   "not run yet, since those for other devices took the time",
		Remedy: "none: it is tried again each slow_interval",
	}
)

const (
	remedyRun = "it needs rdma-core's provider for the driver, and the device's file in /dev/infiniband; " +
		"the service gets that with the systemd drop-in verbs.conf"
	remedyLate = "look in dmesg for a firmware error or reset; raise timeout if it is only slow"
)

// maxRuns keeps a host with hundreds of functions from opening them all at once.
const maxRuns = 4

type backend struct {
	host kernel.Host
	// listed is false in a recording whose configuration lacks the backend, which must then open no device.
	listed bool
	// runs holds a token for each program that is running and still has time.
	runs chan struct{}

	// hostErr is the outcome of checkHost, which is cached for recheck.
	hostErr   error
	hostCheck guard.Schedule
	recheck   time.Duration
}

func newBackend(env *collector.Env) (collector.Backend, error) {
	if err := env.Decode(&struct{}{}); err != nil {
		return nil, err
	}
	b := &backend{host: env.Host, listed: env.Listed, runs: make(chan struct{}, maxRuns)}
	if !env.Recording {
		b.recheck = env.SlowInterval
	}
	return b, nil
}

// Open skips the devices on which no job makes objects.
func (b *backend) Open(dev *collector.Device) collector.Reader {
	if !b.listed || dev.Management || dev.Layout == node.Planes {
		return nil
	}
	return &reader{backend: b, dev: dev}
}

// ReadHost spares most polls the search of $PATH, whose directories can be on a file server.
func (b *backend) ReadHost(context.Context, *collector.Report) error {
	if !b.listed {
		return errNotRecorded
	}
	if b.hostCheck.Take(b.host.Uptime(), b.recheck) {
		b.hostErr = b.checkHost()
	}
	return b.hostErr
}

// checkHost says why the program cannot be run. Without ib_uverbs, it would have the kernel load that.
func (b *backend) checkHost() error {
	switch err := b.host.FindProgram(program); {
	case errors.Is(err, guard.ErrNotAsked):
		return errNotRecorded
	case err != nil:
		return errNoProgram
	}
	_, err := b.host.ReadDir(verbsClass)
	if errors.Is(err, fs.ErrNotExist) {
		return errNotLoaded
	}
	return err
}

func (*backend) Close() {}

type reader struct {
	*backend
	dev     *collector.Device
	backoff kernel.Backoff
}

func (*reader) Read(context.Context, collector.Stage, *collector.Report) error { return nil }

// SlowReadings implements [collector.SlowReader].
func (d *reader) SlowReadings() []collector.SlowReading {
	return []collector.SlowReading{{Name: program, Once: true, Read: d.readLimits}}
}

func (d *reader) readLimits(ctx context.Context, r *collector.Report) error {
	if d.checkHost() != nil {
		return nil //nolint:nilerr // ReadHost reports it, once for all devices
	}
	fields, err := d.run(ctx)
	if err == nil {
		r.Add(collector.NoPort, limits.Point(nil, fields...))
	} else if !errors.Is(err, guard.ErrNotAsked) {
		r.Unreadable(program, err)
	}
	return nil
}

func (d *reader) run(ctx context.Context) (fields []metric.Field, err error) {
	if err := d.backoff.Pending(d.host.Uptime()); err != nil {
		return nil, err
	}
	leave, ok := d.takeTurn(ctx)
	if !ok {
		return nil, errNoTurn
	}
	defer leave()
	defer func() { d.backoff.Record(d.host.Uptime(), err) }()
	output, err := d.host.Run(ctx, program, arguments(d.dev.Name)...)
	switch {
	case ctx.Err() != nil:
		return nil, &collector.Gap{Code: node.CodeTimedOut, What: "it did not finish in time", Remedy: remedyLate}
	case err != nil:
		return nil, &collector.Gap{Err: err, Remedy: remedyRun}
	}
	return parseLimits(string(output), d.dev.NodeGUID)
}

// takeTurn waits for half of the time that is left. A turn ends with ctx at the latest, so that
// programs which hang in their drivers keep no other device waiting.
func (b *backend) takeTurn(ctx context.Context) (leave func(), ok bool) {
	deadline, _ := ctx.Deadline()
	select {
	case b.runs <- struct{}{}:
	case <-time.After(time.Until(deadline) / 2):
		return nil, false
	}
	leave = sync.OnceFunc(func() { <-b.runs })
	context.AfterFunc(ctx, leave)
	return leave, true
}
