package history

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/node"
)

// ongoingReader has the findings and the owners as of the last poll that told them.
type ongoingReader struct {
	events   []node.Event
	unlisted []string
	unjudged bool
	checksum uint32
	// told is the time of that poll, and listed that of the last to list the owners of each unlisted device.
	told   time.Time
	listed map[string]time.Time
}

func (r *reader) followOngoing() {
	o := &r.ongoing
	if o.told.IsZero() || o.checksum != r.last.ongoingSum {
		var next ongoing
		if json.Unmarshal(r.last.ongoing, &next) != nil { // its record is lost
			r.noteUnseen(view.Owners, true)
			r.noteUnseen(view.Findings, true)
			return
		}
		r.compareOngoing(&next)
	}
	o.checksum, o.told = r.last.ongoingSum, r.last.time
	r.noteUnseen(view.Owners, slices.ContainsFunc(o.unlisted, r.wants))
	r.noteUnseen(view.Findings, o.unjudged)
}

func (r *reader) noteUnseen(source view.Source, unseen bool) {
	if unseen && r.inWindow {
		r.unseen[source] = true
	}
}

func (r *reader) compareOngoing(next *ongoing) {
	o := &r.ongoing
	// lastKnown is the last time at which the like of an event would have been seen.
	lastKnown := func(e *node.Event) time.Time {
		if listed, ok := o.listed[e.Device]; ok && e.Kind == node.EventOwnerBegan {
			return earliest(listed, r.last.time)
		}
		return earliest(o.told, r.last.time)
	}
	current := make(map[subject]node.Status, len(next.Events))
	for i := range next.Events {
		current[subjectOf(&next.Events[i])] = next.Events[i].Status
	}
	var kept []node.Event
	known := map[subject]bool{}
	for _, e := range o.events {
		s := subjectOf(&e)
		status, goesOn := current[s]
		switch {
		case goesOn && status == e.Status,
			!goesOn && e.Kind == node.EventOwnerBegan && slices.Contains(next.Unlisted, e.Device):
			kept, known[s] = append(kept, e), true
		case goesOn, e.Kind == node.EventFinding && (next.Unjudged || o.isReplaced(s, next)):
		default:
			end := endOf(e, lastKnown(&e), r.bounds.To)
			isOfDevice := func(p *portReader) bool { return p.place.Device == e.Device }
			if e.Kind == node.EventFinding && e.Device != "" && !slices.ContainsFunc(r.present, isOfDevice) {
				end.Message = "the " + e.Name + " finding ended, and its device is not there"
			}
			r.timeline.add(end)
		}
	}
	for _, e := range next.Events {
		if known[subjectOf(&e)] {
			continue
		}
		if e.From.IsZero() && (e.Kind == node.EventOwnerBegan || r.last.number > 0) {
			e.From = earliest(lastKnown(&e), e.To)
		}
		if e.Kind == node.EventOwnerBegan {
			e.Message = describeHolder(e.Holder) + " took the device"
			if e.From.IsZero() {
				e.Message = describeHolder(e.Holder) + " held the device already"
			}
		}
		kept = append(kept, e)
		if r.began {
			r.timeline.addOngoing(e)
		}
	}

	listed := map[string]time.Time{}
	for _, device := range next.Unlisted {
		listed[device] = lastKnown(&node.Event{Kind: node.EventOwnerBegan, Device: device})
	}
	o.events, o.unlisted, o.unjudged, o.listed = kept, next.Unlisted, next.Unjudged, listed
}

// isReplaced reports whether a finding gives way to a new one that differs in its blame.
func (o *ongoingReader) isReplaced(s subject, next *ongoing) bool {
	return slices.ContainsFunc(next.Events, func(e node.Event) bool {
		s.blame = e.Blame
		isSame := func(other node.Event) bool { return subjectOf(&other) == s }
		return isSame(e) && !slices.ContainsFunc(o.events, isSame)
	})
}

func endOf(e node.Event, from, to time.Time) node.Event {
	end := node.Event{From: from, To: to, Device: e.Device, Port: e.Port, Name: e.Name, Holder: e.Holder, Blame: e.Blame}
	lasted := max(to.Sub(e.To), 0).Round(time.Second).String()
	if e.Kind == node.EventFinding {
		end.Kind, end.Message = node.EventCleared, "the "+e.Name+" finding cleared after "+lasted
		return end
	}
	if e.From.IsZero() {
		lasted = "at least " + lasted
	}
	end.Kind, end.Message = node.EventOwnerEnded, describeHolder(e.Holder)+" left the device after "+lasted
	return end
}
