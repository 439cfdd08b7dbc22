package collector

import (
	"context"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/node"
)

const (
	// closeGrace lets the readers of a device that has gone be closed before the host is read.
	closeGrace = 100 * time.Millisecond
	// hostTimeout bounds the listing of the devices, and the readings of the host.
	hostTimeout = time.Second
)

// Poll reads every device once. Each has the configured timeout from when its reading begins, and
// one that is slow or hangs delays the others by some tens of milliseconds at most.
// If the kernel itself is stuck, the listing of the devices and the reading of the host can each add
// as much again, up to a second. It then waits up to patience for what it has started in the
// background, such as owner dumps; what takes longer arrives with a later poll.
//
// Failures of devices and backends are in the snapshot. The error is that of ctx or of the host,
// such as [io.EOF] after the last poll of a recording.
func (c *Collector) Poll(ctx context.Context, patience time.Duration) (*node.Snapshot, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	now, began, err := c.framer.BeginPoll()
	if err != nil {
		return nil, err
	}
	s := &node.Snapshot{Poll: node.Poll{Time: now, Uptime: began, Boot: c.readBoot(ctx, began)}}
	s.Carriers = c.netdevs.announced()
	listed := c.discover(ctx, s)
	c.readDevices(ctx, began)
	if listed {
		c.confirm(ctx)
	}
	c.closer.wait(ctx, min(closeGrace, c.timeout))
	c.readHost(ctx)
	c.runBackground(ctx, now, began, patience)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.Addresses = c.netdevs.collect(c.host.Uptime())
	c.fill(s)
	if err := c.framer.EndPoll(); err != nil {
		return nil, err
	}
	return s, nil
}

func (c *Collector) readDevices(ctx context.Context, now time.Duration) {
	calls := make([]*guard.Call, 0, len(c.devices))
	for _, t := range c.devices {
		if call := c.begin(ctx, t, now); call != nil {
			calls = append(calls, call)
		}
	}
	guard.RunAll(ctx, calls)
	for _, t := range c.devices {
		c.finish(t)
		t.timing = c.framer.SettleDevice(t.Name, t.timing)
	}
}

// deadline returns a limit on time, unless the host has no use for any.
func (c *Collector) deadline(limit time.Duration) time.Duration {
	if c.needs.NoDeadlines {
		return time.Hour
	}
	return limit
}

// hostDeadline bounds a step that is about no one device.
func (c *Collector) hostDeadline() time.Duration { return c.deadline(min(c.timeout, hostTimeout)) }
