package incident

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/joblog"
)

// line is an entry of the log, with the places that it names. Those are empty where they are not known.
type line struct {
	joblog.Entry
	own, peer place
	// at is zero if the line has no time that fits the window.
	at time.Time
}

// directory finds places by what a log calls them.
type directory struct {
	names     map[string]place
	addresses map[netip.Addr][]tenure
	gids      map[netip.Addr][]tenure
	lids      map[int64][]tenure
}

// tenure is a time in which a place had an address.
type tenure struct {
	place
	view.Span
}

func (q *inquiry) newDirectory() *directory {
	d := &directory{map[string]place{}, map[netip.Addr][]tenure{}, map[netip.Addr][]tenure{}, map[int64][]tenure{}}
	name := func(name string, p place) {
		if other, taken := d.names[name]; taken && other != p {
			p = place{}
		}
		d.names[name] = p
	}
	note := func(index map[netip.Addr][]tenure, all []view.Held[string], p place) {
		for _, held := range all {
			if a, err := netip.ParseAddr(held.Value); err == nil {
				a = a.WithZone("").Unmap()
				index[a] = append(index[a], tenure{p, view.Span{From: held.From, To: held.To}})
			}
		}
	}
	for _, m := range q.Missing {
		name(m.Host, place{host: m.Host})
		name(ShortName(m.Host), place{host: m.Host})
	}
	for _, n := range q.Nodes {
		for _, known := range []string{n.Name, n.Host, ShortName(n.Name), ShortName(n.Host)} {
			name(known, n.place())
		}
		for _, e := range n.events {
			name(e.Holder.Pod, n.place()) // a pod's host name is mostly its own
		}
		note(d.addresses, n.addresses, n.place())
		for _, p := range n.ports {
			note(d.gids, p.GIDs, p.place())
			for _, held := range p.LIDs {
				d.lids[held.Value] = append(d.lids[held.Value], tenure{p.place(), view.Span{From: held.From, To: held.To}})
			}
		}
	}
	delete(d.names, "")
	return d
}

// maxTenures is more than move in a window. An address with more is one that every node has, such as Docker's.
const maxTenures = 64

// holder returns who had an address at a time, or last before it. It is empty if several did at once.
func holder(all []tenure, at time.Time) place {
	if len(all) == 0 || len(all) > maxTenures {
		return place{}
	}
	distance := func(t tenure) time.Duration {
		if t.From.After(at) {
			return t.From.Sub(at) + giveUp // a line comes later than its cause
		}
		return max(at.Sub(t.To), 0)
	}
	best := slices.MinFunc(all, func(a, b tenure) int { return cmp.Compare(distance(a), distance(b)) })
	for _, other := range all {
		switch {
		case other.place == best.place || distance(other) > distance(best):
		case other.node == best.node:
			best.port = nil
		default:
			return place{}
		}
	}
	return best.place
}

func (q *inquiry) readLog() {
	if len(q.Log) == 0 {
		return
	}
	d, window := q.newDirectory(), q.window
	for _, e := range q.Log {
		l := line{Entry: e, at: q.timeOf(e, window)}
		at := cmp.Or(l.at, q.lastStop(), window.To)
		l.own = cmp.Or(holder(d.gids[e.LocalGID], at), d.names[e.Host], d.names[ShortName(e.Host)],
			d.names[strings.TrimLeft(ShortName(e.Host), "0123456789")]) // it may follow the end of another rank's line
		if n := l.own.node; n != nil && l.own.port == nil {
			l.own.port = n.portOf(e.Device, &e.Port)
		}
		// Each rail may be a subnet of its own, with the same LIDs as the others.
		lids := d.lids[e.LID]
		if l.own.port != nil && holder(lids, at).port == nil {
			lids = slices.DeleteFunc(slices.Clone(lids), func(t tenure) bool { return t.port.rail != l.own.port.rail })
		}
		l.peer = cmp.Or(holder(d.gids[e.GID], at), holder(lids, at), holder(d.addresses[e.Address], at))
		q.lines = append(q.lines, l)
		if e.Kind == joblog.Unanswered || e.Kind == joblog.Refused || e.Kind == joblog.Watchdog {
			q.logged = true
		}
	}
}

// timeOf tries our own zone and then UTC, which containers mostly have.
func (q *inquiry) timeOf(e joblog.Entry, window view.Span) time.Time {
	_, offset := e.Time.In(q.Zone).Zone()
	for _, t := range []time.Time{e.Time.Add(-time.Duration(offset) * time.Second), e.Time} {
		if (!e.Zoned || t.Equal(e.Time)) && t.After(window.From) && t.Before(window.To.Add(maxLag)) {
			return t
		}
	}
	return time.Time{}
}

// logFaults takes the log's word where no history has the time of a fault.
func (q *inquiry) logFaults() {
	for _, l := range q.lines {
		s := sign{place: l.own, answer: Link, text: "its log says: " + l.Text}
		switch {
		case l.Kind == joblog.DeviceFailed:
			s.answer, s.rank, s.action = Host, inferred, "read dmesg, and reset the card or reboot"
		case l.Kind != joblog.PortDown:
			continue
		case l.own.node == nil:
			s.rank, s.action = inferred, "reseat or replace the cable, and read the switch port's log"
			s.text = "its log says of " + l.Device + ": " + l.Text
			if !q.logged {
				s.rank = survived
			}
		}
		if s.host = cmp.Or(s.host, l.Host); s.host != "" {
			q.add(s)
		}
	}
}
