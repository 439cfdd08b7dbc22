// Package monitor takes each poll of a host through its stages: the collector's snapshot, the deltas,
// the owners of the traffic, the verdict, the history, and for those who want them the points. The daemon,
// the Telegraf input and every command run on it.
package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/rdmastat/rdmastat/internal/counters"
	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/history"
	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/points"
	"github.com/rdmastat/rdmastat/internal/polling"
	"github.com/rdmastat/rdmastat/internal/usage"
	"github.com/rdmastat/rdmastat/internal/where"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Options are what the program around a monitor decides.
type Options struct {
	// Host is what to read. If nil, it is the recording in Config.Replay, or else this host.
	Host kernel.Host
	// Log gets each problem once, from the goroutine that polls. It may be nil.
	Log *slog.Logger
	// Tags go on every point.
	Tags map[string]string
	// Hostname replaces the host's own name in the host tag, and OmitHostname leaves the tag off.
	Hostname     string
	OmitHostname bool
	// Health judges each frame, unless it is nil. The monitor closes it.
	Health *health.Engine
	// History keeps each frame, unless it is nil. The monitor closes it.
	History *history.Recorder
	// StateDirectory has what is remembered of cables and slots, unless it is "". Only with KeepsState
	// is it written.
	StateDirectory string
	KeepsState     bool

	// These are as in [polling.Options].
	Unabridged, NoSurveys, Brief bool
	SurveyInterval               time.Duration
}

// Monitor watches one host. Its methods must not be called concurrently.
type Monitor struct {
	collector *collector.Collector
	counters  *counters.Tracker
	ledger    *usage.Ledger
	locator   *where.Locator
	health    *health.Engine    // nil if it is off
	history   *history.Recorder // the same
	points    *points.Maker

	host     kernel.Host
	hostname string
	player   *recording.Player // nil unless the monitor has opened it
	// usage is nil unless traffic is split by owner.
	usage        *usage.Settings
	slowInterval time.Duration
	scope        scope
	made         time.Duration // in uptime
	log          problemLog

	started, closed bool
}

// New checks the configuration and makes a monitor, without touching any device.
// It reports all that is wrong, with [errors.Join], and each part begins with its key.
func New(cfg Config, opts Options) (*Monitor, error) {
	m := &Monitor{counters: &counters.Tracker{}, ledger: &usage.Ledger{}, health: opts.Health, scope: scopeOf(cfg, opts)}
	m.history, m.slowInterval = opts.History, time.Duration(cfg.SlowInterval)
	m.log = problemLog{cmp.Or(opts.Log, slog.New(slog.DiscardHandler)), &guard.LogOnce[problemKey]{}}
	hostErr := m.connect(cfg, opts)
	m.made = m.host.Uptime()
	if cfg.Backends == nil {
		cfg.Backends = defaultBackends()
	}
	var collectorErr, pointsErr error
	m.collector, collectorErr = collector.New(m.host, cfg.Config, polling.Options{
		Unabridged: opts.Unabridged, SurveyInterval: opts.SurveyInterval, NoSurveys: opts.NoSurveys,
		Brief: opts.Brief, History: opts.History != nil,
	})
	m.points, pointsErr = points.New(cfg.Settings, opts.Tags, m.hostname)
	if err := errors.Join(collectorErr, pointsErr, hostErr); err != nil {
		_ = m.Close() // it has not polled, and so has nothing to save
		return nil, err
	}
	m.locator = where.New(where.Options{
		Tags: m.points.StaticTags, Directory: opts.StateDirectory, ReadOnly: !opts.KeepsState, Log: m.log.logger,
	})
	if owners := m.collector.UsagePoints(); owners > 0 || opts.Unabridged {
		m.usage = &usage.Settings{MaxOwners: owners, SlowInterval: time.Duration(cfg.SlowInterval)}
	}
	return m, nil
}

// connect chooses the host, and names it. It leaves a host also with an error.
func (m *Monitor) connect(cfg Config, opts Options) (err error) {
	m.host = opts.Host
	if m.host == nil {
		m.host = kernel.Live(cfg.HostSys, cfg.HostProc)
	}
	if opts.Host == nil && cfg.Replay != "" {
		if m.player, err = recording.Open(cfg.Replay); err != nil {
			return fmt.Errorf("replay: %w", err)
		}
		m.host = m.player
		if warning := m.player.Warning(); warning != "" {
			m.log.logger.Warn(warning)
		}
	}
	switch {
	case opts.OmitHostname:
	case opts.Hostname != "":
		m.hostname = opts.Hostname
	default:
		if m.hostname, err = m.host.Hostname(); err != nil {
			return fmt.Errorf("hostname: %w; set one in the configuration", err)
		}
	}
	return nil
}

// Poll reads the host once. Its patience and its errors are those of [collector.Collector.Poll].
func (m *Monitor) Poll(ctx context.Context, patience time.Duration) (*node.Frame, error) {
	if !m.started {
		m.started = true
		m.loadAfterReload()
	}
	snapshot, err := m.collector.Poll(ctx, patience)
	if err != nil {
		return nil, err
	}
	snapshot.Host = metric.Clean(m.hostname)
	f := m.counters.Next(snapshot)
	if m.usage != nil {
		m.ledger.Split(f, *m.usage)
	}
	m.locator.Fill(f)
	if m.health != nil {
		f.Verdict = m.health.Judge(f)
	}
	m.history.Add(f, m.host.Uptime(), m.slowInterval)
	m.log.write(f.AllProblems(), f.Uptime)
	return f, nil
}

// Points returns those of a frame, followed by the caller's own about the host.
func (m *Monitor) Points(f *node.Frame, own ...metric.Point) (metric.Batch, []node.Problem) {
	batch, problems := m.points.Make(f, own...)
	m.log.write(problems, f.Uptime)
	return batch, problems
}

// Host returns what the monitor reads.
func (m *Monitor) Host() kernel.Host { return m.host }

// Probe returns an error unless the host has a device that passes the filters.
func (m *Monitor) Probe() error { return m.collector.Probe() }

// Explain is [collector.Collector.Explain].
func (m *Monitor) Explain(f *node.Frame) (settings []node.Gap, devices map[string][]node.Gap) {
	return m.collector.Explain(f)
}

// Close releases the descriptors, saves the health state, and leaves what it knows to the monitor
// that may follow in this process. Its error, which is also logged, is that of saving.
func (m *Monitor) Close() (err error) {
	if m.closed {
		return nil
	}
	m.closed = true
	if m.player != nil {
		m.player.Close()
	}
	if m.collector == nil {
		return nil
	}
	hung := m.collector.Close()
	m.history.Close()
	if m.health != nil {
		err = m.health.Close()
	}
	if m.started {
		m.locator.Close()
		m.saveForReload(hung)
	}
	return err
}
