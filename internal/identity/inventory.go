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
	changed time.Duration // when those last did
	cards   lookup[cards]
	uverbs  lookup[uverbsEntries]
}

// Due returns the calls to run in this poll. All is read anew when the devices have changed. What is
// amiss is looked at again in every poll, so that a finding ends when its cause does.
func (inv *Inventory) Due(now time.Duration, devices []kernel.Entry, lacksUverbs bool) (calls []*guard.Call) {
	if !slices.Equal(devices, inv.devices) {
		inv.devices, inv.changed = devices, now
		inv.cards.schedule, inv.uverbs.schedule = guard.Schedule{}, guard.Schedule{}
	}
	host := inv.Host
	// A card passes through several states on its way to a guest, or while its driver is reloaded.
	found := inv.cards.latest
	inFlux := len(found.unbound) > 0 || len(found.deviceless) > 0 && now-inv.changed < time.Minute
	if whole := inv.cards.schedule.Due(now, inv.Interval); inv.cards.idle() && (whole || inFlux) {
		if whole {
			inv.cards.schedule.Ran(now)
			found.addresses = nil
		}
		calls = append(calls, inv.cards.prepare(now, inv.Limit, func(ctx context.Context) cards {
			return findCards(ctx, host, found.addresses)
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
	inv.cards.collect(now)
	inv.uverbs.collect(now)
}

// Cards returns the RDMA cards that have no driver, and those that have no device, by address.
func (inv *Inventory) Cards() ([]node.UnboundCard, []node.DevicelessCard) {
	return inv.cards.latest.unbound, inv.cards.latest.deviceless
}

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
