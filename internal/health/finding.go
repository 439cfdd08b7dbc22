package health

import (
	"fmt"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// finding is a [Finding] while the rules are at work.
type finding struct {
	Finding
	rule  *rule
	place place
	// last is set for one that an earlier poll has found, and is when its evidence was last there.
	last time.Time
	// logged says that the collector has said as much.
	logged bool
}

// found adds a finding of the running rule. Only a check gets the notes.
func (j *judge) found(status Status, at place, format string, args ...any) *finding {
	if status == OK && !j.opts.Check {
		return nil
	}
	f := &finding{rule: j.rule, place: at, Finding: Finding{
		Status: status, Check: j.rule.name, Device: text.Printable(at.Device), Where: at.where,
		Message: text.Printable(fmt.Sprintf(format, args...)), Blame: j.rule.blame,
	}}
	if status != OK {
		f.Action = j.rule.action
	}
	if at.Port != node.NoPort {
		f.Port = new(at.Port)
	}
	j.findings = append(j.findings, f)
	return f
}

// foundUnlessSettling is for what a healthy host shows too while its links come up. What it showed
// before the boot is no such thing.
func (j *judge) foundUnlessSettling(status Status, at place, format string, args ...any) *finding {
	switch {
	case !j.settling || j.wasCritical(at):
		return j.found(status, at, format, args...)
	case status == Critical:
		return j.found(Unknown, at, format+"; the host has just booted", args...)
	}
	return nil
}

// notice is a note that the daemon logs.
func (j *judge) notice(message string) {
	j.found(OK, onHost, "%s", message)
	j.logOnce(message)
}

// These replace what the rule gives its findings. Each takes nil too.

func (f *finding) blames(whom node.Blame) *finding {
	if f != nil {
		f.Blame = whom
	}
	return f
}

func (f *finding) do(action string) *finding {
	if f != nil && f.Status != OK {
		f.Action = action
	}
	return f
}

// happened is for a rule that knows better than "since the last poll". Either time may be zero.
func (f *finding) happened(after, by time.Time) *finding {
	if f != nil {
		f.From, f.To = after, by
	}
	return f
}

// isOwn reports whether draining this host could help.
func (f *finding) isOwn() bool { return f.Blame == node.BlameLink || f.Blame == node.BlameHost }

// adjust has the last word on a finding's status, and reports whether the finding is to go.
func (j *judge) adjust(f *finding) (off bool) {
	s := j.scope(f.place)
	if f.place.outside && f.Status != OK {
		f.Status = Warning
	}
	if status, overridden := s.status(); overridden && (f.Status == Warning || f.Status == Critical) {
		f.Status = status
	}
	if f.Status == Critical && !f.isOwn() {
		f.Status = Warning
	}
	return s.isOff()
}

// clock spells a time in UTC, so that the findings of a fleet can be set side by side.
// It rounds, since polls begin on a whole second, and each process works their times out a little otherwise.
func clock(t time.Time) string { return t.Round(time.Second).UTC().Format(time.DateTime) + " UTC" }

func between(from, to time.Time) string {
	first, second := strings.TrimSuffix(clock(from), " UTC"), clock(to)
	switch date := first[:len(time.DateOnly)+1]; {
	case strings.HasPrefix(second, first):
		return "at " + second
	case strings.HasPrefix(second, date):
		second = second[len(date):]
	}
	return "between " + first + " and " + second
}

// spell writes 24h for 24h0m0s.
func spell(d time.Duration) string {
	if d >= time.Minute {
		d = d.Round(time.Second)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Round(100 * time.Millisecond).String())
}
