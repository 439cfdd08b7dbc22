package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// maxHolders bounds those of a device.
const maxHolders = 256

// subject tells one ongoing thing from the others, also across a restart.
type subject struct {
	kind   node.EventKind
	device string
	port   int
	check  string
	blame  node.Blame
	holder node.Holder
}

func subjectOf(e *node.Event) subject {
	s := subject{
		kind: e.Kind, device: e.Device, port: node.NoPort, check: e.Name, blame: e.Blame, holder: partyOf(e.Holder),
	}
	if e.Port != nil {
		s.port = *e.Port
	}
	return s
}

// partyOf leaves out what differs between the processes of one holder.
func partyOf(h node.Holder) node.Holder {
	h.PID = 0
	if h.Job != "" || h.Pod != "" {
		h.Command, h.User = "", ""
	}
	return h
}

// ongoingEncoder keeps each finding and holder as it was first seen, so that a steady poll has nothing to write.
type ongoingEncoder struct {
	ongoing
	// seen and seeing list what the last poll and this one had, to tell cheaply that nothing has changed.
	seen, seeing []sighting
	// processes counts those of each holder, and left has the ones that lost some in this poll.
	processes map[subject]int64
	left      []node.Event
}

type sighting struct {
	subject
	status node.Status
	known  bool
}

// update reports whether anything has changed. What is new began between two times.
func (e *ongoingEncoder) update(f *node.Frame, from, to time.Time) bool {
	e.seen, e.seeing, e.left = e.seeing, appendSightings(e.seen[:0], f), nil
	if slices.Equal(e.seen, e.seeing) {
		return false
	}
	e.countProcesses(f)
	earlier := make(map[subject]node.Event, len(e.Events))
	for _, event := range e.Events {
		earlier[subjectOf(&event)] = event
	}
	next, added := ongoing{Unjudged: f.Verdict == nil}, map[subject]bool{}
	kept := 0
	add := func(event node.Event) {
		s := subjectOf(&event)
		if added[s] {
			return
		}
		if old, ok := earlier[s]; ok && old.Status == event.Status {
			event = old
			kept++
		}
		added[s], next.Events = true, append(next.Events, event)
	}
	for _, d := range f.Devices {
		device := text.Printable(d.Name)
		if !d.Management && !isListed(d.Users) {
			next.Unlisted = append(next.Unlisted, device)
		}
		for _, event := range e.Events {
			if !d.Users.Known && event.Kind == node.EventOwnerBegan && event.Device == device {
				add(event)
			}
		}
		limit, began := len(next.Events)+maxHolders, from
		if slices.Contains(e.Unlisted, device) {
			began = time.Time{}
		}
		for _, u := range d.Users.All {
			if u.Owner.Kind == node.ProcessOwner && len(next.Events) < limit {
				add(node.Event{Kind: node.EventOwnerBegan, From: began, To: to, Device: device, Holder: u.Holder.Printable()})
			}
		}
	}
	if f.Verdict != nil {
		for _, c := range f.Verdict.Conditions {
			add(findingEvent(c, to))
		}
	}
	same := kept == len(e.Events) && kept == len(next.Events) &&
		next.Unjudged == e.Unjudged && slices.Equal(next.Unlisted, e.Unlisted)
	if !same {
		e.ongoing = next
	}
	return !same
}

// countProcesses finds a rank that has died while the others of its job on this host wait for it.
func (e *ongoingEncoder) countProcesses(f *node.Frame) {
	before := e.processes
	e.processes = map[subject]int64{}
	for _, d := range f.Devices {
		device, listed := text.Printable(d.Name), isListed(d.Users)
		for _, u := range d.Users.All {
			if listed && u.Owner.Kind == node.ProcessOwner {
				e.processes[subjectOf(&node.Event{Kind: node.EventOwnerBegan, Device: device, Holder: u.Holder.Printable()})]++
			}
		}
	}
	for _, event := range e.Events {
		if s := subjectOf(&event); e.processes[s] > 0 && e.processes[s] < before[s] {
			event.Holder.PID = 0 // it may be that of one which stays
			e.left = append(e.left, node.Event{Device: event.Device, Holder: event.Holder, Count: before[s] - e.processes[s]})
		}
	}
}

func appendSightings(all []sighting, f *node.Frame) []sighting {
	for _, d := range f.Devices {
		all = append(all, sighting{subject: subject{device: d.Name}, known: d.Users.Known})
		for i := range d.Users.All {
			all = append(all, sighting{subject: subject{holder: d.Users.All[i].Holder}})
		}
	}
	if f.Verdict == nil {
		return append(all, sighting{})
	}
	for _, c := range f.Verdict.Conditions {
		about := subject{device: c.Device, port: c.Port, check: string(c.Check), blame: c.Blame}
		all = append(all, sighting{subject: about, status: c.Status})
	}
	return all
}

// isListed reports whether all of a device's users are known by name.
func isListed(users node.UserList) bool {
	isUnknown := func(u node.User) bool { return u.Owner.Kind == node.UnknownOwner }
	return users.Known && !slices.ContainsFunc(users.All, isUnknown)
}

// findingEvent ends at the poll that found it, so that it follows the events that it was found from.
func findingEvent(c node.Condition, found time.Time) node.Event {
	e := node.Event{
		Kind: node.EventFinding, To: found, Device: text.Printable(c.Device), Port: portPointer(c.Port),
		Message: c.Message, Name: string(c.Check), Status: c.Status, Blame: c.Blame, Action: c.Action,
		Where: timeless(c.Where),
	}
	if !c.From.IsZero() {
		e.From = earliest(justBefore(c.From), found)
	}
	return e
}

func portPointer(number int) *int {
	if number == node.NoPort {
		return nil
	}
	return &number
}

// describeHolder gives "job 8812 of user alice (python3)".
func describeHolder(h node.Holder) string {
	process := cmp.Or(h.Command, "a process")
	user := ""
	if h.User != "" {
		user = "of user " + h.User
	}
	if workload := (node.Owner{Job: h.Job, Pod: h.Pod, PodNamespace: h.PodNamespace}).Workload(); workload != "" {
		return text.Join(" ", workload, user, "("+process+")")
	}
	return text.Join(" ", process, user)
}
