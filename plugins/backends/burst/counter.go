package burst

import (
	"math"
	"time"

	"github.com/rdmastat/rdmastat/internal/counters/delta"
)

// reading is what a counter had counted at some time from began to ended.
type reading struct {
	count int64
	// run numbers the unbroken runs of readings. Only those of one run can be compared.
	run          int
	began, ended time.Duration
}

func (r reading) took() time.Duration { return r.ended - r.began }

// roseSince is false where that is not known.
func (r reading) roseSince(earlier reading) bool {
	return r.run == earlier.run && r.count > earlier.count
}

// counter turns raw values into readings.
type counter struct {
	tracker  delta.Tracker
	doubtful bool
	last     reading
}

// advance takes a value, and the link's rate in bytes per second, or 0.
func (c *counter) advance(value uint64, began, ended time.Duration, linkRate float64) reading {
	// The meter judges the timing of its reads itself.
	step := c.tracker.Advance(int64(value&math.MaxInt64), delta.At(ended), linkRate)
	// A peak needs a delta that was counted between the last two readings. That of a counter which has
	// come back began earlier, and that of one which was cleared meanwhile is only a part.
	cameBack := c.doubtful && !step.Reset
	if !step.Known || cameBack || step.Reset && !step.HasRate {
		c.last = reading{run: c.last.run + 1}
	} else {
		c.last.count += step.Delta
	}
	c.doubtful, c.last.began, c.last.ended = step.Doubtful, began, ended
	return c.last
}
