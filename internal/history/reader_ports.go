package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/node"
)

// errorsQuiet is how long an error counter must have stood still for its next delta to be an event.
const errorsQuiet = time.Minute

// portReader follows one port through the records.
type portReader struct {
	// facts, gids and lid are as last known.
	facts view.Facts
	gids  []string
	lid   int64
	// place has the Device and the Port of its events.
	place  node.Event
	layout *portLayout
	wanted bool
	link   link

	activity activity
	// countsArrivals says that it has a counter of what it receives.
	countsArrivals bool

	counters map[counterName]*counterReader
	// columns are the layout's counters.
	columns []*counterReader
	// series is nil until the port is seen in the window.
	series *series
}

type counterReader struct {
	counterName
	// counted is the last poll in which it did.
	counted time.Time
	// unanswered is the event of the resends that it is counting while the port is quiet, or nil.
	unanswered *node.Event
	// deltas is nil until it counts in the window.
	deltas    []int64
	saturated bool
}

func (p *portReader) event(kind node.EventKind, name string) node.Event {
	e := p.place
	e.Kind, e.Name = kind, name
	return e
}

// followPorts takes in a new layout.
func (r *reader) followPorts() {
	was, is := map[string]bool{}, map[string]bool{}
	for _, p := range r.layout.Ports {
		is[p.Device] = true
	}
	for _, p := range r.present {
		device := p.place.Device
		if !is[device] && r.followRename(p, was) {
			continue
		}
		if !is[device] && !was[device] {
			r.endSilence(device, r.last.time)
			r.emitPresence(device, "present", "gone", "the device is gone")
		}
		if was[device] = true; !is[device] && p.link.up.Value {
			r.setLink(p, false, r.bounds, "its device is gone")
			p.link.changed.Name = "device"
		}
	}
	r.present = r.present[:0]
	for i := range r.layout.Ports {
		l := &r.layout.Ports[i]
		if !was[l.Device] && !r.bounds.From.IsZero() {
			was[l.Device] = true
			r.emitPresence(l.Device, "gone", "present", "the device appeared")
		}
		p := r.ports[portID{l.Device, l.Port}]
		if p == nil {
			p = &portReader{
				place: node.Event{Device: l.Device, Port: portPointer(l.Port)}, wanted: r.wants(l.Device),
				counters: map[counterName]*counterReader{},
			}
			r.ports[portID{l.Device, l.Port}] = p
		}
		r.followFacts(p, l, i == 0 || r.layout.Ports[i-1].Device != l.Device)
		p.setLayout(l, r.layout.Counters)
		r.present = append(r.present, p)
	}
}

func (r *reader) emitPresence(device, old, current, message string) {
	r.emitChange(node.Event{Device: device, Name: "device", Old: old, New: current, Message: message}, 0)
}

func (p *portReader) setLayout(l *portLayout, names []counterName) {
	p.layout, p.columns, p.countsArrivals = l, p.columns[:0], false
	for _, index := range l.Counters {
		name := names[index]
		p.countsArrivals = p.countsArrivals || name.Class == node.ClassPacketsIn || name.Class == node.ClassBytesIn
		if p.counters[name] == nil {
			p.counters[name] = &counterReader{counterName: name}
		}
		p.columns = append(p.columns, p.counters[name])
	}
	if p.series != nil {
		p.series.stale = true
	}
}

