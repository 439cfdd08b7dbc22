package timeline

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/hostlist"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/incident"
	"github.com/rdmastat/rdmastat/internal/node"
)

// A person is shown so many of each, and -json has the rest.
const (
	shownInFull = 3
	shownInLine = 5
	shownUnseen = 20
	// listWidth is that of a list of hosts beside other text.
	listWidth = 40
)

// PrintIncident writes the answer first, and then what it rests on.
func PrintIncident(w io.Writer, r *incident.Report) error {
	lines := []string{r.Summary}
	section := func(title string, body []string) {
		if len(body) > 0 {
			lines = append(lines, "", title)
		}
		for _, line := range body {
			lines = append(lines, "  "+line)
		}
	}
	section("Suspects", suspectLines(r.Suspects))
	section("Victims", partyLines(r.Victims))
	section("Other faults, which do not explain it", partyLines(r.Others))
	title := "Timeline of " + text.Plural(r.Nodes, "node")
	if r.Job != "" {
		title += " of job " + r.Job
	}
	section(fmt.Sprintf("%s, from %s to %s", title, r.Since.Round(time.Second).Local().Format(time.DateTime),
		r.Until.Round(time.Second).Local().Format(time.DateTime+" MST")), momentLines(r))
	unseen := r.Unseen
	if len(unseen) > shownUnseen {
		more := fmt.Sprintf("and %d more, which -json has", len(unseen)-shownUnseen)
		unseen = append(unseen[:shownUnseen:shownUnseen], more)
	}
	section("Not seen", unseen)
	return write(w, lines)
}

func suspectLines(suspects []incident.Party) (lines []string) {
	for _, s := range suspects[:min(len(suspects), shownInFull)] {
		lines = append(lines, text.Join(": ", s.Name(), s.Where.Brief()))
		for _, evidence := range s.Evidence {
			lines = append(lines, "    "+evidence)
		}
		if s.Action != "" {
			lines = append(lines, "    -> "+s.Action)
		}
	}
	return append(lines, rest(suspects, shownInFull)...)
}

func partyLines(parties []incident.Party) (lines []string) {
	for _, p := range parties[:min(len(parties), shownInLine)] {
		lines = append(lines, p.Name()+": "+p.Evidence[0])
	}
	return append(lines, rest(parties, shownInLine)...)
}

// rest names the hosts of the parties that are not shown.
func rest(parties []incident.Party, shown int) []string {
	if len(parties) <= shown {
		return nil
	}
	var hosts []string
	for _, p := range parties[shown:] {
		hosts = append(hosts, p.Host)
	}
	return []string{fmt.Sprintf("and %d more, on %s", len(hosts), shorten(hostlist.Fold(hosts), 2*listWidth))}
}

// shorten counts the hosts of a list that is too long.
func shorten(list string, width int) string {
	if hosts, err := hostlist.Expand(list); err == nil && len(list) > width && len(hosts) > 1 {
		return text.Plural(len(hosts), "node")
	}
	return list
}

func momentLines(r *incident.Report) (lines []string) {
	var rows []row
	for _, m := range r.Timeline {
		at, place := when(m.Event), text.Join(" ", shorten(m.Host, listWidth), m.Place())
		if m.Kind == incident.TrafficStopped || m.Kind == incident.LogLine { // their times are not that exact
			at = strings.TrimSuffix(at, m.To.Local().Format(".000"))
		}
		if m.Events > 1 && m.Kind == node.EventErrors {
			m.Message = m.Name + " began to count"
		}
		rows = append(rows, row{cmp.Or(m.From, m.To).Local().Format(time.DateOnly), at, what(m.Event), []string{place}})
	}
	lines = rowLines(rows, r.Since)
	if r.TimelineOmitted > 0 {
		lines = append(lines, fmt.Sprintf("and %d more, farther from the incident", r.TimelineOmitted))
	}
	return lines
}
