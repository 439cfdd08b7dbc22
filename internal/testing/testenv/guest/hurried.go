//go:build linux

package guest

import (
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// Hurried is this host with a clock that can skip the wait for the next poll.
type Hurried struct {
	kernel.Host
	ticked  time.Duration
	skipped atomic.Int64
}

// Hurry returns a host whose clock runs as usual until Tick is called.
func Hurry() *Hurried { return &Hurried{Host: kernel.Live("", "")} }

// Tick puts the clock forward to an interval after the last tick, unless it is past that.
func (h *Hurried) Tick(interval time.Duration) {
	now := h.Uptime()
	h.ticked = max(h.ticked+interval, now)
	h.skipped.Add(int64(h.ticked - now))
}

// Uptime implements [kernel.Host].
func (h *Hurried) Uptime() time.Duration { return h.Host.Uptime() + time.Duration(h.skipped.Load()) }
