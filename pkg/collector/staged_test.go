//go:build linux

package collector_test

import (
	"context"
	"testing"
	"time"

	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// staged is an outside backend that does what a test tells it. It is registered under names on
// both sides of the built-in ones in the alphabet, and once with an order before them.
type staged struct {
	read        func(*collector.Report) // at StageCounters
	readHost    func(*collector.Report)
	survey      func(*collector.Report)
	slow        []collector.SlowReading
	interval    func()
	closeReader func()
	close       func()
}

var (
	current     staged
	stagedNames = []string{"acme", "zeta", "early"}
)

func init() {
	factory := func(*collector.Env) (collector.Backend, error) { return current, nil }
	collector.RegisterPlugin(collector.Plugin{Name: "acme", New: factory})
	collector.RegisterPlugin(collector.Plugin{Name: "zeta", New: factory})
	collector.RegisterPlugin(collector.Plugin{Name: "early", New: factory, Order: 1, Measurements: []metric.Measurement{
		{Name: "rdma_hw_counters", Meanings: map[string]metric.Meaning{"early_drops": metric.Errors}},
		{Name: "early", Meanings: map[string]metric.Meaning{"faults": metric.Errors}},
	}})
}

// stage applies to the collectors made from now on. The test must not be parallel.
func stage(t *testing.T, b staged) {
	current = b
	t.Cleanup(func() { current = staged{} })
}

func call(f func()) {
	if f != nil {
		f()
	}
}

func report(f func(*collector.Report), r *collector.Report) error {
	if f != nil {
		f(r)
	}
	return nil
}

func (b staged) Open(*collector.Device) collector.Reader               { return stagedReader{b} }
func (b staged) ReadHost(_ context.Context, r *collector.Report) error { return report(b.readHost, r) }
func (b staged) Close()                                                { call(b.close) }

type stagedReader struct{ staged }

func (d stagedReader) Read(_ context.Context, stage collector.Stage, r *collector.Report) error {
	if stage != collector.StageCounters {
		return nil
	}
	return report(d.read, r)
}

func (d stagedReader) SurveyInterval() time.Duration {
	call(d.interval)
	return time.Minute
}

func (d stagedReader) Survey(_ context.Context, r *collector.Report) error {
	return report(d.survey, r)
}
func (d stagedReader) Close() { call(d.closeReader) }

func (d stagedReader) SlowReadings() []collector.SlowReading { return d.slow }
