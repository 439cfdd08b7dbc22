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
	"github.com/rdmastat/rdmastat/internal/history"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/store"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// firstWait is how long the first Gather waits for owner dumps, so that
// "telegraf --test" shows them. Later dumps arrive with the Gather after they end.
const firstWait = time.Second

type state struct {
	monitor *monitor.Monitor
	maxWait time.Duration
	ended   bool // the recording has no more polls
}

// Init checks the configuration and touches no device.
func (r *rdmastat) Init() error {
	verdicts := health.DefaultConfig()
	if err := option.Decode(r.Health, &verdicts); err != nil {
		return option.Within("health", err)
	}
	log := slog.New(logHandler{log: r.Log})
	recorder, err := r.newRecorder(log)
	if err != nil {
		return err
	}
	verdicts = verdicts.InDirectory(r.stateDirectory())
	engine, engineErr := health.NewDaemonEngine(verdicts, r.HealthInput(), r.Replay != "", log)
	opts := monitor.Options{Log: log, OmitHostname: true, Health: engine, History: recorder}
	if r.Replay == "" {
		opts.StateDirectory, opts.KeepsState = r.stateDirectory(), true
	}
	m, err := monitor.New(r.Config, opts)
	if err == nil && engineErr != nil {
		err = m.Close()
	}
	if err := errors.Join(err, engineErr); err != nil {
		return err
	}
	r.state = state{monitor: m, maxWait: firstWait}
	return nil
}

// newRecorder returns nil for a recording, whose history is not this host's.
func (r *rdmastat) newRecorder(log *slog.Logger) (*history.Recorder, error) {
	cfg := history.DefaultConfig()
	if err := option.Decode(r.History, &cfg); err != nil {
		return nil, option.Within("history", err)
	}
	if err := cfg.Check(); err != nil || r.Replay != "" {
		return nil, err
	}
	return history.NewRecorder(cfg, r.stateDirectory(), log), nil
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
func (r *rdmastat) Probe() error { return r.monitor.Probe() }

// Gather adds one poll. What the poll could not read is no error of Gather: the collector
// logs each problem once, where Telegraf would repeat it at every interval.
func (r *rdmastat) Gather(acc telegraf.Accumulator) error {
	if r.ended {
		return nil
	}
	frame, err := r.monitor.Poll(context.Background(), r.maxWait)
	r.maxWait = 0
	if errors.Is(err, io.EOF) {
		r.ended = true
		r.Log.Info("The recording " + r.Replay + " has ended")
		return nil
	}
	if err != nil {
		return err
	}
	batch, _ := r.monitor.Points(frame) // it has logged the problems
	for _, p := range batch.Points {
		add(acc, p)
	}
	return nil
}

// Stop releases the descriptors that the collector keeps between polls.
func (r *rdmastat) Stop() {
	_ = r.monitor.Close() // it has logged the error
}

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
