package topology

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/pci"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// gpuList is the host's GPUs, which all devices share for a slow_interval. A listing that hangs
// holds one thread, and costs only the GPUs.
type gpuList struct {
	// expired has them listed again at once, as each poll of a recording must hold them.
	expired atomic.Bool

	mu       sync.Mutex
	schedule guard.Schedule
	listing  *guard.Call
	gpus     *[]pci.Function // of that call
}

func (l *gpuList) get(ctx context.Context, env *collector.Env) []pci.Function {
	l.mu.Lock()
	if !l.listing.Running() {
		if expired := l.expired.Swap(false); l.schedule.Take(env.Host.Uptime(), env.SlowInterval) || expired {
			gpus := new([]pci.Function)
			l.gpus, l.listing = gpus, guard.Go(func() error {
				*gpus = pci.GPUs(env.Host)
				return nil
			})
		}
	}
	listing, gpus := l.listing, l.gpus
	l.mu.Unlock()
	if await(ctx, listing) != nil {
		return nil
	}
	return *gpus
}

// await waits for a call that devices share, for a third of the time that a reading has left.
func await(ctx context.Context, call *guard.Call) error {
	deadline, _ := ctx.Deadline()
	return call.Wait(ctx, time.Until(deadline)/3)
}

// readCard returns the fields that all of the device's ports share.
func (d *reader) readCard(ctx context.Context) (fields []metric.Field) {
	if d.dev.PCIAddress == "" {
		return nil
	}
	card, found := pci.Locate(d.env.Host, d.dev.Path, d.dev.PCIAddress)
	if !found {
		return nil
	}
	if !d.slot.Known {
		d.slot = node.Some(card.Slot())
	}
	if d.slot.Value != "" {
		fields = append(fields, slotField.Of(d.slot.Value))
	}
	if mode := card.IOMMU(); mode != "" {
		fields = append(fields, iommuField.Of(mode))
	}
	route, found := card.Nearest(d.gpus.get(ctx, d.env))
	if !found {
		return fields
	}
	fields = append(fields, gpuField.Of(route.GPU.Address), gpuPathField.Of(route.Distance.String()))
	switch redirected, known := route.Redirected(); {
	case redirected:
		fields = append(fields, acsField.Of("redirect"))
	case known:
		fields = append(fields, acsField.Of("direct"))
	}
	return fields
}
