package report

import (
	"slices"
	"time"
)

// All that a report knows of peaks comes from here: from the rates between its own polls.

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
}

func (p peaks) add(port portSample, at step) {
	if at.peakPeriod == 0 {
		return
	}
	for _, c := range port.Counters {
		if !slices.Contains(traffic, c.Kind) || !c.perSecond.Known {
			continue
		}
		if p[c.Kind] == nil {
			p[c.Kind] = &peak{period: at.peakPeriod}
		}
		p[c.Kind].add(c.perSecond.Value, at.elapsed)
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
	if p == nil || p.longest == 0 {
		return 0, 0, false
	}
	return max(p.highest, p.moved/p.period.Seconds()), p.longest, true
}
