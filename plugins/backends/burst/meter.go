package burst

import (
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const (
	// tolerance is the share of a sample's length that may be in doubt, and so the error of its rates.
	tolerance = 0.1
	// busyShare of the link's rate makes a sample busy.
	busyShare = 0.9
)

var errAboveLink = &collector.Gap{
	Code: node.CodeUnreadable,
	What: "a counter increased faster than the link can carry, so it jumps or the link's rate is wrong",
}

// round holds a reading of each counter that the port has.
type round [sampled]reading

// meter makes samples of a port's rounds. A sample runs from one round to the next that is far
// enough away for its timing to be within tolerance.
type meter struct {
	fields   []schema.TrafficField
	period   time.Duration
	linkRate float64 // in bytes per second, or 0
	// sharesLink says that other functions use the link too, so that these counters cannot show it busy.
	sharesLink bool

	// The sample under way runs from start.
	start round
	// moved says that some counter has been seen to change.
	moved bool
	tally
}

// tally sums up the samples since the last poll.
type tally struct {
	samples int64
	// byField counts the samples that each counter was in, and whole those that all were in.
	byField           [sampled]int64
	whole             int64
	length            time.Duration
	peaks             [sampled]float64
	busy              [sampled]int64
	idle, longestIdle time.Duration
	aboveLink         bool
}

// add takes a round of counters that are up to a grain behind. It reports whether the link can
// have carried what they say.
func (m *meter) add(now round, grain time.Duration) (plausible bool) {
	var rose, unbroken bool
	var tookThen, tookNow time.Duration
	for _, f := range m.fields {
		rose, unbroken = rose || now[f].roseSince(m.start[f]), unbroken || now[f].run == m.start[f].run
		tookThen, tookNow = max(tookThen, m.start[f].took()), max(tookNow, now[f].took())
	}
	if !unbroken {
		m.restart(now)
		return true
	}
	switch {
	case m.moved:
	case !rose:
		grain = 0 // counters that have always stood still are not behind
	case grain > m.period:
		m.tally = tally{} // they were after all, so the link may not have been idle
	}
	m.moved = m.moved || rose

	length := now[m.fields[0]].began - m.start[m.fields[0]].began
	switch doubt := tookThen + tookNow + grain; {
	case length >= m.period/2 && float64(doubt) <= tolerance*float64(length):
		return m.addSample(now, length, rose)
	case tookThen > 2*tookNow+grain:
		m.restart(now) // its start is too loose to wait for
	}
	return true
}

// restart drops the sample under way.
func (m *meter) restart(now round) { m.start, m.idle = now, 0 }

// addSample leaves out a counter whose run has broken, and keeps the others.
func (m *meter) addSample(now round, length time.Duration, rose bool) (plausible bool) {
	plausible, whole := true, true
	for _, f := range m.fields {
		if now[f].run != m.start[f].run {
			whole = false
			continue
		}
		m.byField[f]++
		// Of all the times that the delta can have taken, the longest keeps the rate from being too high.
		rate := float64(now[f].count-m.start[f].count) / (now[f].ended - m.start[f].began).Seconds()
		if m.measuresLink(f) {
			plausible = plausible && rate <= (1+tolerance)*m.linkRate
			rate = min(rate, m.linkRate)
			if rate > busyShare*m.linkRate {
				m.busy[f]++
			}
		}
		m.peaks[f] = max(m.peaks[f], rate)
	}
	if whole {
		m.whole++
	}
	if m.idle += length; rose || !whole {
		m.idle = 0
	}
	m.start, m.longestIdle, m.aboveLink = now, max(m.longestIdle, m.idle), m.aboveLink || !plausible
	m.samples++
	m.length += length
	return plausible
}

func (m *meter) measuresLink(f schema.TrafficField) bool {
	return m.linkRate > 0 && (f == schema.RxBytes || f == schema.TxBytes)
}

// take returns the fields of rdma_burst, if there are any, and begins the next tally.
func (m *meter) take(linkRate float64) (fields []metric.Field, err error) {
	defer func() { m.tally, m.linkRate = tally{}, linkRate }()
	switch {
	case m.samples == 0 || linkRate != m.linkRate: // nothing says when the link changed
		return nil, nil
	case m.aboveLink:
		return nil, errAboveLink
	}
	for _, f := range m.fields {
		if m.byField[f] == 0 {
			continue
		}
		fields = append(fields, peakFields[f].Of(m.peaks[f]))
		if m.measuresLink(f) && !m.sharesLink {
			fields = append(fields, busyFields[f].Of(float64(m.busy[f])/float64(m.byField[f])))
		}
	}
	if m.whole > 0 {
		fields = append(fields, idleField.Of(m.longestIdle.Seconds()))
	}
	return append(fields, samplesField.Of(m.samples), periodField.Of(m.length.Seconds()/float64(m.samples))), nil
}
