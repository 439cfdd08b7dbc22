package collector

import (
	"maps"
	"math"
	"time"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// lastRead is a counter's value when it was last read. Every rise and rate is worked out from one.
type lastRead struct {
	valid bool
	value int64
	// timed is the last reading whose time is known, if the counter has only risen since.
	timed timedRead
}

type timedRead struct {
	value        int64
	began, ended time.Duration
}

// advance takes the next value. There is no rise across a decrease, be it a reset or a wrap, and
// no rate when a slow reading leaves too uncertain when the counter was read.
func (l *lastRead) advance(value int64, now kernel.DeviceTiming) (rise Optional[int64], perSecond Optional[float64]) {
	if l.valid && value >= l.value {
		rise = known(value - l.value)
	} else {
		l.timed = timedRead{}
	}
	l.valid, l.value = true, value
	if now.Ended == 0 {
		return rise, perSecond // the reading hung among the counters, so their time is unknown
	}
	before := l.timed
	l.timed = timedRead{value, now.Began, now.Ended}
	elapsed := (now.Began - before.began + now.Ended - before.ended) / 2
	blur := (now.Ended - now.Began - (before.ended - before.began)).Abs()
	if before.ended != 0 && elapsed > 0 && blur <= max(elapsed/4, 100*time.Millisecond) {
		perSecond = known(float64(value-before.value) / elapsed.Seconds())
	}
	return rise, perSecond
}

// utilization allows for some jitter at line rate. Beyond that the link rate is wrong, as where
// the netdev is out of sight and the kernel caps the port's own.
func utilization(bytesPerSecond Optional[float64], linkRate float64) Optional[float64] {
	const tolerated = 1.1
	share := bytesPerSecond.Value * 8 / linkRate
	if !bytesPerSecond.Known || math.IsNaN(share) || share > tolerated {
		return Optional[float64]{}
	}
	return known(min(share, 1))
}

// follow gives a counter of the Status its rise and rate.
func (p *portHistory) follow(c *Counter, now kernel.DeviceTiming) {
	last := p.counters[c.CounterID]
	if last == nil {
		if p.counters == nil {
			p.counters = map[CounterID]*lastRead{}
		}
		last = &lastRead{}
		p.counters[c.CounterID] = last
	}
	c.Rise, c.PerSecond = last.advance(c.Value, now)
	if c.Saturated {
		c.PerSecond = Optional[float64]{}
	}
}

// forgetGoneCounters keeps series that come and go from filling the memory.
func (h *history) forgetGoneCounters(d *DeviceStatus, now kernel.DeviceTiming) {
	const (
		spare = 256
		gone  = time.Hour
	)
	for _, port := range d.Ports {
		h.port(port.Number).lastCounters = port.Counters
	}
	for _, p := range h.ports {
		if len(p.counters) > len(p.lastCounters)+spare {
			maps.DeleteFunc(p.counters, func(_ CounterID, l *lastRead) bool { return now.Ended-l.timed.ended > gone })
		}
	}
}
