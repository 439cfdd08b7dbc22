package health

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// This file follows the findings from poll to poll. A condition joins those of one check and one blame
// on one place.

// pastTense begins the message of a finding that lingers.
const pastTense = "until "

func (j *judge) isAbout(c memory.Condition, at place) bool {
	return c.Check == j.rule.name && c.Port == at.Port && c.Device == text.Printable(at.Device) && !c.Forgotten
}

func (j *judge) wasCritical(at place) bool {
	return slices.ContainsFunc(j.held, func(c memory.Condition) bool { return c.Status == Critical && j.isAbout(c, at) })
}

func (j *judge) hasFound(check Kind, at place, least Status) bool {
	return slices.ContainsFunc(j.findings, func(f *finding) bool {
		return f.Check == check && f.place.Place == at.Place && f.Status.Severity() >= least.Severity()
	})
}

// keep repeats what the running rule has found on a place before, since this poll cannot tell.
func (j *judge) keep(at place) {
	for _, c := range j.held {
		if j.isAbout(c, at) && c.Status != Unknown && !j.hasFound(c.Check, at, c.Status) {
			j.repeat(c, at, c.Status, c.Message)
		}
	}
}

func (j *judge) repeat(c memory.Condition, at place, status Status, message string) {
	f := j.found(status, at, "%s", message).happened(c.From, c.To)
	f.last, f.Blame, f.Action = c.Last, cmp.Or(c.Blame, f.Blame), cmp.Or(c.Action, f.Action)
}

// carryOver holds a host to what the running rule has found, for as long as nothing shows that it is over.
func (j *judge) carryOver() {
	for _, c := range j.held {
		if c.Check != j.rule.name || c.Forgotten || c.Device == "" {
			continue
		}
		switch at, view := j.locate(c); {
		case view == unjudged:
		case view == hidden && c.Status == Critical:
			j.keep(at)
		case j.rule.lingers && !j.hasFound(c.Check, at, Warning) && j.isWithin(quiet.in(j.scope(at)), c.Last):
			message := c.Message
			if !strings.HasPrefix(message, pastTense) {
				message = pastTense + clock(c.Last) + ": " + message
			}
			if j.limitsOf(at) == c.Limits || c.Limits == 0 {
				j.repeat(c, at, Warning, message)
			}
		}
	}
}

// limitsOf is a checksum of the running rule's limits on a place. What lingers goes when they change.
func (j *judge) limitsOf(at place) uint32 {
	var values []byte
	for _, l := range j.rule.limits {
		values = fmt.Appendln(values, l.value(j.scope(at)))
	}
	return crc32.ChecksumIEEE(values)
}

// view is how much a poll shows of a place.
type view uint8

const (
	unjudged view = iota // it is ignored, filtered out, or known to be gone
	hidden               // it has not answered, or has not come up since the boot
	visible
)

func (j *judge) locate(c memory.Condition) (place, view) {
	seen := func(at place, d *device, read bool) (place, view) {
		if c.Check == answer || read && d.Answered && !d.Failing && (!j.rule.slow || len(d.Details) > 0) {
			return at, visible
		}
		return at, hidden
	}
	for _, p := range j.ports {
		if p.Number == c.Port && c.Port != node.NoPort && text.Printable(p.Device.Name) == c.Device {
			return seen(p.place, p.device, j.isRead(&p))
		}
	}
	for i := range j.devices {
		if d := &j.devices[i]; text.Printable(d.Name) == c.Device && (c.Port == node.NoPort || !d.Answered) {
			at := d.place
			if at.Port = c.Port; !j.ignores(at.Place) {
				return seen(at, d, d.active || !j.settling)
			}
		}
	}
	for _, d := range j.gone {
		at, mayReturn := j.placeOfGone(d), j.settling || j.rule.slow || j.isInDoubt(d)
		if j.isLent(d) {
			mayReturn = c.Check != answer
		}
		if at.Port = c.Port; d.Name == c.Device && !j.ignores(at.Place) && mayReturn {
			return at, hidden
		}
	}
	return onHost, unjudged
}

