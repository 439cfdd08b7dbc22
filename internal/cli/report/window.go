package report

import (
	"maps"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
)

// Window gathers what happened over successive samples. Its memory does not grow with their number.
type Window struct {
	// Command and Job are the subject. Either or both can be empty.
	Command []string
	Job     string
	// PeakPeriod is the time that a peak is the mean of. Without one there are no peaks.
	PeakPeriod time.Duration

	first, last Sample
	polls       int
	// historyPolls are those of the daemon that have told of the users.
	historyPolls int
	devices      map[string]*deviceTally
}

// deviceTally is what has happened under one name.
type deviceTally struct {
	seen         span
	registration uint64
	// renewed says that the name has passed to another registration.
	renewed bool
	// It was silent in some poll, and answered in some.
	silent, answered bool
	users            sightings
	ports            map[int]*portTally
}

// span is the first and the last poll in which something was there, counted from 1.
type span struct{ first, last int }

func (s *span) extend(poll int) {
	if s.first == 0 {
		s.first = poll
	}
	s.last = poll
}

func (s span) covers(polls int) bool { return s == span{1, polls} }

// step is the way from one sample to the next.
type step struct {
	poll int
	// elapsed is the time since the last poll, and peakPeriod that of the window.
	elapsed, peakPeriod time.Duration
	// renewed says that the counters are not those of the last poll.
	renewed bool
}

// Add takes the next sample.
func (w *Window) Add(s Sample) {
	if w.polls == 0 {
		w.first, w.last, w.devices = s, s, map[string]*deviceTally{}
	}
	w.polls++
	for _, d := range s.Devices {
		t := w.devices[d.Name]
		if t == nil {
			t = &deviceTally{registration: d.Registration, ports: map[int]*portTally{}}
			w.devices[d.Name] = t
		}
		t.users.add(d, w.Job, t.seen.first == 0)
		t.add(d, step{
			poll: w.polls, elapsed: s.Uptime - w.last.Uptime, peakPeriod: w.PeakPeriod,
			renewed: s.Boot != w.last.Boot || d.Registration != t.registration,
		})
	}
	w.last = s
}

func (t *deviceTally) add(d deviceSample, at step) {
	t.seen.extend(at.poll)
	t.registration, t.renewed = d.Registration, t.renewed || at.renewed
	t.silent, t.answered = t.silent || !d.Answered, t.answered || d.Answered
	if at.renewed {
		for _, p := range t.ports {
			p.forgetValues()
		}
	}
	for _, p := range d.Ports {
		if t.ports[p.Number] == nil {
			t.ports[p.Number] = newPortTally()
		}
		t.ports[p.Number].add(p, at)
	}
}

// Report tells of the samples so far, of which there must be one at least.
func (w *Window) Report() Report {
	r := Report{
		Host: w.last.Host, Command: w.Command, Job: w.Job,
		Start: w.first.Time, End: w.last.Time, Polls: w.polls, HistoryPolls: w.historyPolls, Devices: []Device{},
	}
	rebooted, elapsed := w.first.Boot != w.last.Boot, w.last.Uptime-w.first.Uptime
	switch {
	case rebooted:
		r.Notes = append(r.Notes, "the host was rebooted meanwhile, so what its ports did is unknown")
	case elapsed >= 0:
		r.Seconds = new(elapsed.Seconds())
	}
	for _, name := range slices.SortedFunc(maps.Keys(w.devices), text.CompareNames) {
		d := w.devices[name].report(name, w.polls, r.Seconds)
		if rebooted {
			d.Notes = nil
		}
		if !r.hasSubject() || d.Use == NotSeen && r.jobUnwatched() {
			d.Use = Unknown
		}
		r.Devices = append(r.Devices, d)
	}
	markLowRails(r.Devices)
	if len(r.Devices) == 0 {
		r.Notes = append(r.Notes, `there is no RDMA device to report on; "rdmastat doctor" says why`)
	}
	return r
}

func (t *deviceTally) report(name string, polls int, seconds *float64) Device {
	d := Device{
		Name: name, Use: t.users.use(), Others: append([]User{}, t.users.others...), MoreOthers: t.users.more,
		Ports: []Port{},
	}
	note := func(applies bool, words string) {
		if applies {
			d.Notes = append(d.Notes, words)
		}
	}
	note(t.seen.first > 1, "appeared meanwhile, or got this name")
	note(t.seen.last < polls, "went meanwhile, or got another name")
	note(t.renewed, "was registered anew, which resets its counters")
	note(t.silent, "did not answer every poll")
	explained := !t.seen.covers(polls) || t.renewed
	for _, number := range slices.Sorted(maps.Keys(t.ports)) {
		p := t.ports[number].report(number, polls, seconds)
		if explained {
			p.Notes = nil
		}
		if !t.answered {
			p.allowForUnseenCounters()
		}
		d.Ports = append(d.Ports, p)
	}
	return d
}
