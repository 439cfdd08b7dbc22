package identity

import (
	"context"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// Inventory is what the host has beside its devices. It is read in the background.
type Inventory struct {
	Host kernel.Host
	// Interval is the time between two full readings, and Limit the time that one may take.
	Interval, Limit time.Duration

	devices []kernel.Entry
	unbound lookup[[]node.UnboundCard]
	uverbs  lookup[uverbsEntries]
}

// Due returns the calls to run in this poll. All is read anew when the devices have changed. What is
// amiss is looked at again in every poll, so that a finding ends when its cause does.
func (inv *Inventory) Due(now time.Duration, devices []kernel.Entry, lacksUverbs bool) (calls []*guard.Call) {
	if !slices.Equal(devices, inv.devices) {
		inv.devices, inv.unbound.schedule, inv.uverbs.schedule = devices, guard.Schedule{}, guard.Schedule{}
	}
	host := inv.Host
	switch suspects := inv.unbound.latest; {
	case !inv.unbound.idle():
	case inv.unbound.schedule.Take(now, inv.Interval):
		calls = append(calls, inv.unbound.prepare(now, inv.Limit, func(ctx context.Context) []node.UnboundCard {
			return findUnbound(ctx, host)
		}))
	case len(suspects) > 0:
		calls = append(calls, inv.unbound.prepare(now, inv.Limit, func(context.Context) []node.UnboundCard {
			return stillUnbound(host, suspects)
		}))
	}
	if inv.uverbs.idle() && (inv.uverbs.schedule.Take(now, inv.Interval) || lacksUverbs) {
		calls = append(calls, inv.uverbs.prepare(now, inv.Limit, func(ctx context.Context) uverbsEntries {
			return readUverbs(ctx, host, devices)
		}))
	}
	return calls
}

// Collect takes the answers of the calls that have ended, and drops those that are late.
func (inv *Inventory) Collect(now time.Duration) {
	inv.unbound.collect(now)
	inv.uverbs.collect(now)
}

// Unbound returns the RDMA cards that have no driver, by address.
func (inv *Inventory) Unbound() []node.UnboundCard { return inv.unbound.latest }

// Uverbs says whether a device has its entry in /sys/class/infiniband_verbs.
func (inv *Inventory) Uverbs(device kernel.Entry) node.Optional[bool] {
	has, known := inv.uverbs.latest[device]
	return node.Optional[bool]{Value: has, Known: known}
}

// lookup is one of the readings. Its answer holds until the next has ended or is late.
type lookup[T any] struct {
	latest   T
	schedule guard.Schedule

	call     *guard.Call
	answer   *T // the call's, and nil once that is collected
	deadline time.Duration
}

func (l *lookup[T]) idle() bool { return l.answer == nil && !l.call.Running() }

func (l *lookup[T]) prepare(now, limit time.Duration, read func(context.Context) T) *guard.Call {
	answer := new(T)
	l.answer, l.deadline = answer, now+limit
	l.call = guard.NewCall(context.Background(), limit, func(ctx context.Context) error {
		*answer = read(ctx)
		return nil
	})
	return l.call
}

func (l *lookup[T]) collect(now time.Duration) {
	if l.answer == nil || !l.call.Settled() && now < l.deadline {
		return
	}
	var unknown T
	l.latest = unknown
	if l.call.Abandon() {
		l.latest = *l.answer
	}
	l.answer = nil
}
