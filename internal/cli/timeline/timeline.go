// Package timeline shows a window of a host's history to a person.
package timeline

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

var unseenWords = map[view.Source]string{
	view.KernelLog: "The kernel's log was not seen, for all or part of the time: see \"rdmastat doctor\".",
	view.Owners:    "Not all owners of the devices were seen: see \"rdmastat doctor\".",
	view.Findings:  "Health was not judged, for all or part of the time.",
}

// Print writes the events and then the ports, in the local time. With plain, it draws in ASCII.
func Print(w io.Writer, h *view.History, plain bool) error {
	since, until := h.Since.Local(), h.Until.Local()
	lines := []string{fmt.Sprintf("%s, from %s to %s: %s", h.Host, since.Format(time.DateTime),
		until.Format(time.DateTime+" MST"), text.Plural(h.Polls, "poll")), ""}
	if events := eventLines(h); len(events) > 0 {
		lines = append(append(lines, events...), "")
	}
	if ports := portLines(h, plain); len(ports) > 0 {
		lines = append(append(lines, ports...), "")
	}
	return write(w, append(lines, remarks(h)...))
}

func write(w io.Writer, lines []string) error {
	for i := range lines {
		lines[i] = text.Printable(strings.TrimRight(lines[i], " ")) // root may be reading another user's files
	}
	_, err := io.WriteString(w, strings.TrimRight(strings.Join(lines, "\n"), "\n")+"\n")
	return err
}

type row struct {
	day, when, what string
	places          []string
}

// eventLines tells in one line what happened to several devices at once.
func eventLines(h *view.History) []string {
	var rows []row
	sameTime := 0 // the first row that has the time of the last
	for _, e := range h.Events {
		next := row{e.To.Local().Format(time.DateOnly), when(e), what(e), []string{e.Place()}}
		if len(rows) > 0 && (rows[sameTime].when != next.when || rows[sameTime].day != next.day) {
			sameTime = len(rows)
		}
		i := slices.IndexFunc(rows[sameTime:], func(r row) bool {
			return r.what == next.what && !slices.Contains(r.places, e.Place())
		})
		if i >= 0 {
			rows[sameTime+i].places = append(rows[sameTime+i].places, e.Place())
		} else {
			rows = append(rows, next)
		}
	}
	return rowLines(rows, h.Since)
}

// rowLines names each day but that of since.
func rowLines(rows []row, since time.Time) (lines []string) {
	day, width := since.Local().Format(time.DateOnly), 0
	for _, r := range rows {
		width = max(width, len(r.when))
	}
	for _, r := range rows {
		if r.day != day {
			day, lines = r.day, append(lines, r.day)
		}
		lines = append(lines, fmt.Sprintf("%-*s  %s", width, r.when, text.Join(": ", text.Join(", ", r.places...), r.what)))
	}
	return lines
}

// when gives one time where the kernel told it, and else the two between which it happened.
func when(e node.Event) string {
	from, to := e.From.Local(), e.To.Local()
	switch {
	case e.From.IsZero():
		return "by " + to.Format(time.TimeOnly)
	case e.Kind != node.EventGap && to.Sub(from) <= time.Second:
		return to.Format(time.TimeOnly + ".000")
	case from.YearDay() != to.YearDay() && to.Sub(from) > time.Hour || from.Year() != to.Year():
		return from.Format("01-02 15:04") + "-" + to.Format(time.TimeOnly)
	}
	return from.Format(time.TimeOnly) + "-" + to.Format(time.TimeOnly)
}

func what(e node.Event) string {
	switch e.Kind {
	case node.EventFinding:
		found := fmt.Sprintf("%v %s: %s", e.Status, e.Name, e.Message)
		if ticket := e.Where.Brief(); ticket != "" {
			found += " [" + ticket + "]"
		}
		return text.Join(" -> ", found, e.Action)
	case node.EventGap:
		return fmt.Sprintf("%s (%v)", e.Message, roughly(e.To.Sub(e.From)))
	case node.EventKernel:
		source := "kernel"
		if e.Fatal {
			source = "kernel, fatal"
		}
		if e.Device == "" && e.PCIAddress != "" && !strings.Contains(e.Message, e.PCIAddress) {
			source += ", " + e.PCIAddress
		}
		if e.Count > 1 && e.Name != "overwritten" {
			source += fmt.Sprintf(", last of %d lines", e.Count)
		}
		return source + ": " + e.Message
	}
	return e.Message
}

func roughly(d time.Duration) time.Duration {
	if d < time.Second {
		return d.Round(time.Millisecond)
	}
	return d.Round(time.Second)
}

func isNews(e node.Event) bool {
	return e.Kind != node.EventGap && e.Kind != node.EventOwnerBegan && e.Kind != node.EventOwnerEnded
}

func remarks(h *view.History) (lines []string) {
	if h.Polls == 0 {
		return []string{"No poll is in this window, so it cannot be said that nothing happened."}
	}
	hasErrors := func(p view.Port) bool {
		return slices.ContainsFunc(p.Counters, func(c view.Counter) bool { return c.Class.IsError() })
	}
	if !slices.ContainsFunc(h.Events, isNews) && !slices.ContainsFunc(h.Ports, hasErrors) {
		lines = append(lines,
			"It was quiet while it was watched: no link went down, no error was counted and nothing changed.")
	}
	if h.EventsOmitted > 0 {
		lines = append(lines, fmt.Sprintf("Left out: %s of the most frequent sorts. A shorter window has them.",
			text.Plural(h.EventsOmitted, "event")))
	}
	for _, source := range h.Unseen {
		lines = append(lines, unseenWords[source])
	}
	return lines
}
