package doctor

import (
	"fmt"
	"path"
	"strings"

	"github.com/rdmastat/rdmastat/internal/counters"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// explain turns problems into gaps. The device is nil for those of the host. Files of one directory
// that fail alike make one gap, and so do a port's saturated counters.
func explain(problems []node.Problem, d *node.Device) (gaps []node.Gap) {
	for len(problems) > 0 {
		first, n := problems[0], 1
		for n < len(problems) && alike(first, problems[n]) {
			n++
		}
		group := problems[:n]
		problems = problems[n:]

		gap := first.Gap()
		gap.Quiet = first.Quiet
		switch {
		case first.Code == node.CodeHarmless:
			continue
		case first.Cause == node.Absent && first.Backend != "" && d != nil && !d.Answered:
			continue // the timeout says it
		case first.Code == node.CodeSaturated:
			gap.What = fmt.Sprintf("port %d %s: stuck at the maximum", first.Port, strings.Join(counterNames(group), ", "))
		case first.Cause == node.Unreadable:
			gap.What = text.Join(": ", first.Backend, subjects(group, d), first.Message)
		}
		if d != nil && first.Counter != "" {
			gap.What += consequence(d, first.Set, counterNames(group))
		}
		gaps = append(gaps, gap)
	}
	return gaps
}

func alike(a, b node.Problem) bool {
	switch {
	case a.Code != b.Code || a.Cause != b.Cause || a.Port != b.Port:
		return false
	case a.Code == node.CodeSaturated:
		return true
	}
	sameDirectory := path.IsAbs(a.Subject) && path.Dir(a.Subject) == path.Dir(b.Subject)
	return a.Cause == node.Unreadable && sameDirectory && a.Message == b.Message
}

func counterNames(group []node.Problem) (names []string) {
	for _, p := range group {
		names = append(names, p.Counter)
	}
	return names
}

// subjects writes the files of one directory as a shell would, from the device's own directory.
func subjects(group []node.Problem, d *node.Device) string {
	subject := group[0].Subject
	if len(group) > 1 {
		var names []string
		for _, p := range group {
			names = append(names, path.Base(p.Subject))
		}
		subject = path.Dir(subject) + "/{" + strings.Join(names, ", ") + "}"
	}
	if d != nil {
		subject = strings.TrimPrefix(subject, d.Path+"/")
	}
	return subject
}

func consequence(d *node.Device, set node.CounterSet, names []string) string {
	lost := counters.Feeds(d.Identity, set, names)
	if len(lost) == 0 {
		return ""
	}
	return ", so rdma_traffic lacks " + strings.Join(lost, ", ")
}
