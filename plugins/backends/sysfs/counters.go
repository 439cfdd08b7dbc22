package sysfs

import (
	"context"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

const carrierDowns = "carrier_down_count"

// counterReader reads a device's counters.
type counterReader struct {
	backend *backend
	ports   []portCounters
	device  *directory
	queue   queue
	buf     [maxValueLen]byte
	// function holds a switchdev device's standard counters, which are reported under functionPort.
	function     *directory
	functionPort int

	ownMount   bool // proven to be the sysfs of the device's own namespace
	mountCheck guard.Schedule
}

type portCounters struct {
	number                       int
	watch                        watch
	standard, extended, hardware *directory

	netdev  *watch // nil without a netdev
	carrier file
}

func newCounterReader(b *backend, dev *collector.Device) *counterReader {
	env, driver := b.env, vendors.Lookup(dev.Driver)
	cacheKey := driver.CacheKey
	c := &counterReader{backend: b, device: newDirectory(env, dev.Path+"/hw_counters")}
	c.device.cacheKey, c.queue.meter.host = cacheKey, env.Host
	if dev.Layout == node.Switchdev {
		c.function, c.functionPort = functionCounters(env, dev)
	}
	for _, p := range dev.Ports {
		port := portCounters{
			number:   p.Number,
			watch:    watch{handle: env.Host.Keep(p.Path)},
			standard: newDirectory(env, p.Path+"/counters"),
			extended: newDirectory(env, p.Path+"/counters_ext"),
			hardware: newDirectory(env, p.Path+"/hw_counters"),
		}
		port.standard.refusal = refusedCounters
		port.extended.suffix, port.hardware.cacheKey = "_64", cacheKey
		if p.NetdevPath != "" && env.WantsCounter(carrierDowns) {
			port.netdev = &watch{handle: env.Host.Keep(p.NetdevPath)}
			port.carrier = newFile(env.Host, p.NetdevPath+"/"+carrierDowns)
		}
		c.ports = append(c.ports, port)
	}
	return c
}

// functionCounters picks one of a switchdev device's directories, which all show the same counters.
func functionCounters(env *collector.Env, dev *collector.Device) (f *directory, port int) {
	path, port := dev.Path+"/ports/1/counters", collector.NoPort
	if uplink, known := dev.Uplink(); known {
		port = uplink.Number
		// An older recording has only the first port's.
		if _, err := env.Host.ReadDir(uplink.Path + "/counters"); err == nil {
			path = uplink.Path + "/counters"
		}
	}
	f = newDirectory(env, path)
	f.refusal = refusedCounters
	return f, port
}

func (c *counterReader) read(ctx context.Context, r *collector.Report) error {
	p := pass{ctx: ctx, report: r, now: c.backend.env.Host.Uptime(), buf: &c.buf, port: collector.NoPort}
	c.queue.clear()
	hasOwn := c.device.refresh(p)
	if c.function != nil && c.function.refresh(p) {
		c.queue.add(c.function, c.functionPort, collector.Standard, nil)
	}
	for i := range c.ports {
		c.ports[i].enqueue(p, &c.queue, c.function != nil)
	}
	// These come after every port's standard counters, whose rates they would bend when they are costly.
	for i := range c.ports {
		c.ports[i].enqueueHardware(p, &c.queue, c.backend.env.Recording)
	}
	switch {
	case c.backend.DeviceHWCounters == never || !hasOwn:
	case c.backend.DeviceHWCounters == always || c.isOwnMount(p.now):
		c.queue.add(c.device, collector.NoPort, collector.Hardware, nil)
	default:
		r.Notice("", errForeignMount(c.device.path))
	}
	return c.queue.read(p)
}

// enqueue also reads the netdev's counter, which asks no driver.
func (c *portCounters) enqueue(p pass, q *queue, switchdev bool) {
	p.port = c.number
	if c.watch.changed() {
		c.standard.forget()
		c.extended.forget()
		c.hardware.forget()
	}
	// Old OFED has 64-bit twins of the 32-bit traffic counters in counters_ext.
	if !switchdev && c.extended.refresh(p) {
		q.add(c.extended, c.number, collector.Standard, nil)
	}
	if !switchdev && c.standard.refresh(p) {
		q.add(c.standard, c.number, collector.Standard, c.extended)
	}
	if c.netdev == nil {
		return
	}
	if c.netdev.changed() {
		c.carrier.reset()
	}
	_ = readCounter(p, &c.carrier, node.Netdev, carrierDowns) // it is reported
}

func (c *portCounters) enqueueHardware(p pass, q *queue, everything bool) {
	p.port = c.number
	wanted := everything || !p.report.IsWhole(c.number, collector.Hardware)
	if wanted && c.hardware.refresh(p) && !p.report.SpareHardware(c.number, 1) {
		q.add(c.hardware, c.number, collector.Hardware, nil)
	}
}

// isOwnMount looks for a port with counters, which only the sysfs of a device's own namespace
// shows. Through any other, a device's hw_counters crash kernels from before 2025. The device
// itself may have no such port (cxgb4 has none), and then another's serves as proof.
func (c *counterReader) isOwnMount(now time.Duration) bool {
	if c.ownMount || !c.mountCheck.Take(now, listingLifetime) {
		return c.ownMount
	}
	host := c.backend.env.Host
	hasFiles := func(path string) bool {
		entries, _ := host.ReadDir(path)
		return len(entries) > 0
	}
	ownPortCounts := func(p portCounters) bool { return hasFiles(p.hardware.path) || hasFiles(p.standard.path) }
	firstPortCounts := func(device string) bool {
		return hasFiles(device+"/ports/1/hw_counters") || hasFiles(device+"/ports/1/counters")
	}
	c.ownMount = slices.ContainsFunc(c.ports, ownPortCounts) ||
		slices.ContainsFunc(c.backend.env.DevicePaths(), firstPortCounts)
	return c.ownMount
}

// retrySoon has the files that are backed off read again.
func (c *counterReader) retrySoon() {
	c.device.retrySoon()
	if c.function != nil {
		c.function.retrySoon()
	}
	for _, p := range c.ports {
		p.standard.retrySoon()
		p.extended.retrySoon()
		p.hardware.retrySoon()
	}
}

func (c *counterReader) close() {
	c.device.close()
	if c.function != nil {
		c.function.close()
	}
	for _, p := range c.ports {
		p.watch.handle.Close()
		p.standard.close()
		p.extended.close()
		p.hardware.close()
		if p.netdev != nil {
			p.netdev.handle.Close()
			p.carrier.reset()
		}
	}
}
