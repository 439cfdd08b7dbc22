package ethtool

import (
	"math"
	"time"

	"github.com/rdmastat/rdmastat/internal/counters/delta"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
)

const (
	// minBits lets an estimate resolve 1e-12, which is what Ethernet asks of a link without correction.
	minBits = 1e12
	// minWindow is long beside the second by which bnxt's counters can lag.
	minWindow = 10 * time.Second
	// maxBER is that of pure noise. A counter that gives more does not count bits.
	maxBER = 0.5
)

// reading is what a link showed at one time.
type reading struct {
	counts          counts
	at              time.Duration // the uptime of the corrected bits
	fec, downReason string
	// rate is in bit/s, and 0 unless the link is up and its corrected bits are counted.
	rate           int64
	carrierChanges string
}

// mark is the bits that had been corrected by some time.
type mark struct {
	at        time.Duration
	corrected int64
}

// estimator works out the bit error rate before correction. No driver counts the bits that have
// passed, so they are the rate times the time.
type estimator struct {
	last             reading
	corrected, downs delta.Tracker
	// counted says that the corrected bits have been above 0.
	counted bool

	// While it is open, the window runs from start to end. It moves up to nextStart once that is long enough ago.
	open                  bool
	start, nextStart, end mark
}

func (e *estimator) next(s reading) (none node.Optional[float64]) {
	if disturbed := e.disturbed(s); disturbed || s.rate == 0 || s.fec == fecOff {
		e.open = false
	}
	count := s.counts[vendors.CorrectedBits]
	if !count.Known {
		return none
	}
	step := e.corrected.Advance(count.Value, delta.At(s.at), maxBER*float64(s.rate))
	// The zeros of a command that has always failed look like those of a clean link.
	firstCount := !e.counted && count.Value > 0
	e.counted = e.counted || firstCount
	switch {
	case step.Doubtful:
		return none
	case !e.open || firstCount || step.Reset && !step.HasRate:
		now := mark{at: s.at}
		e.open, e.start, e.nextStart, e.end = true, now, now, now
		return none
	}

	// After a clear, the delta covers less than the time since the last mark, so go by the rate.
	e.end = mark{s.at, e.end.corrected + int64(math.Round(step.PerSecond*(s.at-e.end.at).Seconds()))}
	if _, enough := e.bitsSince(e.nextStart); enough {
		e.start, e.nextStart = e.nextStart, e.end
	}
	bits, enough := e.bitsSince(e.start)
	if !enough {
		return none
	}
	ber := float64(e.end.corrected-e.start.corrected) / bits
	return node.Optional[float64]{Value: ber, Known: ber <= maxBER}
}

// disturbed takes a reading, and reports whether the link has flapped or changed since the last.
func (e *estimator) disturbed(s reading) bool {
	changed := s.rate != e.last.rate || s.fec != e.last.fec || s.carrierChanges != e.last.carrierChanges
	e.last = s
	downs := s.counts[vendors.LinkDowns]
	return downs.Known && e.downs.Advance(downs.Value, delta.At(s.at), 0).Delta > 0 || changed
}

// bitsSince returns the bits that passed from a mark to the window's end, and whether they make an estimate.
func (e *estimator) bitsSince(m mark) (bits float64, enough bool) {
	elapsed := e.end.at - m.at
	bits = float64(e.last.rate) * elapsed.Seconds()
	return bits, elapsed >= minWindow && bits >= minBits
}
