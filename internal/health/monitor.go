package health

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rdmastat/rdmastat/pkg/collector"
)

// Monitor is a collector whose polls also bring rdma_health and rdma_finding.
type Monitor struct {
	*collector.Collector
	engine *Engine // nil if health is off
	// live says that it reads this host, and not a recording.
	live   bool
	closed sync.Once
}

// NewMonitor is like [collector.New].
func NewMonitor(input collector.Config, cfg Config, opts collector.Options) (*Monitor, error) {
	m := &Monitor{live: opts.Host == nil && input.Replay == ""}
	if !m.live {
		cfg.StateFile = ""
	}
	engine, engineErr := New(cfg, Options{Input: input, Log: opts.Log})
	if cfg.Enabled {
		m.engine, opts.Status, opts.Brief = engine, true, true
	}
	var err error
	if m.Collector, err = collector.New(input, opts); err == nil && engineErr != nil {
		m.Collector.Close()
	}
	if err := errors.Join(err, engineErr); err != nil {
		return nil, err
	}
	return m, nil
}

// Poll is like [collector.Collector.Poll].
func (m *Monitor) Poll(ctx context.Context) (*collector.Result, error) {
	return m.judge(m.Collector.Poll(ctx))
}

// PollAndWait is like [collector.Collector.PollAndWait].
func (m *Monitor) PollAndWait(ctx context.Context, patience time.Duration) (*collector.Result, error) {
	return m.judge(m.Collector.PollAndWait(ctx, patience))
}

func (m *Monitor) judge(result *collector.Result, err error) (*collector.Result, error) {
	if err != nil || m.engine == nil {
		return result, err
	}
	if m.live && m.engine.last == nil {
		m.engine.inherited = inherit(m.engine.opts.Input)
	}
	m.addPoints(result, m.engine.Judge(result.Status))
	return result, nil
}

// Close saves the memory, and leaves it to the monitor that may follow in this process.
func (m *Monitor) Close() {
	m.closed.Do(func() {
		m.Collector.Close()
		if m.engine == nil || m.engine.last == nil {
			return
		}
		if err := m.engine.Close(); err != nil {
			m.engine.logOnce(err.Error())
		}
		if m.live {
			left := m.engine.snapshot()
			if m.engine.keeper != nil {
				left.basis = m.engine.keeper.basis
			}
			bequeath(m.engine.opts.Input, left)
		}
	})
}

// A reload makes a new monitor, in Telegraf too, which goes on with the memory of the old one.
var left struct {
	sync.Mutex
	memories []leftMemory
}

type leftMemory struct {
	input collector.Config
	*snapshot
}

func bequeath(input collector.Config, s *snapshot) {
	const most = 16
	left.Lock()
	defer left.Unlock()
	s.sameProcess = true
	left.memories = append(left.memories[max(0, len(left.memories)+1-most):], leftMemory{input, s})
}

// inherit prefers a memory of the same devices, since Telegraf can run several inputs on one host.
func inherit(input collector.Config) *snapshot {
	left.Lock()
	defer left.Unlock()
	sameHost := func(l leftMemory) bool { return l.input.HostSys == input.HostSys }
	sameDevices := func(l leftMemory) bool {
		return sameHost(l) && slices.Equal(l.input.DeviceInclude, input.DeviceInclude) &&
			slices.Equal(l.input.DeviceExclude, input.DeviceExclude)
	}
	for _, fits := range []func(leftMemory) bool{sameDevices, sameHost} {
		if i := slices.IndexFunc(left.memories, fits); i >= 0 {
			s := left.memories[i].snapshot
			left.memories = slices.Delete(left.memories, i, i+1)
			return s
		}
	}
	return nil
}
