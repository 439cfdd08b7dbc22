package collector

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/node"
)

const (
	// surveyShare is the part of the time that all surveys together may take.
	surveyShare = 0.01
	// surveyTimeouts is a survey's limit, in device timeouts. It asks the firmware once per object.
	surveyTimeouts = 6
)

// surveyor is a [Reader] that lists a device's objects. The collector runs that in the background,
// beside Read, and less often than asked if it would take more than 1% of the time.
type surveyor interface {
	SurveyInterval() time.Duration
	// Survey reports points, owners and problems only. They hold until the next survey ends.
	Survey(ctx context.Context, r *Report) error
}

// surveyPreparer is a surveyor with work that only its first survey would have to do.
type surveyPreparer interface {
	// PrepareSurvey is called in the background before each survey. Its time does not put off the next.
	PrepareSurvey()
}

// surveyID names what runs in the background: a backend's Survey, or by its name a SlowReading.
type surveyID struct{ backend, name string }

func (id surveyID) isSlowReading() bool { return id.name != "" }

// backgroundReading is how a session's reader does a survey or a slow reading.
type backgroundReading struct {
	surveyID
	once     bool
	prepare  func()
	interval func() time.Duration
	read     func(context.Context, *Report) error
}

func (c *Collector) backgroundReadings(backend string, reader Reader) (all []backgroundReading) {
	if s, ok := reader.(surveyor); ok && !c.opts.NoSurveys {
		b := backgroundReading{surveyID: surveyID{backend: backend}, interval: s.SurveyInterval, read: s.Survey}
		if c.opts.SurveyInterval > 0 {
			b.interval = func() time.Duration { return c.opts.SurveyInterval }
		}
		if preparer, ok := s.(surveyPreparer); ok {
			b.prepare = preparer.PrepareSurvey
		}
		all = append(all, b)
	}
	if slow, ok := reader.(SlowReader); ok {
		for _, r := range slow.SlowReadings() {
			all = append(all, backgroundReading{
				surveyID: surveyID{backend, cmp.Or(r.Name, "slow reading")}, once: r.Once, read: r.Read,
				interval: func() time.Duration { return c.env.SlowInterval },
			})
		}
	}
	return all
}

// survey is the state of one backgroundReading on one device.
type survey struct {
	surveyID
	schedule guard.Schedule
	interval time.Duration
	job      *surveyJob

	time        time.Time // of the poll that began the job
	began, took time.Duration
	underway    bool // the job has not been sealed
	arrived     bool // it was sealed in this poll
	late        bool

	// What the last finished job found holds while the next is under way.
	outcome  *node.Outcome
	owners   []node.Owner
	problems []node.Problem
}

type surveyJob struct {
	job
	// interval is the surveyor's answer. Asking is part of the job, since any call can block.
	interval atomic.Int64
}

func (s *survey) running() bool { return s.job != nil && s.job.call.Running() }

// runBackground starts the surveys, slow readings and lookups that are due, and takes in those that have ended.
func (c *Collector) runBackground(ctx context.Context, pollTime time.Time, now, patience time.Duration) {
	var calls []*guard.Call
	share, lacksUverbs := c.fairShare(), false
	for _, t := range c.devices {
		lacksUverbs = lacksUverbs || c.uverbsOf(t) == node.Some(false)
		if t.session == nil || t.timing.Late {
			continue
		}
		if t.reading != nil {
			for _, id := range t.reading.refresh {
				t.survey(id).schedule = guard.Schedule{}
			}
		}
		for _, b := range t.session.background {
			if s := t.survey(b.surveyID); c.surveyDue(s, b, now, share) {
				s.schedule.Ran(now)
				s.time, s.began = pollTime, now
				calls = append(calls, c.prepareSurvey(t, s, b))
			}
		}
	}
	calls = append(calls, c.inventory.Due(now, c.entries, lacksUverbs)...)
	calls = append(calls, c.netdevs.due(now, c.devices)...)
	if c.needs.WholeSurveys {
		patience = guard.Forever
	}
	if len(calls) > 0 {
		ctx, cancel := context.WithTimeout(ctx, patience)
		guard.RunAll(ctx, calls)
		cancel()
	}
	for _, t := range c.devices {
		for _, s := range t.surveys {
			c.collectSurvey(t, s)
		}
	}
	c.inventory.Collect(c.host.Uptime())
}

