package top

import (
	"fmt"
	"math"

	"github.com/rdmastat/rdmastat/internal/cli/figure"
	"github.com/rdmastat/rdmastat/internal/cli/rail"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file works out what slows a port: little traffic beside its siblings, congestion and pauses.

// loadPolls is over how many polls the rails are compared, so that one burst marks none.
const loadPolls = 5

// load is the port's mean over the last polls, in bytes per second both ways, or NaN.
func (p *port) load(polls int) float64 {
	if p.unit != inBytes || polls == 0 || len(p.rx) < polls {
		return math.NaN()
	}
	sum := 0.0
	for i := len(p.rx) - polls; i < len(p.rx); i++ {
		sum += p.rx[i] + p.tx[i]
	}
	return sum / float64(polls)
}

// lowRail is the load of a port that carries far less than its siblings, and their median.
type lowRail struct{ own, siblings float64 }

func (l lowRail) String() string {
	return fmt.Sprintf("carries %sb/s, far less than the %sb/s of its siblings",
		figure.Short(8*l.own), figure.Short(8*l.siblings))
}

func (f *frame) markLowRails() {
	polls := min(loadPolls, f.number-1) // the first has no rates
	loads := map[*port]rail.Load{}
	for _, p := range f.ports {
		if mean := p.load(polls); !math.IsNaN(mean) {
			loads[p] = rail.Load{Kind: rail.KindOf(p.Port), BytesPerSecond: mean}
		}
	}
	for p, median := range rail.Low(loads) {
		p.low = &lowRail{loads[p].BytesPerSecond, median}
	}
}

// A symptom picks the counters that one column adds up, all of which have one unit.
type symptom func(node.Counter) bool

func isError(c node.Counter) bool      { return c.Meaning == metric.Errors }
func isPauseFrame(c node.Counter) bool { return c.Meaning == metric.Pauses }
func isWait(c node.Counter) bool       { return c.Derived && c.Name == schema.TxWait.String() }
func isCongestion(c node.Counter) bool { return c.Meaning == metric.Congestion && !isWait(c) }

// sum returns the rate of a symptom. Where that would be 0 and a counter is saturated, the rate is
// NaN and hidden is set.
func (p *port) sum(is symptom) (perSecond float64, hidden bool) {
	var sum node.Optional[float64]
	for _, c := range p.Counters {
		if !is(c) {
			continue
		}
		hidden = hidden || c.Saturated
		if c.PerSecond.Known {
			sum = node.Some(sum.Value + c.PerSecond.Value)
		}
	}
	if hidden && sum.Value == 0 {
		return math.NaN(), true
	}
	return orNaN(sum), false
}

// pausedShare is the share of the time on the priority that was paused most, or NaN. Priorities and
// directions can be paused at the same time, so they do not add up.
func (p *port) pausedShare(directions ...metric.Meaning) float64 {
	var most node.Optional[float64]
	for _, direction := range directions {
		for _, c := range p.Counters {
			if c.Meaning == direction && c.PerSecond.Known {
				most = node.Some(max(most.Value, min(c.PerSecond.Value/1e6, 1)))
			}
		}
	}
	return orNaN(most)
}

// percent writes a share with one decimal at most.
func percent(share float64) string {
	if share > 0 && share < 0.001 {
		return "<0.1"
	}
	return figure.Short(math.Round(1000*share) / 10)
}
