package history

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/node"
)

// timeline gathers the events of a window, in bounded memory.
type timeline struct {
	*Query
	// epoch counts the times that the clock went back. Events are in the order of their time within each.
	epoch   int
	events  []*timedEvent
	omitted int
}

type timedEvent struct {
	node.Event
	epoch int
}

// add keeps an event that may have happened in the window. Its bounds can still be narrowed through the result.
func (t *timeline) add(e node.Event) *node.Event {
	if e.To.Before(t.Since) {
		return &e
	}
	return t.addOngoing(e)
}

// addOngoing also keeps one from before the window.
func (t *timeline) addOngoing(e node.Event) *node.Event {
	kept := &timedEvent{e, t.epoch}
	const lastYear = 9999 // of RFC 3339
	if cmp.Or(e.From, e.To).After(t.Until) || !t.wants(e.Device) || e.From.Year() < 0 || e.To.Year() > lastYear {
		return &kept.Event
	}
	if t.events = append(t.events, kept); len(t.events) >= 4*view.MaxEvents {
		t.thin()
	}
	return &kept.Event
}

// addGap keeps the part of a gap that is in the window.
func (t *timeline) addGap(e node.Event) {
	if e.From.Before(t.Since) {
		e.From = t.Since
	}
	if e.Kind, e.To = node.EventGap, earliest(e.To, t.Until); e.To.After(e.From) {
		t.add(e)
	}
}

// stepBack follows a clock that has gone back to a time. A gap that reached past the window then ends there.
func (t *timeline) stepBack(to time.Time) {
	t.epoch++
	t.events = slices.DeleteFunc(t.events, func(e *timedEvent) bool {
		if e.Kind == node.EventGap && e.To.Equal(t.Until) {
			e.To = earliest(e.To, to)
			return !e.To.After(e.From)
		}
		return false
	})
}

// thin keeps the first and the last few of each sort of event, as many as there is room for.
func (t *timeline) thin() {
	type group struct {
		kind        node.EventKind
		place, name string
	}
	groupOf := func(e *timedEvent) group { return group{e.Kind, e.Place(), e.Name} }
	sizes, seen := map[group]int{}, map[group]int{}
	for _, e := range t.events {
		sizes[groupOf(e)]++
	}
	most := sort.Search(view.MaxEvents, func(limit int) bool {
		total := 0
		for _, size := range sizes {
			total += min(size, limit+1)
		}
		return total > view.MaxEvents
	})
	most, before := max(most, 1), len(t.events)
	t.events = slices.DeleteFunc(t.events, func(e *timedEvent) bool {
		g := groupOf(e)
		seen[g]++
		return seen[g] > (most+1)/2 && seen[g] <= sizes[g]-most/2
	})
	t.events = slices.Delete(t.events, 0, max(len(t.events)-view.MaxEvents, 0))
	t.omitted += before - len(t.events)
}

func (t *timeline) finish() (events []node.Event, omitted int) {
	slices.SortStableFunc(t.events, func(a, b *timedEvent) int {
		return cmp.Or(cmp.Compare(a.epoch, b.epoch), a.To.Compare(b.To))
	})
	t.thin()
	events = make([]node.Event, len(t.events))
	for i, e := range t.events {
		events[i] = e.Event
	}
	return events, t.omitted
}
