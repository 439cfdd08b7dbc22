package topology

import (
	"sync"
	"sync/atomic"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/pci"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// gpuList is the host's GPUs, which all devices share for a slow_interval.
type gpuList struct {
	// expired has them listed again at once, as each poll of a recording must hold them.
	expired atomic.Bool

	mu       sync.Mutex
	schedule guard.Schedule
	gpus     []pci.Function
}

func (l *gpuList) get(env *collector.Env) []pci.Function {
	l.mu.Lock()
	defer l.mu.Unlock()
	if expired := l.expired.Swap(false); l.schedule.Take(env.Host.Uptime(), env.SlowInterval) || expired {
		l.gpus = pci.GPUs(env.Host)
	}
	return l.gpus
}

// readCard returns the fields that all of the device's ports share.
func (d *reader) readCard() (fields []metric.Field) {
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
	route, found := card.Nearest(d.gpus.get(d.env))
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
