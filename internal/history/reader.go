package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

const (
	// clockTolerance is how far the wall clock may move against the uptime between two polls.
	clockTolerance = time.Second
	// usualInterval stands in for the time between polls until that is known.
	usualInterval = 10 * time.Second
)

// reader replays records, and makes a window of them.
type reader struct {
	Query
	steps    steps
	timeline timeline

	// layout is nil until a poll could be read. last is the latest such poll, and previous the one before.
	layout         *layout
	last, previous record
	// damaged says that records have been lost since the last.
	damaged bool
	// intervals are the latest times between polls.
	intervals [2]time.Duration
	// bounds encloses the time since the previous poll. It has no From in the first.
	bounds node.Event
	// inWindow says that the last poll is, and began that any was or came after it.
	inWindow, began bool

	bootID     string
	kernelNext uint64
	addresses  []string
	ongoing    ongoingReader
	ports      map[portID]*portReader
	// present are those of the layout, in its order, with their samples.
	present []*portReader
	samples []sample
	// silentSince has the last answer of each device that does not answer.
	silentSince map[string]time.Time

	result view.History
	unseen map[view.Source]bool
}

type portID struct {
	device string
	port   int
}

func newReader(q Query) *reader {
	r := &reader{
		Query: q, steps: newSteps(q.Since, q.Until),
		ports: map[portID]*portReader{}, silentSince: map[string]time.Time{}, unseen: map[view.Source]bool{},
	}
	r.timeline.Query = &r.Query
	return r
}

func (q *Query) wants(device string) bool { return q.Wants == nil || device == "" || q.Wants(device) }

// next takes a record's data, and reports whether a later one can matter.
func (r *reader) next(data []byte) bool {
	rec, ok := parseRecord(data)
	if ok && r.layout != nil && r.last.time.After(r.Until) && rec.time.After(r.Until) {
		// A poll from the future is one of a clock that was ahead.
		return rec.time.Before(r.Until.Add(maxStepBack)) || rec.time.After(r.Now)
	}
	var l *layout
	if ok {
		l = r.decode(&rec)
	}
	if l == nil {
		r.damaged = true
		return true
	}
	first, relaid := r.layout == nil, l != r.layout
	r.previous, r.last, r.layout = r.last, rec, l
	r.inWindow = !rec.time.Before(r.Since) && !rec.time.After(r.Until)
	if !rec.time.Before(r.Since) {
		r.begin()
	}
	r.bounds = node.Event{To: rec.end()}
	if first {
		r.addGap("no_history", "the history does not go back further", r.Since, rec.time)
	} else {
		r.followClock()
	}
	r.damaged = false
	var n news
	if len(rec.news) > 0 {
		_ = json.Unmarshal(rec.news, &n) // the rest of the poll is still good
	}
	if relaid {
		r.followBoot()
		r.followAddresses()
		r.followPorts()
	}
	r.followKernel(&n)
	r.followSamples(n.Carriers)
	for _, e := range n.Left {
		e.Kind, e.Name = node.EventOwnerEnded, node.SomeProcesses
		e.Message = fmt.Sprintf("%s lost %d of its processes on the device", describeHolder(e.Holder), e.Count)
		r.emit(e)
	}
	r.followOngoing()
	if r.inWindow {
		r.result.Polls++
		r.result.Addresses = hold(r.result.Addresses, r.addresses, &r.previous, &r.last)
	}
	return true
}

// decode fills r.samples, and returns the record's layout, or nil if either cannot be had.
func (r *reader) decode(rec *record) *layout {
	l := r.layout
	if l == nil || rec.layoutSum != r.last.layoutSum {
		l = new(layout)
		if json.Unmarshal(rec.layout, l) != nil || !l.valid() {
			return nil
		}
	}
	// After a loss, the poll before is taken to be an even share of the time back.
	var elapsed time.Duration
	if r.layout != nil && r.continues(rec) {
		elapsed = (rec.uptime - r.last.uptime) / time.Duration(min(rec.number-r.last.number, 1<<32))
	}
	r.samples = slices.Grow(r.samples[:0], len(l.Ports))[:len(l.Ports)]
	c := cursor{data: rec.samples}
	for i := range l.Ports {
		r.samples[i].read(&c, &l.Ports[i], cmp.Or(elapsed, r.intervals[0], usualInterval))
	}
	if c.failed {
		return nil
	}
	return l
}

// continues reports whether a record seems to be of the same process as the last.
func (r *reader) continues(rec *record) bool {
	return rec.number > r.last.number && rec.uptime >= r.last.uptime
}

func (l *layout) valid() bool {
	seen := map[portID]bool{}
	for _, p := range l.Ports {
		outside := func(limit int) func(int) bool { return func(i int) bool { return i < 0 || i >= limit } }
		if seen[portID{p.Device, p.Port}] || slices.ContainsFunc(p.Counters, outside(len(l.Counters))) ||
			slices.ContainsFunc(p.Saturated, outside(len(p.Counters))) {
			return false
		}
		seen[portID{p.Device, p.Port}] = true
	}
	return true
}

// begin tells what was ongoing when the window began.
func (r *reader) begin() {
	if !r.began {
		r.began = true
		for _, e := range r.ongoing.events {
			r.timeline.addOngoing(e)
		}
	}
}

