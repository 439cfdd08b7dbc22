package history

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/text"
)

// maxHeld bounds the addresses, GIDs or LIDs of a window. The latest stay.
const maxHeld = 256

// steps divides a window.
type steps struct {
	since  time.Time
	length time.Duration
	count  int
}

func newSteps(since, until time.Time) steps {
	window := max(until.Sub(since), 1)
	length := ((window - 1) / view.MaxSteps).Truncate(time.Second) + time.Second
	return steps{since, length, int((window-1)/length) + 1}
}

// spread adds an amount to the steps of the time that it covers, in proportion and without losing
// any. What lies before the window goes to its first step.
func (s steps) spread(into []int64, amount int64, end time.Time, span time.Duration) {
	to := end.Sub(s.since)
	for step := min(int((to-1)/s.length), s.count-1); step > 0; step-- {
		inside := to - time.Duration(step)*s.length
		if inside >= span {
			into[step] = sum(into[step], amount)
			return
		}
		before := min(int64(float64(amount)*float64(span-inside)/float64(span)), amount)
		into[step] = sum(into[step], amount-before)
		amount, to, span = before, to-inside, span-inside
	}
	into[0] = sum(into[0], amount)
}

// sum stops at the largest number.
func sum(a, b int64) int64 { return min(a, math.MaxInt64-max(b, 0)) + b }

// series is what a port did in the window.
type series struct {
	view.Port
	// watched is in milliseconds.
	watched  []int64
	counters []*counterReader
	// stale says that the port has a layout whose counters may be missing here.
	stale bool
}

func (r *reader) addToSeries(p *portReader, s *sample) {
	if p.series == nil {
		p.series = &series{watched: make([]int64, r.steps.count), stale: true}
		p.series.Device, p.series.Port.Port = p.place.Device, p.place.Port
	}
	out := p.series
	if out.stale {
		out.stale = false
		out.addCounters(p)
	}
	out.Facts = p.facts
	out.GIDs = hold(out.GIDs, p.gids, &r.previous, &r.last)
	if p.lid != 0 {
		out.LIDs = hold(out.LIDs, []int64{p.lid}, &r.previous, &r.last)
	}
	if s.flags&uncounted == 0 {
		r.steps.spread(out.watched, s.span.Milliseconds(), r.last.time, s.span)
	}
	for _, d := range s.deltas {
		c := p.columns[d.counter]
		if c.deltas == nil {
			c.deltas = make([]int64, r.steps.count)
		}
		r.steps.spread(c.deltas, d.value, r.last.time, d.span)
	}
}

func (s *series) addCounters(p *portReader) {
	for _, c := range p.columns {
		if !slices.Contains(s.counters, c) {
			s.counters = append(s.counters, c)
		}
	}
	for _, i := range p.layout.Saturated {
		p.columns[i].saturated = true
	}
}

func (s *series) finish() view.Port {
	for _, milliseconds := range s.watched {
		s.Watched = append(s.Watched, float64(milliseconds)/1000)
	}
	for _, c := range s.counters {
		s.Classes = append(s.Classes, c.Class)
		out := view.Counter{Name: c.Name, Class: c.Class, Deltas: c.deltas, Saturated: c.saturated}
		for _, delta := range c.deltas {
			out.Total = sum(out.Total, delta)
		}
		if out.Total > 0 || out.Saturated || c.Class.IsTraffic() {
			s.Counters = append(s.Counters, out)
		}
	}
	slices.SortFunc(s.Counters, func(a, b view.Counter) int {
		return cmp.Or(cmp.Compare(a.Class, b.Class), text.CompareNames(a.Name, b.Name))
	})
	slices.Sort(s.Classes)
	s.Classes = slices.Compact(s.Classes)
	return s.Port
}

// hold notes that a poll saw some values. One that the poll before saw too is held for longer.
func hold[T comparable](held []view.Held[T], values []T, before, now *record) []view.Held[T] {
	for _, value := range values {
		i := len(held) - 1
		for i >= 0 && held[i].Value != value {
			i--
		}
		if i >= 0 && held[i].To.Equal(before.time) && !now.time.Before(before.time) {
			held[i].To = now.time
		} else {
			held = append(held, view.Held[T]{Value: value, From: now.time, To: now.time})
		}
	}
	if len(held) > maxHeld {
		slices.SortStableFunc(held, func(a, b view.Held[T]) int { return a.To.Compare(b.To) })
		held = slices.Delete(held, 0, len(held)-maxHeld)
	}
	return held
}
