package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
)

// outlasts is how long traffic must go on after a fault for the job to have survived it. NCCL gives up after 30 s.
const outlasts = time.Minute

// spans are in order.
type spans []view.Span

// mostOf returns when half or more of some were on.
func mostOf(all []spans) (most spans) {
	type edge struct {
		at   time.Time
		step int
	}
	var edges []edge
	for _, one := range all {
		for _, s := range one {
			edges = append(edges, edge{s.From, 1}, edge{s.To, -1})
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(b.step, a.step)) })
	on, enough := 0, (len(all)+1)/2
	for _, e := range edges {
		switch on += e.step; {
		case e.step > 0 && on == enough:
			most = append(most, view.Span{From: e.at, To: e.at})
		case e.step < 0 && on == enough-1 && len(most) > 0:
			most[len(most)-1].To = e.at
		}
	}
	return most
}

// overlap is how long both were on.
func (s spans) overlap(other spans) (both time.Duration) {
	for len(s) > 0 && len(other) > 0 {
		both += max(earliest(s[0].To, other[0].To).Sub(latest(s[0].From, other[0].From)), 0)
		if s[0].To.Before(other[0].To) {
			s = s[1:]
		} else {
			other = other[1:]
		}
	}
	return both
}

// within cuts off what is outside a span.
func (s spans) within(outer view.Span) (inside spans) {
	for _, one := range s {
		if one.To.After(outer.From) && one.From.Before(outer.To) {
			inside = append(inside, view.Span{From: latest(one.From, outer.From), To: earliest(one.To, outer.To)})
		}
	}
	return inside
}

// timing is how a fault stands to the traffic.
type timing int

const (
	noTraffic timing = iota // there was none to go by
	atStop                  // it stopped then, or the window ended too soon to tell
	outlived                // it went on
	before                  // it began or resumed later
	after                   // it had stopped for good
)

// timingOf takes a fault that began after from, and was over by to.
func (s spans) timingOf(from, to time.Time, slack time.Duration) timing {
	if len(s) == 0 {
		return noTraffic
	}
	for _, busy := range s {
		switch {
		case busy.To.Add(slack).Before(from):
		case busy.From.After(earliest(to, from.Add(slack))) && busy.To.After(to):
			return before
		case busy.To.After(to.Add(outlasts)):
			return outlived
		default:
			return atStop
		}
	}
	return after
}

// nearest returns the time that is nearest to another, or none.
func nearest(times []time.Time, to time.Time) (found time.Time) {
	for _, t := range times {
		if found.IsZero() || t.Sub(to).Abs() < found.Sub(to).Abs() {
			found = t
		}
	}
	return found
}

// median is the upper one, and sorts its values.
func median[T cmp.Ordered](values []T) (middle T) {
	if slices.Sort(values); len(values) > 0 {
		middle = values[len(values)/2]
	}
	return middle
}
