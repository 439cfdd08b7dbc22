package health

import (
	"fmt"
	"time"

	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

var pauseShare = &limit[float64]{
	key: "pause_share", usual: 0.5, most: 1,
	help: "The share of the time for which a port may pause its switch, after the first 5 s.",
}

// microseconds is the unit of the time paused.
const microseconds = 1e6

func pauseBucket(s scope, kind memory.Kind, _ memory.Link) memory.Bucket {
	if kind.Meaning == metric.PauseStorms {
		return memory.Bucket{}
	}
	return memory.Bucket{Burst: 5 * microseconds, PerSecond: pauseShare.in(s) * microseconds}
}

// pauses judges only those that the port sends. Those that it gets are some other host's fault.
func (j *judge) pauses(p *port) {
	s := j.scope(p.place)
	for _, c := range p.past.Counters {
		count := c.Excess
		if c.Check != j.rule.name || !j.isWithin(quiet.in(s), count.At) {
			continue
		}
		what := fmt.Sprintf("paused its switch for %s of", spell(time.Duration(count.N)*time.Microsecond))
		if c.Meaning == metric.PauseStorms {
			what = "had " + text.Plural(count.N, "pause storm") + " in"
		}
		j.found(Warning, p.place, "%s %s, up to %s (%s)", what, spell(count.To.Sub(count.From)), clock(count.To), c.Name).
			happened(count.From, count.To)
	}
	if !j.opts.Check || j.hasFound(j.rule.name, p.place, Warning) {
		return
	}
	for _, c := range p.Counters {
		if share := c.PerSecond.Value / microseconds; c.Meaning == metric.OwnPauseTime && share > pauseShare.in(s)/10 {
			j.found(OK, p.place, "pauses its switch for %.0f%% of the time (%v)", 100*min(share, 1), c.CounterInfo)
		}
	}
}
