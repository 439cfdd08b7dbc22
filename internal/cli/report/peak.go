package report

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// All that a report knows of peaks comes from here: from the rates between its own polls, and from
// any backend that samples in between.

// burst is a peak that a backend has found. Its period is 0 if there is none.
type burst struct {
	perSecond float64
	period    time.Duration
}

var burstKinds = map[metric.Meaning]kind{
	metric.PeakBytesIn: rxBytes, metric.PeakBytesOut: txBytes,
	metric.PeakPacketsIn: rxPackets, metric.PeakPacketsOut: txPackets,
}

func burstsOf(p *node.Port) map[kind]burst {
	period := time.Duration(p.Gauge(metric.PeakPeriod).Value * float64(time.Second))
	if period <= 0 {
		return nil
	}
	bursts := map[kind]burst{}
	for meaning, k := range burstKinds {
		if rate := p.Gauge(meaning); rate.Known {
			bursts[k] = burst{rate.Value, period}
		}
	}
	return bursts
}

// peaks are those of one port's traffic.
type peaks map[kind]*peak

// peak is the highest mean rate over a period.
type peak struct {
	// period is what was asked for. Slow polls stretch it, and longest is 0 until one has ended.
	period, longest time.Duration
	highest         float64
	// The period under way has seen moved in elapsed.
	moved   float64
	elapsed time.Duration
	// burst is the highest so far.
	burst burst
}

func (p peaks) add(port portSample, at step) {
	if at.peakPeriod == 0 {
		return
	}
	for _, c := range port.Counters {
		if !slices.Contains(traffic, c.Kind) || !c.change.PerSecond.Known {
			continue
		}
		if p[c.Kind] == nil {
			p[c.Kind] = &peak{period: at.peakPeriod}
		}
		p[c.Kind].add(c.change.PerSecond.Value, at.elapsed)
		if b, ok := port.bursts[c.Kind]; ok && b.perSecond >= p[c.Kind].burst.perSecond {
			p[c.Kind].burst = b
		}
	}
}

// add joins short intervals, over which a counter that moves in steps would show rates that never were.
func (p *peak) add(perSecond float64, elapsed time.Duration) {
	p.moved, p.elapsed = p.moved+perSecond*elapsed.Seconds(), p.elapsed+elapsed
	if p.elapsed >= p.period-p.period/10 {
		p.highest, p.longest = max(p.highest, p.moved/p.elapsed.Seconds()), max(p.longest, p.elapsed)
		p.moved, p.elapsed = 0, 0
	}
}

// rate counts the unfinished period as if the rest of it were idle.
func (p *peak) rate() (perSecond float64, period time.Duration, known bool) {
	if p == nil || p.longest == 0 && p.burst.period == 0 {
		return 0, 0, false
	}
	polled := max(p.highest, p.moved/p.period.Seconds())
	// A burst's rate errs low, by a tenth at most. One that is lower still was not sampled at the peak.
	if p.burst.period > 0 && p.burst.perSecond >= 0.9*polled {
		return max(p.burst.perSecond, polled), p.burst.period, true
	}
	return polled, p.longest, p.longest > 0
}