func (c *Collector) surveyLimit(s *survey) time.Duration {
	if s.isSlowReading() {
		return c.timeout
	}
	return surveyTimeouts * c.timeout
}

func (t *deviceState) survey(id surveyID) *survey {
	i := slices.IndexFunc(t.surveys, func(s *survey) bool { return s.surveyID == id })
	if i < 0 {
		i, t.surveys = len(t.surveys), append(t.surveys, &survey{surveyID: id})
	}
	return t.surveys[i]
}

func (c *Collector) surveyDue(s *survey, b backgroundReading, now time.Duration, share float64) bool {
	switch {
	case s.underway || s.running():
		return false
	case c.needs.Everything:
		return true
	case b.once && s.outcome != nil && len(s.outcome.Records) > 0:
		return false
	}
	return s.schedule.Due(now, s.interval) && (s.took == 0 || now-s.began >= time.Duration(float64(s.took)/share))
}

// fairShare returns the most of the time that any one survey may take. Cheap surveys keep their
// intervals and the costly ones divide what is left, so one busy device does not slow the rest.
func (c *Collector) fairShare() float64 {
	demands := make([]float64, 0, len(c.devices))
	for _, t := range c.devices {
		for _, s := range t.surveys {
			demands = append(demands, float64(s.took)/float64(max(s.interval, 1)))
		}
	}
	slices.Sort(demands)
	left := surveyShare
	for i, demand := range demands {
		if share := left / float64(len(demands)-i); demand > share {
			return share
		}
		left -= demand
	}
	return surveyShare
}

func (c *Collector) prepareSurvey(t *deviceState, s *survey, b backgroundReading) *guard.Call {
	j, session := &surveyJob{}, t.session.hold()
	j.device, j.load, j.slot = t.Name, &t.load, t.slot
	// A survey outlives the poll that starts it.
	limit := c.deadline(c.surveyLimit(s))
	s.job, s.underway = j, true
	return j.prepare(context.Background(), limit, func() {
		defer session.release()
		if b.prepare != nil {
			guard.IgnorePanic(b.prepare)
		}
		j.runOne(b.backend, c.host, func(ctx context.Context, r *Report) error {
			j.interval.Store(int64(b.interval()))
			return b.read(ctx, r)
		})
	})
}

func (c *Collector) collectSurvey(t *deviceState, s *survey) {
	now, limit := c.host.Uptime(), c.deadline(c.surveyLimit(s))
	s.arrived = s.underway && (s.job.call.Settled() || now-s.began >= limit)
	if !s.arrived {
		c.framer.SettleSurvey(t.Name, s.backend, s.name, s.late)
		return
	}
	wasLate := s.late
	s.late = c.framer.SettleSurvey(t.Name, s.backend, s.name, !s.job.seal(now))
	s.underway, s.took = false, 0
	s.interval = time.Duration(s.job.interval.Load())
	// A slow reading keeps its interval, and so has no part in the share of the surveys.
	for _, step := range s.job.took {
		if !s.isSlowReading() {
			s.took += min(step.took, limit)
		}
	}
	// One stall says nothing about the cost, and must not keep the next survey away for an hour.
	if s.late && !wasLate {
		s.took = 0
	}
	s.outcome = &node.Outcome{Backend: s.backend, Name: s.name, Time: s.time, Uptime: s.began}
	if s.late {
		s.owners, s.problems = nil, []node.Problem{c.lateSurvey(t, s)}
		return
	}
	s.outcome.Records, s.owners, s.problems = s.job.records, s.job.owners, s.job.problems
	for i := range s.problems {
		s.problems[i].Background = true
	}
}

func (c *Collector) lateSurvey(t *deviceState, s *survey) node.Problem {
	err := fmt.Errorf("not finished within %v", c.surveyLimit(s))
	p := node.NewProblem(node.TimedOut, t.Name, s.backend, cmp.Or(s.name, "dump"), err)
	p.Background = true
	return p
}
