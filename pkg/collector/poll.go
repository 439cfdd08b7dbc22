package collector

import (
	"context"
	"time"
)

const (
	// surveyGrace lets the surveys of a quiet host arrive with the poll that began them.
	surveyGrace = 25 * time.Millisecond
	// closeGrace lets the readers of a device that has gone be closed before the host is read.
	closeGrace = 100 * time.Millisecond
	// hostTimeout bounds the listing of the devices, and the readings of the host.
	hostTimeout = time.Second
)

// Poll reads every device once. Each has the configured timeout from when its reading begins, and
// one that is slow or hangs delays the others by some tens of milliseconds at most.
// If the kernel itself is stuck, the listing of the devices and the reading of the host can each add
// as much again, up to a second. Failures of devices and backends are in the result; the error is
// that of ctx or of the host, such as [io.EOF] after the last poll of a recording.
func (c *Collector) Poll(ctx context.Context) (*Result, error) {
	return c.PollAndWait(ctx, surveyGrace)
}

// PollAndWait is like Poll, and also waits up to patience for the slow readings that it starts,
// such as owner dumps. Those that take longer arrive with a later poll.
func (c *Collector) PollAndWait(ctx context.Context, patience time.Duration) (*Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c.started.Do(c.takeOver)
	c.takeLedgers()
	now, began, err := c.framer.BeginPoll()
	if err != nil {
		return nil, err
	}
	result := &Result{}
	result.Time = now

	boot := c.readBoot(ctx, began)
	listed := c.discover(ctx, result)
	c.readDevices(ctx, began)
	if listed {
		c.confirm(ctx)
	}
	c.closer.wait(ctx, min(closeGrace, c.timeout))
	c.readHost(ctx)
	c.runSurveys(ctx, result.Time, began, patience)
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	c.assemble(result, began)
	if result.Status != nil {
		result.Status.Uptime, result.Status.Boot = began, boot
	}
	c.log.write(result.Problems, began)
	if err := c.framer.EndPoll(); err != nil {
		return nil, err
	}
	return result, nil
}

func (c *Collector) readDevices(ctx context.Context, now time.Duration) {
	jobs := make([]*job, 0, len(c.devices))
	for _, t := range c.devices {
		if j := c.begin(ctx, t, now); j != nil {
			jobs = append(jobs, j)
		}
	}
	runJobs(ctx, jobs)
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
