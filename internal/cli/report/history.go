package report

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/history"
	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// History reads a window of the daemon's history.
type History func(history.Query) (*view.History, error)

// clockTolerance is how far the wall clock may move against the uptime, before it finds the wrong polls.
const clockTolerance = 2 * time.Second

// recall adds the users that the daemon saw between the two samples of a prolog and an epilog. The
// figures still come from those two, which are exact and need no daemon.
func (w *Window) recall(past History) {
	since, until := w.first.Time, w.last.Time
	stepped := (until.Sub(since) - (w.last.Uptime - w.first.Uptime)).Abs() > clockTolerance
	if past == nil || w.first.Boot != w.last.Boot || stepped {
		return
	}
	q := history.Query{Now: until, Since: since, Until: until}
	whole, err := past(q)
	if err != nil || whole.Polls == 0 {
		return
	}
	w.historyPolls = whole.Polls
	for name, t := range w.devices {
		h, device := whole, text.Printable(name)
		// What one device has kept out of sight says nothing of the others.
		if lacksOwners(whole) && len(w.devices) > 1 {
			q.Wants = func(other string) bool { return other == device }
			if own, err := past(q); err == nil {
				h = own
			}
		}
		t.users.recall(h, device, w.services(name), w.Job)
	}
}

func lacksOwners(h *view.History) bool {
	return h.EventsOmitted > 0 || slices.Contains(h.Unseen, view.Owners)
}

// services names those that held a device at either end, since the history does not say who is one.
func (w *Window) services(device string) (commands []string) {
	for _, d := range slices.Concat(w.first.Devices, w.last.Devices) {
		for _, u := range d.Users {
			if d.Name == device && u.Service {
				commands = append(commands, u.Command)
			}
		}
	}
	return commands
}

func (s *sightings) recall(h *view.History, device string, services []string, job string) {
	watched := slices.ContainsFunc(h.Ports, func(p view.Port) bool { return p.Device == device })
	s.doubt = s.doubt || !watched || lacksOwners(h)
	s.system = s.system || len(services) > 0
	for _, e := range h.Events {
		switch {
		case e.Kind == node.EventGap && (e.Device == "" || e.Device == device):
			s.doubt = true
		// Of those that came earlier the prolog's sample knows better: the job before may have left since.
		case e.Kind == node.EventOwnerBegan && e.Device == device && e.To.After(h.Since) && !e.To.After(h.Until):
			u := User{
				Command: e.Holder.Command, User: e.Holder.User,
				Job: e.Holder.Job, Pod: e.Holder.Pod, PodNamespace: e.Holder.PodNamespace,
			}
			u.Service = u.Job == "" && u.Pod == "" && slices.Contains(services, u.Command)
			s.see(u, job)
		}
	}
}
