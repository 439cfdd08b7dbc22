// Package collector is the contract between rdmastat and its backends, and reads a host through them.
//
// Backends report facts. The collector decides which devices exist, what is due and how long it may
// take, and gives what it read as one snapshot for each poll. The unit of failure is the device.
// Backends register themselves, usually by a blank import of
// github.com/rdmastat/rdmastat/plugins/backends/all.
package collector

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/identity"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/polling"
	"github.com/rdmastat/rdmastat/internal/slab"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// Collector reads one host, for rdmastat itself. Its methods must not be called concurrently.
type Collector struct {
	opts   polling.Options
	host   kernel.Host
	framer polling.Framer
	needs  polling.Needs

	timeout       time.Duration
	deviceFilter  option.Filter
	counterFilter option.Filter
	pace          pace
	errNoClass    error

	// The backends never change, since abandoned readings still use them.
	backends []*backend
	// What they were made from, and those that are off can be.
	plugins []Plugin
	infos   []*node.BackendInfo
	env     Env
	tables  map[string]map[string]any

	identities  identity.Reader
	inventory   identity.Inventory
	netdevs     *netdevReader
	devices     []*deviceState // by name
	entries     []kernel.Entry // of those
	devicePaths atomic.Pointer[[]string]
	lister      *lister
	boot        bootReader
	// hungDevices are those of an earlier collector that this one has not listed yet.
	hungDevices map[kernel.Entry]*deviceState
	closer      closer

	// These back the snapshot.
	ports      slab.Slab[node.PortReading]
	values     slab.Slab[int64]
	background slab.Slab[node.Background]
}

// New checks the configuration and makes a collector, without touching any device.
// It reports all that is wrong, with [errors.Join], and each part begins with its key.
func New(host kernel.Host, cfg polling.Config, opts polling.Options) (*Collector, error) {
	c := &Collector{
		opts: opts, host: host, framer: polling.FramerOf(host), timeout: time.Duration(cfg.Timeout),
		errNoClass: newErrNoClass(cfg.HostSys), lister: &lister{}, plugins: Plugins(), tables: cfg.Backend,
	}
	c.needs = c.framer.Needs()
	c.publishDevices()
	var deviceErr, counterErr, paceErr, backendsErr error
	c.deviceFilter, deviceErr = newFilter("device", cfg.DeviceInclude, cfg.DeviceExclude)
	c.counterFilter, counterErr = newFilter("counter", cfg.CounterInclude, cfg.CounterExclude)
	slowInterval := cmp.Or(time.Duration(cfg.SlowInterval), polling.DefaultSlowInterval)
	c.pace, paceErr = newPace(cfg.SlowCounters, slowInterval)

	c.env = Env{
		Host: c.host, Recording: c.needs.Everything, Unabridged: opts.Unabridged, SlowInterval: slowInterval,
		Timeout: c.deadline(c.timeout), Brief: opts.Brief, History: opts.History,
		listed: cfg.Backends, devices: &c.devicePaths,
	}
	c.inventory = identity.Inventory{Host: c.host, Limit: c.env.Timeout}
	if !c.env.Recording {
		c.env.counters, c.inventory.Interval = c.counterFilter, slowInterval
	}
	if opts.History || c.env.Recording {
		c.netdevs = &netdevReader{
			addresses: identity.AddressBook{Host: c.host, Interval: c.inventory.Interval, Limit: c.env.Timeout},
		}
	}
	if c.env.Recording || c.env.Unabridged {
		c.pace = pace{}
	}
	c.backends, backendsErr = newBackends(c.plugins, cfg, c.env)
	err := errors.Join(checkTimeout(cfg.Timeout), checkSlowInterval(cfg.SlowInterval),
		deviceErr, counterErr, paceErr, backendsErr)
	if err != nil {
		for _, b := range c.backends {
			guard.IgnorePanic(b.Close)
		}
		return nil, err
	}
	c.identities = identity.Reader{Host: c.host, Netlink: c.layoutReader(), Representors: cfg.Representors}
	for _, p := range c.plugins {
		c.infos = append(c.infos, p.info())
	}
	return c, nil
}

func (c *Collector) layoutReader() identity.LayoutReader {
	for _, b := range c.backends {
		if reader, ok := b.Backend.(identity.LayoutReader); ok {
			return reader
		}
	}
	return nil
}

// Probe returns an error unless the host has a device that passes the filters.
func (c *Collector) Probe() error {
	l := c.list(context.Background())
	switch {
	case l.err != nil:
		return l.err
	case len(l.entries) == 0:
		return errNoDevices
	case !slices.ContainsFunc(l.entries, func(e kernel.Entry) bool { return c.deviceFilter.Pass(e.Name) }):
		return errors.New("device_include and device_exclude leave no RDMA device")
	}
	return nil
}

// Close releases the collector's descriptors, and waits a second at most for that. A reading that
// hangs releases its own when the kernel lets it return. It is for the next collector to [Collector.Adopt].
func (c *Collector) Close() Hung {
	hung := c.hung()
	c.netdevs.close()
	c.dropMissing(nil)
	c.closer.wait(context.Background(), hostTimeout/2)
	for _, b := range c.backends {
		c.closer.start(b.Close)
	}
	c.closer.wait(context.Background(), hostTimeout/2)
	return hung
}
