package health

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
)

// rewording is how often the message of a finding about a moving figure is renewed. In Prometheus
// each new message is a new series.
const rewording = 5 * time.Minute

// lingers is for what a value hovering at its limit would raise and clear in turn.
func lingers(k Kind) bool { return k == BER || k == Optics || k == Heat }

func hasMovingFigures(k Kind) bool { return lingers(k) || k == Errors || k == Bus || k == Memlock }

func subjectOf(f Finding) subject {
	if f.Port == nil {
		return subject{f.Check, f.Device, node.NoPort}
	}
	return subject{f.Check, f.Device, *f.Port}
}

// stand brings the standing findings in line with this poll's, of which it joins those on one subject.
func (j *judge) stand() {
	if len(j.findings) == 0 && len(j.memory.Standing) == 0 {
		return
	}
	now, earlier := j.memory.Now, j.memory.Standing
	current := map[subject]*standing{}
	j.memory.Standing = nil
	for _, f := range j.findings {
		switch s := current[subjectOf(f)]; {
		case f.Status == OK:
		case s == nil:
			s = &standing{subject: subjectOf(f), Status: f.Status, Message: f.Message, Since: now, Last: now, worded: now}
			current[s.subject], j.memory.Standing = s, append(j.memory.Standing, s)
		default:
			s.join(f)
		}
	}
	stillStanding := 0
	for _, old := range earlier {
		switch s := current[old.subject]; {
		case s != nil:
			s.Since = old.Since
			if hasMovingFigures(s.Check) && s.Status == old.Status && now-old.worded < rewording {
				s.Message, s.worded = old.Message, old.worded
			}
			if s.Status == old.Status {
				stillStanding++
			}
		case lingers(old.Check) && now-old.Last < time.Duration(j.Quiet):
			old.Status, old.worded, old.unjudged = Warning, 0, !j.isJudged(old.subject)
			j.memory.Standing = append(j.memory.Standing, old)
			if !old.unjudged {
				j.found(Warning, old.Check, place{old.Device, old.Port}, "%s", j.wording(old))
			}
		}
	}
	// A check beside the daemon must learn of a new finding at once.
	j.urgent = j.urgent || stillStanding < len(current)
}

func (s *standing) join(f Finding) {
	const longest = 1024
	switch {
	case f.Status.Severity() > s.Status.Severity():
		s.Status, s.Message = f.Status, f.Message
	case f.Status == s.Status && len(s.Message) < longest:
		s.Message += "; " + f.Message
	}
}

func (j *judge) isJudged(s subject) bool {
	return !j.skip[s.Check] && slices.ContainsFunc(j.ports, func(p port) bool {
		return p.Device.Name == s.Device && (s.Port == node.NoPort || p.Number == s.Port)
	})
}

// wording gives a standing finding's message, which says so if it is about the past.
func (e *Engine) wording(s *standing) string {
	if s.Last == e.memory.Now {
		return s.Message
	}
	return "until " + e.clock(s.Last) + ": " + s.Message
}
