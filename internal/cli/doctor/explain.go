package doctor

import (
	"fmt"
	"path"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// explain turns problems into gaps. The device is nil for those of the host. Files of one folder
// that fail alike make one gap, and so do a port's saturated counters.
func explain(problems []collector.Problem, d *collector.DeviceStatus) (gaps []collector.Gap) {
	for len(problems) > 0 {
		first, n := problems[0], 1
		for n < len(problems) && alike(first, problems[n]) {
			n++
		}
		group := problems[:n]
		problems = problems[n:]

		gap := first.Gap()
		switch {
		case first.Code == collector.CodeHarmless:
			continue
		case first.Cause == collector.Absent && first.Backend != "" && d != nil && !d.Answered:
			continue // the timeout says it
		case first.Code == collector.CodeSaturated:
			gap.What = fmt.Sprintf("port %d %s: stuck at the maximum", first.Port, strings.Join(counters(group), ", "))
		case first.Cause == collector.Unreadable:
			gap.What = text.Join(": ", first.Backend, subjects(group, d), first.Err.Error())
		}
		if d != nil && first.Counter != "" {
			gap.What += consequence(d, group)
		}
		gaps = append(gaps, gap)
	}
	return gaps
}

func alike(a, b collector.Problem) bool {
	switch {
	case a.Code != b.Code || a.Cause != b.Cause || a.Port != b.Port:
		return false
	case a.Code == collector.CodeSaturated:
		return true
	}
	sameFolder := path.IsAbs(a.Subject) && path.Dir(a.Subject) == path.Dir(b.Subject)
	return a.Cause == collector.Unreadable && sameFolder && a.Err.Error() == b.Err.Error()
}

func counters(group []collector.Problem) (names []string) {
	for _, p := range group {
		names = append(names, p.Counter)
	}
	return names
}

// subjects writes the files of one folder as a shell would, from the device's own folder.
func subjects(group []collector.Problem, d *collector.DeviceStatus) string {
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

func consequence(d *collector.DeviceStatus, group []collector.Problem) string {
	lost := d.Feeds(group[0].Set, counters(group))
	if len(lost) == 0 {
		return ""
	}
	return ", so rdma_traffic lacks " + strings.Join(lost, ", ")
}
