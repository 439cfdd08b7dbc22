package history

import (
	"cmp"
	"fmt"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// announcementDelay is the longest that the kernel puts off the news of a netdev's carrier.
const announcementDelay = time.Second

// link joins three witnesses of one link, so that each loss is told once: the kernel's announcements,
// the state in each poll, and the counters.
type link struct {
	up node.Optional[bool]
	// changed is the last event, which may have been left out of the timeline.
	changed *node.Event
	// unconfirmed says that a poll saw that change, and the kernel has not announced it.
	unconfirmed bool
	// rate is the last that it had while it was up.
	rate float64
	// told counts the recent losses that are in the timeline, and counted those of each counter.
	told    int64
	counted map[string]int64
}

func (r *reader) followLink(p *portReader, s *sample, carriers []node.CarrierChange) {
	l := &p.link
	for _, change := range carriers {
		if change.Netdev == p.layout.Carrier && l.up.Known {
			r.followAnnouncement(p, change)
		}
	}
	l.unconfirmed = false
	if s.state == "" {
		return
	}
	p.facts.State, p.facts.Rate = s.state, s.rate
	up := s.state.Active()
	if l.up.Known && l.up.Value != up {
		why := ""
		if !up && s.state != node.StateDown {
			why = "its state is " + string(s.state)
		}
		r.setLink(p, up, r.bounds, why)
		l.unconfirmed = true
	}
	l.up = node.Some(up)
	if up && s.rate > 0 && s.rate != l.rate {
		if l.rate > 0 {
			e := p.event("", "rate")
			e.Old, e.New = fmt.Sprint(l.rate/1e9, " Gb/s"), fmt.Sprint(s.rate/1e9, " Gb/s")
			r.emitChange(e, 0)
		}
		l.rate = s.rate
	}
}

func (r *reader) followAnnouncement(p *portReader, change node.CarrierChange) {
	l := &p.link
	when := node.Event{To: justAfter(change.Time)}
	when.From = when.To.Add(-announcementDelay)
	switch {
	case change.Up != l.up.Value:
		r.setLink(p, change.Up, when, "")
	case l.unconfirmed && when.From.After(l.changed.From) && when.From.Before(l.changed.To):
		l.changed.From = when.From // the poll came first
	}
	l.unconfirmed = false
}

func (r *reader) setLink(p *portReader, up bool, when node.Event, why string) {
	l, e := &p.link, p.event(node.EventLinkUp, "")
	e.From, e.To, e.Message = when.From, when.To, "link up"
	if !up {
		r.forgetOldDowns(l)
		e.Kind, e.Count, e.Message = node.EventLinkDown, 1, text.Join(": ", "link down", why)
		l.told++
	} else if l.changed != nil && e.To.After(l.changed.To) {
		down := e.To.Sub(l.changed.To).Round(100 * time.Millisecond)
		if max(e.To.Sub(e.From), l.changed.To.Sub(l.changed.From)) > announcementDelay {
			e.Message += fmt.Sprint(" after about ", down.Round(time.Second))
		} else {
			e.Message += fmt.Sprint(" after ", down)
		}
	}
	l.up, l.changed = node.Some(up), r.timeline.add(e)
}

// forgetOldDowns allows for a loss that some counter does not count, such as one that an operator caused.
func (r *reader) forgetOldDowns(l *link) {
	lag := 2 * max(r.intervals[0], r.intervals[1], r.layout.SlowInterval)
	if l.counted == nil || l.changed == nil || r.last.time.Sub(l.changed.To).Abs() > lag {
		l.told, l.counted = 0, map[string]int64{}
	}
}

// countDowns tells of the losses that only a counter has seen. It takes the event of that counter's delta.
func (r *reader) countDowns(p *portReader, e node.Event) {
	l := &p.link
	r.forgetOldDowns(l)
	l.counted[e.Name] = sum(l.counted[e.Name], e.Count)
	if e.Count = l.counted[e.Name] - l.told; e.Count <= 0 {
		return
	}
	l.told += e.Count
	e.Kind, e.Class = node.EventLinkDown, ""
	e.Message = fmt.Sprintf("link down %s between two polls, by %s", text.Plural(e.Count, "time"), e.Name)
	down := r.timeline.add(e)
	if l.up.Value {
		e.Kind, e.Count, e.Message = node.EventLinkUp, 0, "link up again"
		l.changed = r.timeline.add(e)
	}
	l.changed = cmp.Or(l.changed, down)
}
