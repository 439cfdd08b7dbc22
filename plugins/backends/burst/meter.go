package burst

import (
	"time"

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
	Code: collector.CodeUnreadable,
	What: "a counter rose faster than the link can carry, so it jumps or the link's rate is wrong",
}

// reading is a counter's value at some time from began to ended.
type reading struct {
	count        uint64
	began, ended time.Duration
}

func (r reading) took() time.Duration { return r.ended - r.began }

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
	started, moved bool
	tally
}

// tally sums up the samples since the last poll.
type tally struct {
	samples           int64
	length            time.Duration
	peaks             [sampled]float64
	busy              [sampled]int64
	idle, longestIdle time.Duration
	aboveLink         bool
}

// add takes a round of counters that are up to a grain behind. It reports whether the link can
// have carried what they say.
func (m *meter) add(now round, grain time.Duration) (plausible bool) {
	var rose, fell bool
	var tookThen, tookNow time.Duration
	for _, f := range m.fields {
		rose, fell = rose || now[f].count > m.start[f].count, fell || now[f].count < m.start[f].count
		tookThen, tookNow = max(tookThen, m.start[f].took()), max(tookNow, now[f].took())
	}
	if !m.started || fell {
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
func (m *meter) restart(now round) { m.start, m.started, m.idle = now, true, 0 }

func (m *meter) addSample(now round, length time.Duration, rose bool) (plausible bool) {
	plausible = true
	for _, f := range m.fields {
		// Of all the times that the rise can have taken, the longest keeps the rate from being too high.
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
	if m.idle += length; rose {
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
		fields = append(fields, peakFields[f].Of(m.peaks[f]))
		if m.measuresLink(f) && !m.sharesLink {
			fields = append(fields, busyFields[f].Of(float64(m.busy[f])/float64(m.samples)))
		}
	}
	return append(fields,
		idleField.Of(m.longestIdle.Seconds()),
		samplesField.Of(m.samples),
		periodField.Of(m.length.Seconds()/float64(m.samples)),
	), nil
}
