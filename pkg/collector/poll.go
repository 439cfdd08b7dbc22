package collector

import (
	"context"
	"fmt"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/recording"
)

const (
	// surveyGrace lets the surveys of a quiet host arrive with the poll that began them.
	surveyGrace = 25 * time.Millisecond
	// hostTimeout bounds the readings of the host, which come after those of the devices.
	hostTimeout = time.Second
)

// Poll reads every device once. It returns within the configured timeout whatever a device does,
// and within a second more if the kernel itself is stuck. Failures of devices and backends are in
// the result; the error is that of ctx, or [io.EOF] after the last poll of a recording.
func (c *Collector) Poll(ctx context.Context) (*Result, error) {
	return c.PollAndWait(ctx, surveyGrace)
}

// PollAndWait is like Poll, and also waits up to patience for the slow readings that it starts,
// such as owner dumps. Those that take longer arrive with a later poll.
func (c *Collector) PollAndWait(ctx context.Context, patience time.Duration) (*Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var recorded recording.Timing
	if c.player != nil {
		var err error
		if recorded, err = c.player.Next(); err != nil {
			return nil, err
		}
	}
	result, began := &Result{}, c.host.Uptime()
	result.Time = c.host.Now()
	if c.recorder != nil {
		c.recorder.Begin(result.Time, began)
	}

	c.discover(result)
	c.readDevices(ctx)
	c.confirm()
	c.readHost(ctx)
	if c.player != nil {
		c.applyTiming(recorded)
	}
	c.runSurveys(ctx, result.Time, began, patience)
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	c.assemble(result)
	c.log.write(result.Problems, began)
	if c.recorder != nil {
		if err := c.recorder.End(c.timing()); err != nil {
			return nil, fmt.Errorf("recording: %w", err)
		}
	}
	return result, nil
}

func (c *Collector) readDevices(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, c.deadline(c.timeout))
	defer cancel()
	jobs := make([]*job, 0, len(c.devices))
	for _, t := range c.devices {
		if j := c.begin(ctx, t); j != nil {
			jobs = append(jobs, j)
		}
	}
	runJobs(ctx, jobs, c.timeout)
	for _, t := range c.devices {
		c.finish(t)
	}
}

// deadline lifts a limit during replay, where what was late is in the recording.
func (c *Collector) deadline(limit time.Duration) time.Duration {
	if c.player != nil {
		return time.Hour
	}
	return limit
}

// timing returns what a recording needs from this poll's clock.
func (c *Collector) timing() recording.Timing {
	timing := recording.Timing{Devices: map[string]recording.DeviceTiming{}, Backends: map[string]recording.BackendTiming{}}
	for _, t := range c.devices {
		timing.Devices[t.Name] = t.timing
	}
	for _, b := range c.backends {
		timing.Backends[b.name] = b.timing
	}
	return timing
}

func (c *Collector) applyTiming(timing recording.Timing) {
	for _, t := range c.devices {
		t.timing = timing.Devices[t.Name]
	}
	for _, b := range c.backends {
		b.timing = timing.Backends[b.name]
	}
}
