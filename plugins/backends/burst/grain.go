package burst

import (
	"math"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/schema"
)

const (
	// coarsest is the grain of counters that have shown no finer one.
	coarsest = time.Second
	// gapsInRun is how many gaps between changes must be short in a row. A write that comes late is
	// followed closely by the next, so one short gap proves nothing.
	gapsInRun = 3
	// relearnAfter is how often the grain is learnt anew, so that no mistake lasts.
	relearnAfter = time.Minute
)

// grain is how often a port's counters are brought up to date. A counter that firmware writes
// seldom jumps just as one that has counted a burst does. Only this tells them apart: if a counter
// keeps changing within some time, it is written at least that often.
type grain struct {
	// latest is the finest grain seen since learningSince, and earlier that of the time before.
	latest, earlier time.Duration
	learningSince   time.Duration
	// fastest is the shortest that a read has taken.
	fastest  time.Duration
	counters [sampled]history
}

type history struct {
	changes int
	last    reading
	// beforeChange is a time before the last change.
	beforeChange time.Duration
	// gaps has the most that can have passed between each two of the last changes.
	gaps [gapsInRun]time.Duration
}

func newGrain(now time.Duration) grain {
	return grain{latest: coarsest, earlier: coarsest, learningSince: now, fastest: math.MaxInt64}
}

// bound is the most that the counters are behind.
func (g *grain) bound() time.Duration { return min(g.latest, g.earlier) }

// observe reports whether the counter has risen.
func (g *grain) observe(field schema.TrafficField, now reading) (rose bool) {
	h := &g.counters[field]
	g.fastest = min(g.fastest, now.took())
	rose = now.roseSince(h.last)
	if rose {
		// An idle port forgets nothing, since it has no chance to learn.
		if now.ended-g.learningSince >= relearnAfter {
			g.earlier, g.latest, g.learningSince = g.latest, coarsest, now.ended
		}
		h.gaps[h.changes%gapsInRun] = now.ended - h.beforeChange
		if h.changes++; h.changes > gapsInRun {
			// Seeing two changes takes three reads, so a finer grain than that is as good as none.
			g.latest = min(g.latest, max(0, slices.Max(h.gaps[:])-3*g.fastest))
		}
		h.beforeChange = h.last.began
	}
	h.last = now
	return rose
}