// followFacts tells what has changed. What a process has not read yet stays as the one before knew it.
func (r *reader) followFacts(p *portReader, l *portLayout, firstOfDevice bool) {
	compare := func(e node.Event, old, current string) string {
		if e.Old, e.New = old, current; old != "" && current != "" && old != current {
			r.emitChange(e, r.layout.SlowInterval)
		}
		return cmp.Or(current, old)
	}
	r.followAddress(p, l)
	old, f := p.facts, l.Facts
	f.State, f.Rate, f.Firmware = old.State, old.Rate, cmp.Or(f.Firmware, old.Firmware)
	if firstOfDevice {
		compare(node.Event{Device: l.Device, Name: "firmware"}, old.Firmware, f.Firmware)
	}
	f.Netdev = compare(p.event("", "netdev"), old.Netdev, f.Netdev)
	if len(old.Settings) > 0 {
		f.Settings = maps.Clone(old.Settings)
		for _, key := range slices.Sorted(maps.Keys(l.Settings)) {
			f.Settings[key] = compare(p.event("", key), old.Settings[key], l.Settings[key])
		}
	}
	f.Where = r.followCables(p, old.Where, f.Where)
	p.facts, p.gids = f, r.followList(p.event("", "gids"), p.gids, l.GIDs)
	if p.lid != 0 && l.LID != 0 && p.lid != l.LID {
		e := p.event("", "lid")
		e.Old, e.New = strconv.FormatInt(p.lid, 10), strconv.FormatInt(l.LID, 10)
		r.emitChange(e, 0)
	}
	p.lid = cmp.Or(l.LID, p.lid)
}

// followList tells what has gone as Old, and what has come as New. A nil list is one that was not read.
func (r *reader) followList(e node.Event, old, current []string) []string {
	if current == nil {
		return old
	}
	if old == nil || slices.Equal(old, current) {
		return current
	}
	without := func(all, others []string) string {
		inOthers := func(s string) bool { return slices.Contains(others, s) }
		return strings.Join(slices.DeleteFunc(slices.Clone(all), inOthers), " ")
	}
	e.Old, e.New = without(old, current), without(current, old)
	e.Message = e.Name + " changed:"
	if e.Old != "" {
		e.Message += " lost " + e.Old
	}
	if e.New != "" {
		e.Message += " got " + e.New
	}
	r.emitChange(e, r.layout.SlowInterval)
	return current
}

func (r *reader) followSamples(carriers []node.CarrierChange) {
	for i, p := range r.present {
		if !p.wanted {
			continue
		}
		s := &r.samples[i]
		r.followAnswers(p.place.Device, s.flags&silent != 0)
		r.followLink(p, s, carriers)
		r.followActivity(p, s)
		for _, d := range s.deltas {
			r.followCounter(p, p.columns[d.counter], d)
		}
		if r.inWindow {
			r.addToSeries(p, s)
		}
	}
}

func (r *reader) followAnswers(device string, isSilent bool) {
	if !isSilent && len(r.silentSince) > 0 {
		r.endSilence(device, r.last.time)
	} else if isSilent && r.silentSince[device].IsZero() {
		r.silentSince[device] = cmp.Or(r.bounds.From, r.last.time)
	}
}

func (r *reader) endSilence(device string, to time.Time) {
	if from, ok := r.silentSince[device]; ok {
		delete(r.silentSince, device)
		r.timeline.addGap(node.Event{
			From: from, To: to, Device: device, Name: "silent", Message: "the device did not answer",
		})
	}
}

func (r *reader) followCounter(p *portReader, c *counterReader, d delta) {
	if c.Class != node.ClassLinkDowns && !c.Class.IsError() {
		return
	}
	e := p.event(node.EventErrors, c.Name)
	e.From, e.To, e.Class, e.Count = r.last.time.Add(-d.span), r.bounds.To, c.Class, d.value
	if c.Class == node.ClassLinkDowns {
		r.countDowns(p, e)
		return
	}
	began := e.From.Sub(c.counted).Abs() > max(errorsQuiet, 2*d.span)
	unanswered := c.Class == node.ClassResent && p.activity.quiet
	if began || !unanswered || r.inWindow && c.unanswered != nil && c.unanswered.To.Before(r.Since) {
		c.unanswered = nil
	}
	if e.Message = fmt.Sprintf("%s began to count: %d", c.Name, d.value); !began {
		e.Message = fmt.Sprintf("%s counts on, while next to nothing comes in: %d", c.Name, d.value)
	}
	switch {
	case c.unanswered != nil:
		c.unanswered.Unanswered = sum(c.unanswered.Unanswered, d.value)
	case unanswered:
		e.Unanswered = d.value
		c.unanswered = r.timeline.add(e)
	case began:
		r.timeline.add(e)
	}
	c.counted = r.last.time
}
