package collector

import (
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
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

// Slot is for a backend that asks the driver between polls, and holds it during each such call.
// A device keeps its slot through a reload, so that no second thread joins one that hangs.
func (r *Report) Slot() guard.Slot { return r.slot }