// isRead reports whether the port shows what the running rule looks for.
func (j *judge) isRead(p *port) bool {
	if j.rule.slow {
		isRecent := func(d node.Detail) bool { return d.Port == p.Number && d.Time.After(p.past.Down) }
		return p.Active() && slices.ContainsFunc(p.device.Details, isRecent)
	}
	return p.State != "" && (p.Active() || !j.settling || j.rule.name == State)
}

// conditions joins the findings, which have the worst first, dates them, and hands them to the memory.
func (j *judge) conditions() (shown []node.Condition) {
	var now []memory.Condition
	for _, f := range j.findings {
		if f.Status == OK {
			continue
		}
		c := j.conditionOf(f)
		f.From, f.To = c.From, c.To
		const longest = 1024
		switch i := slices.IndexFunc(now, c.IsSame); {
		case i < 0:
			now, shown = append(now, c), append(shown, c.Condition)
			shown[len(shown)-1].Device, shown[len(shown)-1].Where = f.place.Device, f.Where
		case now[i].Status == f.Status && len(now[i].Message) < longest:
			now[i].Message += "; " + f.Message
			shown[i].Message = now[i].Message
		}
	}
	j.hold(now)
	return shown
}

func (j *judge) conditionOf(f *finding) memory.Condition {
	j.rule = f.rule
	c := memory.Condition{
		Condition: node.Condition{
			Status: f.Status, Check: f.Check, Device: f.Device, Port: f.place.Port, Blame: f.Blame,
			Message: f.Message, Action: f.Action, Since: j.at, From: j.before, To: j.at,
		},
		Last: cmp.Or(f.last, j.at), Private: f.rule.private, Limits: j.limitsOf(f.place),
	}
	if i := slices.IndexFunc(j.held, c.IsSame); i >= 0 && !j.held[i].Forgotten {
		old := j.held[i]
		c.Since, c.From, c.To, c.Logged = old.Since, old.From, cmp.Or(old.To, old.Since), old.Logged && old.Status == c.Status
	} else if d := j.deviceAt(f.place); f.rule.slow && d != nil {
		c.From = d.past.SlowBefore.UTC()
	}
	c.Logged = c.Logged || f.logged
	if !f.From.IsZero() || !f.To.IsZero() {
		c.From, c.To = f.From, cmp.Or(f.To, c.To)
	}
	return c
}

func (j *judge) deviceAt(at place) *device {
	if i := slices.IndexFunc(j.devices, func(d device) bool { return d.Name == at.Device }); i >= 0 {
		return &j.devices[i]
	}
	return nil
}

// hold logs what has begun and ended. What this run does not judge stays in the memory, for a run that does.
func (j *judge) hold(now []memory.Condition) {
	news := false
	for i, c := range now {
		if !c.Logged {
			now[i].Logged, news = true, true
			j.opts.Log.Warn(fmt.Sprintf("health: %v %s: %s [%s] %s", c.Status, c.Check, summary(c), c.Blame, c.Action))
		}
	}
	for _, old := range j.held {
		if slices.ContainsFunc(now, old.IsSame) {
			continue
		}
		if old.Logged {
			old.Logged, news = false, true
			how := "cleared"
			if slices.ContainsFunc(j.gone, func(d memory.Missing) bool { return d.Name == old.Device }) {
				how = "gone with its device"
			}
			j.opts.Log.Info(fmt.Sprintf("health: %s after %s: %s: %s", how, spell(j.at.Sub(old.Since)), old.Check, summary(old)))
		}
		if j.isLeftToOthers(old) {
			now = append(now, old)
		}
	}
	j.memory.Hold(now, news)
}

func (j *judge) isLeftToOthers(c memory.Condition) bool {
	if j.rule = ruleNamed(j.rules, c.Check); j.rule == nil || !j.rule.lingers || c.Forgotten {
		return false
	}
	at, view := j.locate(c)
	return (view == unjudged || j.skip[c.Check]) && j.isWithin(quiet.in(j.scope(at)), c.Last)
}

func summary(c memory.Condition) string {
	f := Finding{Device: c.Device, Message: c.Message}
	if c.Port != node.NoPort {
		f.Port = &c.Port
	}
	return f.Summary()
}
