package rdmastat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/influxdata/telegraf"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/store"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// firstWait is how long the first Gather waits for owner dumps, so that
// "telegraf --test" shows them. Later dumps arrive with the Gather after they end.
const firstWait = time.Second

type state struct {
	collector *health.Monitor
	maxWait   time.Duration
	ended     bool // the recording has no more polls
}

// Init checks the configuration and touches no device.
func (r *rdmastat) Init() error {
	verdicts := health.DefaultConfig()
	if err := option.Decode(r.Health, &verdicts); err != nil {
		return option.Within("health", err)
	}
	opts := collector.Options{Log: slog.New(logHandler{log: r.Log}), OmitHostname: true}
	c, err := health.NewMonitor(r.Config, verdicts.InDirectory(r.stateDirectory()), opts)
	if err != nil {
		return err
	}
	r.state = state{collector: c, maxWait: firstWait}
	return nil
}

// stateDirectory gives each selection of devices a directory of its own, since several inputs may
// divide a host's devices among them.
func (r *rdmastat) stateDirectory() string {
	dir := cmp.Or(r.StateDirectory, store.DefaultDirectory())
	if dir == "" || r.StateDirectory != "" || len(r.DeviceInclude)+len(r.DeviceExclude) == 0 {
		return dir
	}
	selection := crc32.ChecksumIEEE(fmt.Appendf(nil, "%q%q", r.DeviceInclude, r.DeviceExclude))
	return filepath.Join(dir, fmt.Sprintf("devices-%08x", selection))
}

// Start has nothing to open, as devices may come at any time. Telegraf calls Stop only on
// inputs that have it.
func (*rdmastat) Start(telegraf.Accumulator) error { return nil }

// Probe fails on a host without RDMA devices.
func (r *rdmastat) Probe() error { return r.collector.Probe() }

// Gather adds one poll. What the poll could not read is no error of Gather: the collector
// logs each problem once, where Telegraf would repeat it at every interval.
func (r *rdmastat) Gather(acc telegraf.Accumulator) error {
	if r.ended {
		return nil
	}
	result, err := r.collector.PollAndWait(context.Background(), r.maxWait)
	r.maxWait = 0
	if errors.Is(err, io.EOF) {
		r.ended = true
		r.Log.Info("The recording " + r.Replay + " has ended")
		return nil
	}
	if err != nil {
		return err
	}
	for _, p := range result.Points {
		add(acc, p)
	}
	return nil
}

// Stop releases the descriptors that the collector keeps between polls.
func (r *rdmastat) Stop() { r.collector.Close() }

func add(acc telegraf.Accumulator, p metric.Point) {
	tags := make(map[string]string, len(p.Tags))
	for _, t := range p.Tags {
		tags[t.Key] = t.Value
	}
	fields := make(map[string]any, len(p.Fields))
	for _, f := range p.Fields {
		fields[f.Key] = f.Value()
	}
	if p.Kind == metric.Counter {
		acc.AddCounter(p.Name, fields, tags, p.Time)
	} else {
		acc.AddGauge(p.Name, fields, tags, p.Time)
	}
}
