package collector

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

const (
	// surveyShare is the part of the time that all surveys together may take.
	surveyShare = 0.01
	// surveyTimeouts is a survey's limit, in device timeouts. It asks the firmware once per object.
	surveyTimeouts = 6
)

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
	if surveyor, ok := reader.(Surveyor); ok && !c.noSurveys {
		b := backgroundReading{surveyID: surveyID{backend: backend}, interval: surveyor.SurveyInterval, read: surveyor.Survey}
		if c.surveyInterval > 0 {
			b.interval = func() time.Duration { return c.surveyInterval }
		}
		if preparer, ok := surveyor.(SurveyPreparer); ok {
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
	interval time.Duration
	job      *surveyJob

	time        time.Time // of the poll that began the job
	began, took time.Duration
	underway    bool // the job has not been sealed
	arrived     bool // it was sealed in this poll
	late        bool

	// The last finished job's outcome stands while the next is under way.
	outcome     []portPoint
	outcomeTime time.Time
	owners      []Owner
	problems    []Problem
	// points is the outcome with tags, and origins has one for each.
	points  []metric.Point
	origins []origin
	tags    *deviceTags

	// For the Status of a slow reading.
	details  []Detail
	counters map[slowCounter]lastRead
}

type surveyJob struct {
	job
	// interval is the Surveyor's answer. Asking is part of the job, since any call can block.
	interval atomic.Int64
}

// runSurveys starts the surveys that are due, and takes in those that have ended.
func (c *Collector) runSurveys(ctx context.Context, pollTime time.Time, now, patience time.Duration) {
	var jobs []*job
	share := c.fairShare()
	for _, t := range c.devices {
		if t.session == nil || t.timing.Late {
			continue
		}
		for _, b := range t.session.background {
			if s := t.survey(b.surveyID); c.surveyDue(s, b, now, share) {
				s.time, s.began = pollTime, now
				jobs = append(jobs, c.prepareSurvey(t, s, b))
			}
		}
	}
	jobs = append(jobs, c.prepareLookups(now)...)
	if c.needs.WholeSurveys {
		patience = math.MaxInt64
	}
	if len(jobs) > 0 {
		ctx, cancel := context.WithTimeout(ctx, patience)
		runJobs(ctx, jobs)
		cancel()
		for _, j := range jobs {
			j.goOnAlone()
		}
	}
	for _, t := range c.devices {
		for _, s := range t.surveys {
			c.collectSurvey(t, s)
		}
	}
	c.collectLookups()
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
	case s.job == nil:
		return true
	case s.underway || s.job.running.Load():
		return false
	case b.once && len(s.outcome) > 0:
		return c.needs.Everything
	}
	// Polls wobble around their ticks, and the one meant to be due must not just miss it.
	wait := max(s.interval-s.interval/50, time.Duration(float64(s.took)/share))
	return c.needs.Everything || now-s.began >= wait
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

func (c *Collector) prepareSurvey(t *deviceState, s *survey, b backgroundReading) *job {
	j, session := &surveyJob{}, t.session.hold()
	j.device, j.load = t.Name, &t.load
	// A survey outlives the poll that starts it. While the poll waits, the workers keep its time.
	limit := c.deadline(c.surveyLimit(s))
	j.prepare(context.Background(), limit, func() {
		defer session.release()
		if b.prepare != nil {
			ignorePanic(b.prepare)
		}
		j.runOne(b.backend, c.host, func(ctx context.Context, r *Report) error {
			j.interval.Store(int64(b.interval()))
			return b.read(ctx, r)
		})
	})
	s.job, s.underway = j, true
	return &j.job
}

func (c *Collector) collectSurvey(t *deviceState, s *survey) {
	now, limit := c.host.Uptime(), c.deadline(c.surveyLimit(s))
	s.arrived = s.underway && (!s.job.running.Load() || s.job.ctx.Err() != nil || now-s.began >= limit)
	if !s.arrived {
		c.framer.SettleSurvey(t.Name, s.backend, s.name, s.late)
		return
	}
	wasLate := s.late
	s.late = c.framer.SettleSurvey(t.Name, s.backend, s.name, !s.job.seal(now))
	s.underway, s.took, s.tags = false, 0, nil
	s.interval = time.Duration(s.job.interval.Load())
	// A slow reading keeps its pace, and so has no part in the share of the surveys.
	for _, step := range s.job.took {
		if !s.isSlowReading() {
			s.took += min(step.took, limit)
		}
	}
	// One stall says nothing about the cost, and must not keep the next survey away for an hour.
	if s.late && !wasLate {
		s.took = 0
	}
	s.outcome, s.outcomeTime, s.owners, s.problems = s.job.points, s.time, s.job.owners, s.job.problems
	for i := range s.problems {
		s.problems[i].Background = true
	}
	if s.late {
		s.outcome, s.owners, s.problems = nil, nil, []Problem{c.lateSurvey(t, s)}
	}
	if c.wantsStatus && s.isSlowReading() {
		s.describe()
	}
}

func (c *Collector) lateSurvey(t *deviceState, s *survey) Problem {
	err := fmt.Errorf("not finished within %v", c.surveyLimit(s))
	p := newProblem(TimedOut, t.Name, s.backend, cmp.Or(s.name, "dump"), err)
	p.Background = true
	return p
}

// addSurveys adds the points of a survey that has just ended, or lists them as standing.
func (a *assembly) addSurveys(t *deviceState) {
	for _, s := range t.surveys {
		if s.tags != t.tags {
			s.conform(a.c.tagger, t)
		}
		a.Problems = append(a.Problems, s.problems...)
		switch {
		case s.arrived:
			a.Points, a.origins = append(a.Points, s.points...), append(a.origins, s.origins...)
		case t.timing.Late:
			continue
		default:
			a.Standing, a.standingOrigins = append(a.Standing, s.points...), append(a.standingOrigins, s.origins...)
		}
		if t.status != nil {
			t.status.Owners = append(t.status.Owners, s.owners...)
			for _, d := range s.details {
				d.Fresh = s.arrived
				t.status.Details = append(t.status.Details, d)
			}
		}
	}
}

// conform makes the outcome's points, with the device's present tags.
func (s *survey) conform(tagger *tagger, t *deviceState) {
	s.tags, s.points, s.origins = t.tags, nil, nil
	for _, p := range s.outcome {
		if p.baseline {
			continue
		}
		if point, ok := tagger.conform(p.Point, t.tags.forPort(p.port), s.outcomeTime); ok {
			s.points = append(s.points, point)
			s.origins = append(s.origins, origin{device: t, port: p.port, backend: s.backend, surveyed: true})
		}
	}
}
