// Package sysfs is the backend for /sys/class/infiniband: standard and hardware counters, port
// state and the PCIe path. It lists directories and has no fixed list of counter names.
package sysfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"

	"github.com/rdmastat/rdmastat/pkg/collector"
)

var errNoClass = &collector.Gap{
	Code:   collector.CodeNotLoaded,
	What:   "no /sys/class/infiniband; ib_core is not loaded, or host_sys is wrong",
	Remedy: "modprobe ib_core; rdmastat never loads a module itself",
	Err:    collector.ErrAbsent,
}

// The values of device_hw_counters.
const (
	auto   = "auto"
	always = "always"
	never  = "never"
)

type backend struct {
	env              *collector.Env
	bridges          bridges
	DeviceHWCounters string `toml:"device_hw_counters"`
}

func newBackend(env *collector.Env) (collector.Backend, error) {
	b := &backend{env: env, DeviceHWCounters: auto}
	if err := env.Decode(b); err != nil {
		return nil, err
	}
	switch b.DeviceHWCounters {
	case auto, always, never:
		return b, nil
	}
	return nil, fmt.Errorf("device_hw_counters: unknown value %q; choose from %s, %s, %s",
		b.DeviceHWCounters, auto, always, never)
}

func (b *backend) ReadHost(context.Context, *collector.Report) error {
	b.bridges.poll.Add(1)
	if len(b.env.DevicePaths()) > 0 {
		return nil
	}
	_, err := b.env.Host.ReadDir("/sys/class/infiniband")
	if errors.Is(err, fs.ErrNotExist) {
		return errNoClass
	}
	return err
}

func (b *backend) Open(dev *collector.Device) collector.Reader {
	return &reader{dev: dev, counters: newCounterReader(b, dev), state: newStateReader(b, dev)}
}

func (*backend) Close() {}

// reader has a part for each stage.
type reader struct {
	dev      *collector.Device
	counters *counterReader
	state    *stateReader
	// recovered says that a port's state has changed, so that failing counters may work again.
	recovered atomic.Bool
}

func (d *reader) Read(ctx context.Context, stage collector.Stage, r *collector.Report) error {
	switch stage {
	case collector.StageCounters:
		if d.recovered.Swap(false) {
			d.counters.retrySoon()
		}
		return d.counters.read(ctx, r)
	case collector.StageState:
		if d.state.read(ctx, r) {
			d.recovered.Store(true)
		}
	}
	return nil
}

func (d *reader) Close() {
	d.counters.close()
	d.state.close()
}