// followClock sets the bounds, and tells of any gap before the poll.
func (r *reader) followClock() {
	before, now := &r.previous, &r.last
	r.bounds.From = earliest(before.time, now.time)
	byClock, elapsed := now.time.Sub(before.time), now.uptime-before.uptime
	follows := now.number == before.number+1 && elapsed >= 0 && !r.damaged
	step, by := min(byClock, 0), "by at least "
	if follows {
		step, by = byClock-elapsed, "by "
	}
	if step < -clockTolerance {
		r.timeline.stepBack(now.time)
		r.bounds.From = now.time.Add(-max(elapsed, 0))
		r.emit(node.Event{
			Kind: node.EventChanged, Name: "clock", Message: fmt.Sprint("the clock was set back ", by, -step.Round(time.Second)),
		})
	}
	switch from := before.end(); {
	case r.damaged:
		r.addGap("damaged", "the history is damaged", from, now.time)
	case now.number == 0 && r.layout.BootID != r.bootID:
		r.addGap("down", "the host was down, or rdmastat was not running", from, now.time)
	case now.number == 0:
		r.addGap("stopped", "rdmastat was not running", from, now.time)
	case !follows:
		r.addGap("unwritten", "the polls could not be written", from, now.time)
	case step > clockTolerance:
		r.addGap("clock", "the clock was set forward, or the host was suspended", from, now.time)
	case r.intervals[1] > 0 && elapsed > r.patience():
		r.addGap("late", "rdmastat did not poll", from, now.time)
	}
	if follows {
		r.intervals = [2]time.Duration{elapsed, r.intervals[0]}
	} else if now.number == 0 {
		r.intervals = [2]time.Duration{}
	}
}

// patience is how long a poll may be awaited before there is a gap. It allows for one that waits for a hung device.
func (r *reader) patience() time.Duration {
	interval := max(r.intervals[0], r.intervals[1])
	if r.intervals[1] == 0 { // a first poll is off the beat
		interval = max(interval, usualInterval)
	}
	return 2*interval + 5*time.Second
}

func (r *reader) addGap(name, why string, from, to time.Time) {
	r.timeline.addGap(node.Event{From: from, To: to, Name: name, Message: "nothing was watched: " + why})
}

// emit adds an event that happened since the previous poll.
func (r *reader) emit(e node.Event) {
	e.From, e.To = r.bounds.From, r.bounds.To
	r.timeline.add(e)
}

// emitChange takes the time that the change may have gone unseen before the previous poll.
func (r *reader) emitChange(e node.Event, unseenFor time.Duration) {
	e.Kind, e.To = node.EventChanged, r.bounds.To
	if !r.bounds.From.IsZero() {
		e.From = r.bounds.From.Add(-max(unseenFor, 0))
	}
	if e.Message == "" {
		e.Message = fmt.Sprintf("%s changed from %s to %s", e.Name, cmp.Or(e.Old, "none"), cmp.Or(e.New, "none"))
	}
	r.timeline.add(e)
}

func (r *reader) followBoot() {
	if id := r.layout.BootID; id != "" && id != r.bootID {
		r.bootID, r.kernelNext = id, 0
		// The kernel's own clock starts a little after the host does.
		at := justAfter(r.last.time.Add(min(r.layout.BootedAt-r.last.uptime, 0)))
		r.timeline.add(node.Event{Kind: node.EventBoot, From: at.Add(-time.Second), To: at, Message: "the host booted"})
	}
}

func (r *reader) followAddresses() {
	r.addresses = r.followList(node.Event{Name: "addresses"}, r.addresses, r.layout.Addresses)
}

// followKernel drops the lines that an earlier process has written, since each is given the whole boot.
func (r *reader) followKernel(n *news) {
	known, next := r.kernelNext, r.last.kernelNext
	if r.layout.BootID == "" && r.last.number == 0 && next.Known && next.Value < known { // then this tells of a boot
		known = 0
	}
	// Those that were lost are the earliest.
	if lost := n.LinesLost - int64(known-min(known, n.LinesFrom)); lost > 0 && !r.bounds.From.IsZero() {
		r.emit(node.Event{
			Kind: node.EventKernel, Name: "overwritten", Count: lost,
			Message: text.Plural(lost, "line") + " of its log, on any subject, were overwritten unread",
		})
	}
	for _, line := range n.Lines {
		if line.Sequence >= known {
			line.Kind = node.EventKernel
			r.timeline.add(line.Event)
		}
	}
	if next.Known {
		r.kernelNext = max(known, next.Value)
	} else if r.inWindow {
		r.unseen[view.KernelLog] = true
	}
}

func (r *reader) finish() *view.History {
	r.begin()
	switch {
	case r.layout == nil && r.damaged:
		r.addGap("damaged", "the history is damaged", r.Since, r.Until)
	case r.layout == nil:
		r.addGap("no_history", "there is no history", r.Since, r.Until)
	case r.last.time.After(r.Until):
	case r.damaged:
		r.addGap("damaged", "the history is damaged", r.last.end(), r.Until)
	case r.Until.Sub(r.last.end()) > r.patience():
		r.addGap("stopped", "rdmastat has written no poll since", r.last.end(), r.Until)
	}
	for _, device := range slices.Sorted(maps.Keys(r.silentSince)) {
		r.endSilence(device, r.Until)
	}

	h := &r.result
	h.Format, h.Version, h.Now, h.Since, h.Until = view.Format, view.Version, r.Now, r.Since, r.Until
	h.StepSeconds, h.Unseen = r.steps.length.Seconds(), slices.Sorted(maps.Keys(r.unseen))
	if r.layout != nil {
		h.Host = r.layout.Host
	}
	h.Events, h.EventsOmitted = r.timeline.finish()
	h.Ports = []view.Port{}
	for _, p := range r.ports {
		if p.series != nil {
			p.series.Busy = p.activity.finish()
			h.Ports = append(h.Ports, p.series.finish())
		}
	}
	slices.SortFunc(h.Ports, func(a, b view.Port) int { return text.CompareNames(a.Name(), b.Name()) })
	return h
}
