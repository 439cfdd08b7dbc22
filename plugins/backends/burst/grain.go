package burst

import (
	"math"
	"time"

	"github.com/rdmastat/rdmastat/internal/schema"
)

// coarsest is the grain of counters that have shown no finer one. bnxt_re's firmware writes them each second.
const coarsest = time.Second

// grain is how often a port's counters are brought up to date. A counter that firmware writes
// seldom jumps just as one that has counted a burst does. Only this tells them apart: if a counter
// changes twice within some time, it is written at least that often.
type grain struct {
	bound time.Duration
	// fastest is the shortest that a read has taken.
	fastest  time.Duration
	counters [sampled]history
}

type history struct {
	read, changed bool
	last          reading
	// beforeChange is a time before the last change.
	beforeChange time.Duration
}

func newGrain() grain { return grain{bound: coarsest, fastest: math.MaxInt64} }

// observe reports whether the counter has risen.
func (g *grain) observe(field schema.TrafficField, now reading) (rose bool) {
	h := &g.counters[field]
	g.fastest = min(g.fastest, now.took())
	rose = h.read && now.count > h.last.count
	if rose {
		if h.changed {
			// Seeing two changes takes three reads, so a finer grain than that is as good as none.
			g.bound = min(g.bound, max(0, now.ended-h.beforeChange-3*g.fastest))
		}
		h.changed, h.beforeChange = true, h.last.began
	}
	h.read, h.last = true, now
	return rose
}
