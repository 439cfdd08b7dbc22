package nldev

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

var (
	errInvisible = &collector.Gap{
		Code:   collector.CodeOtherNetns,
		What:   "rdma_resources and rdma_owner: netlink does not show this device; it may be in another network namespace",
		Remedy: netdev.NamespaceRemedy + ". A copied host_sys has no netlink at all",
		Err:    collector.ErrAbsent,
	}
	errListBusy = &collector.Gap{
		What: "rdma_resources and rdma_owner: netlink has not yet listed the devices",
		Err:  collector.ErrAbsent,
	}
)

// directory finds a device's netlink index. One listing serves all the devices that are new in a poll.
type directory struct {
	gate    guard.Gate
	current atomic.Bool
	devices map[string]nldev.Device
	// asked has those that the listing has served. One that asks again is in a later poll, though
	// expire may not have been called, if the reading of the host hangs.
	asked map[string]bool
}

// expire ends a poll: a device that is new in the next one is not in this listing.
func (d *directory) expire() { d.current.Store(false) }

func (d *directory) find(ctx context.Context, client *nldev.Client, dev *collector.Device) (nldev.Device, error) {
	return d.search(ctx, client, dev, true)
}

// peek is for reading the identity, which find follows in the same poll.
func (d *directory) peek(ctx context.Context, client *nldev.Client, dev *collector.Device) (nldev.Device, error) {
	return d.search(ctx, client, dev, false)
}

func (d *directory) search(ctx context.Context, client *nldev.Client, dev *collector.Device,
	last bool) (nldev.Device, error) {
	if !d.gate.Enter(ctx) {
		return nldev.Device{}, errListBusy
	}
	defer d.gate.Leave()
	if !d.current.Load() || d.asked[dev.Name] {
		list, err := client.Devices()
		if err != nil && !lacks(err) {
			return nldev.Device{}, fmt.Errorf("GET: %w", err)
		}
		d.devices = make(map[string]nldev.Device, len(list))
		for _, listed := range list {
			d.devices[listed.Name] = listed
		}
		d.asked = map[string]bool{}
		d.current.Store(true)
	}
	d.asked[dev.Name] = last
	found, ok := d.devices[dev.Name]
	// With host_sys pointing elsewhere, the same name can be another device.
	guid, err := strconv.ParseUint(strings.ReplaceAll(dev.NodeGUID, ":", ""), 16, 64)
	if !ok || err == nil && found.NodeGUID != 0 && found.NodeGUID != guid {
		return nldev.Device{}, errInvisible
	}
	return found, nil
}
