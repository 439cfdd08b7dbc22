package collector

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/identity"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// netdevReader reads what only the history needs. A nil one reads nothing.
type netdevReader struct {
	addresses identity.AddressBook
	// watch is nil before the first device, and if the host refuses it.
	// The polls then still see each change, at their own times.
	watch   kernel.NetdevWatch
	started bool
	devices []*node.Identity
}

// announced comes before the devices are read, so that no announcement is newer than their state.
func (n *netdevReader) announced() (changes []node.CarrierChange) {
	if n == nil || n.watch == nil {
		return nil
	}
	news := n.watch.Take()
	for _, change := range news.Carriers {
		isPorts := func(p node.PortIdentity) bool { return p.CarrierNetdev() == change.Netdev }
		if slices.ContainsFunc(n.devices, func(d *node.Identity) bool { return slices.ContainsFunc(d.Ports, isPorts) }) {
			changes = append(changes, node.CarrierChange(change))
		}
	}
	if news.Addresses {
		n.addresses.Expire()
	}
	return changes
}

func (n *netdevReader) due(now time.Duration, devices []*deviceState) []*guard.Call {
	if n == nil {
		return nil
	}
	if !n.started && len(devices) > 0 {
		n.started = true
		n.watch, _ = n.addresses.Host.WatchNetdevs()
	}
	n.devices = n.devices[:0]
	for _, t := range devices {
		n.devices = append(n.devices, t.identity)
	}
	return n.addresses.Due(now, n.devices)
}

func (n *netdevReader) collect(now time.Duration) *node.Addresses {
	if n == nil {
		return nil
	}
	return n.addresses.Collect(now)
}

func (n *netdevReader) close() {
	if n != nil && n.watch != nil {
		n.watch.Close()
	}
}
