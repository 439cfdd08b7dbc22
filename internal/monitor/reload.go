package monitor

import (
	"cmp"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/rdmastat/rdmastat/internal/counters"
	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/history"
	"github.com/rdmastat/rdmastat/internal/usage"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// A reload makes a new monitor, in Telegraf too. Without what the old one knew, it would strand another
// thread in each call that hangs, lose the traffic since the last poll, and forget what has happened.

const (
	// maxLeftovers is more than the inputs of any one Telegraf.
	maxLeftovers = 16
	// reloadTime is how soon the next monitor must be made, to go on with the deltas and the totals.
	reloadTime = time.Minute
)

var leftovers struct {
	sync.Mutex
	all []leftover
}

// leftover is what a closed monitor leaves.
type leftover struct {
	scope
	closed   time.Duration // in uptime
	hung     collector.Hung
	counters *counters.Tracker
	ledger   *usage.Ledger     // nil if it was off
	health   *health.Engine    // the same
	history  *history.Recorder // the same
}

// scope is what a monitor watches.
type scope struct {
	// host is a kernel.Host, or for the live one where its sysfs is mounted. It is nil for a host that
	// cannot be recognized again.
	host   any
	config Config
}

func scopeOf(cfg Config, opts Options) scope {
	s := scope{config: cfg}
	switch {
	case opts.Host != nil && reflect.ValueOf(opts.Host).Comparable():
		s.host = opts.Host
	case opts.Host == nil && cfg.Replay == "":
		s.host = cfg.HostSys
	}
	return s
}

// Replace closes the monitor, and has it go on as next, which must not be used any more.
// A loop over [Monitor.Polls] goes on too.
func (m *Monitor) Replace(next *Monitor) {
	_ = m.Close() // it has logged the error
	*m = *next
}

func (m *Monitor) saveForReload(hung collector.Hung) {
	if m.scope.host == nil {
		return
	}
	left := leftover{
		scope: m.scope, closed: m.host.Uptime(), hung: hung, counters: m.counters, health: m.health, history: m.history,
	}
	if m.usage != nil {
		left.ledger = m.ledger
	}
	leftovers.Lock()
	defer leftovers.Unlock()
	leftovers.all = append(leftovers.all, left)
	leftovers.all = slices.Delete(leftovers.all, 0, max(0, len(leftovers.all)-maxLeftovers))
}

// loadAfterReload is called before the first poll, by when the monitor that this one replaces is closed.
func (m *Monitor) loadAfterReload() {
	left, found := takeLeftover(m.scope)
	if !found {
		return
	}
	m.collector.Adopt(left.hung)
	if m.health != nil {
		m.health.Inherit(left.health)
	}
	if m.made-left.closed <= reloadTime {
		m.counters, m.ledger = left.counters, cmp.Or(left.ledger, m.ledger)
		m.counters.Reconfigure()
		m.history.Follow(left.history)
	}
}

// takeLeftover prefers one of the same configuration, and then of the same devices, since Telegraf can
// run several inputs on one host. Of those it takes the latest: what a dropped input left stays in the list.
func takeLeftover(s scope) (leftover, bool) {
	leftovers.Lock()
	defer leftovers.Unlock()
	sameConfig := func(c Config) bool { return reflect.DeepEqual(c, s.config) }
	sameDevices := func(c Config) bool {
		return slices.Equal(c.DeviceInclude, s.config.DeviceInclude) && slices.Equal(c.DeviceExclude, s.config.DeviceExclude)
	}
	for _, fits := range []func(Config) bool{sameConfig, sameDevices, func(Config) bool { return true }} {
		for i, left := range slices.Backward(leftovers.all) {
			if left.host == s.host && fits(left.config) {
				leftovers.all = slices.Delete(leftovers.all, i, i+1)
				return left, true
			}
		}
	}
	return leftover{}, false
}
