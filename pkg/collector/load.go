package collector

import (
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// load is what the backends have asked of one device's driver. Any of its jobs may add to it, also
// one that the poll has abandoned.
type load struct {
	calls, took atomic.Int64
	hardware    hardwareCosts
}

// DriverCalls adds to the device's rdma_load: calls that make its driver ask the card, failed ones
// too, and the time that they took. Time a run of calls as a whole. Calls made between polls can
// be passed to the next Report. From ReadHost, which has no device, it does nothing.
func (r *Report) DriverCalls(calls int, took time.Duration) {
	if r.load != nil && calls > 0 {
		r.load.calls.Add(int64(calls))
		r.load.took.Add(int64(max(took, 0)))
	}
}

// addLoad writes nothing for a replay, which asks no driver.
func (a *assembly) addLoad(t *deviceState) {
	if a.c.needs.NoDeadlines {
		return
	}
	a.fields = append(a.fields, metric.Int("driver_calls", t.load.calls.Load()),
		metric.Float("driver_seconds", time.Duration(t.load.took.Load()).Seconds()))
	a.endPoint(schema.Load, metric.Counter, t.tags.forPort(NoPort), origin{device: t})
}
