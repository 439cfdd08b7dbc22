package health

import (
	"errors"
	"math"
	"time"

	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Limits is the [inputs.rdmastat.health.limits] table. sample.conf gives the origin of each default.
type Limits struct {
	Quiet         option.Duration `toml:"quiet"`
	FlapQuiet     option.Duration `toml:"flap_quiet"`
	CriticalFlaps int64           `toml:"critical_flaps"`

	BitErrorRatio      float64 `toml:"bit_error_ratio"`
	BitErrorBurst      float64 `toml:"bit_error_burst"`
	Retrains           float64 `toml:"retrains"`
	DiscardsPerSecond  float64 `toml:"discards_per_second"`
	DiscardBurst       float64 `toml:"discard_burst"`
	ResendShare        float64 `toml:"resend_share"`
	ResendBurst        float64 `toml:"resend_burst"`
	Failures           float64 `toml:"failures"`
	BusErrorsPerSecond float64 `toml:"bus_errors_per_second"`
	BusErrorBurst      float64 `toml:"bus_error_burst"`

	RawBER         float64 `toml:"raw_ber"`
	RawBERWithLoss float64 `toml:"raw_ber_with_loss"`
	OpticsMargin   float64 `toml:"optics_margin_db"`
	HeatMargin     float64 `toml:"heat_margin_celsius"`
	MemlockUsed    float64 `toml:"memlock_used"`
}

var defaultLimits = Limits{
	Quiet:         option.Duration(15 * time.Minute),
	FlapQuiet:     option.Duration(time.Hour),
	CriticalFlaps: 3,

	BitErrorRatio: 1e-14, BitErrorBurst: 5,
	DiscardsPerSecond: 1, DiscardBurst: 100,
	ResendShare: 0.001, ResendBurst: 1000,
	BusErrorsPerSecond: 1, BusErrorBurst: 100,

	RawBER: 1e-5, RawBERWithLoss: 1e-7,
	OpticsMargin: 1,
	HeatMargin:   5,
	MemlockUsed:  0.9,
}

func (l Limits) check() error {
	const many = 1e15
	return errors.Join(
		within("quiet", time.Duration(l.Quiet), time.Second, maxMemory),
		within("flap_quiet", time.Duration(l.FlapQuiet), time.Second, maxMemory),
		within("critical_flaps", l.CriticalFlaps, 1, maxFlaps),
		within("bit_error_ratio", l.BitErrorRatio, 0, 1),
		within("bit_error_burst", l.BitErrorBurst, 0, many),
		within("retrains", l.Retrains, 0, many),
		within("discards_per_second", l.DiscardsPerSecond, 0, many),
		within("discard_burst", l.DiscardBurst, 0, many),
		within("resend_share", l.ResendShare, 0, 1),
		within("resend_burst", l.ResendBurst, 0, many),
		within("failures", l.Failures, 0, many),
		within("bus_errors_per_second", l.BusErrorsPerSecond, 0, many),
		within("bus_error_burst", l.BusErrorBurst, 0, many),
		within("raw_ber", l.RawBER, 0, 1),
		within("raw_ber_with_loss", l.RawBERWithLoss, 0, 1),
		within("optics_margin_db", l.OpticsMargin, 0, 20),
		within("heat_margin_celsius", l.HeatMargin, 0, 50),
		within("memlock_used", l.MemlockUsed, 0, 1),
	)
}

// rule says how much a counter may rise. It is a bucket that the rises fill and that leaks with
// time and traffic. The zero rule lets nothing pass.
type rule struct {
	burst, perSecond, perPacket float64
}

// errorRule returns the rule for a kind of error, on a link of so many bits per second.
func (l Limits) errorRule(fault metric.Fault, linkRate float64) rule {
	perQuiet := func(n float64) rule { return rule{burst: n, perSecond: n / time.Duration(l.Quiet).Seconds()} }
	switch fault {
	case metric.BitErrors, metric.Damaged: // a damaged packet has at least one wrong bit
		const window = 720 // seconds
		perSecond := linkRate * l.BitErrorRatio
		return rule{burst: math.Max(l.BitErrorBurst, perSecond*window), perSecond: perSecond}
	case metric.Unstable:
		return perQuiet(l.Retrains)
	case metric.Discarded:
		return rule{burst: l.DiscardBurst, perSecond: l.DiscardsPerSecond}
	case metric.Resent:
		return rule{burst: l.ResendBurst, perSecond: 1, perPacket: l.ResendShare}
	case metric.Failed:
		return perQuiet(l.Failures)
	}
	return rule{}
}
