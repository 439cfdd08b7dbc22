package ethtool

import (
	"time"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/pkg/collector"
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

func (s reading) corrected() int64 { return s.counts[vendors.CorrectedBits].Value }

func (s reading) bitsSince(earlier reading) float64 {
	return float64(s.rate) * (s.at - earlier.at).Seconds()
}

func (s reading) longAfter(earlier reading) bool {
	return s.at-earlier.at >= minWindow && s.bitsSince(earlier) >= minBits
}

// continues reports whether the link and its counter have run undisturbed since the reading before.
func (s reading) continues(last reading) bool {
	sameLink := s.rate == last.rate && s.fec == last.fec && s.carrierChanges == last.carrierChanges &&
		s.counts[vendors.LinkDowns] == last.counts[vendors.LinkDowns]
	// A failed firmware command can read as 0, after which the whole count would look new.
	fromZero := last.corrected() == 0 && s.corrected() > 0
	return sameLink && s.corrected() >= last.corrected() && !fromZero
}

// estimator works out the bit error rate before correction. No driver counts the bits that have
// passed, so they are the rate times the time.
type estimator struct {
	// The window begins at start, and will begin at nextStart once that is long enough ago.
	start, nextStart, last reading
}

func (e *estimator) next(s reading) collector.Optional[float64] {
	if s.rate == 0 || s.fec == fecOff || !s.continues(e.last) {
		*e = estimator{s, s, s}
		return collector.Optional[float64]{}
	}
	e.last = s
	if s.longAfter(e.nextStart) {
		e.start, e.nextStart = e.nextStart, s
	}
	if !s.longAfter(e.start) {
		return collector.Optional[float64]{}
	}
	ber := float64(s.corrected()-e.start.corrected()) / s.bitsSince(e.start)
	return collector.Optional[float64]{Value: ber, Known: ber <= maxBER}
}
