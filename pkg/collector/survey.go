package collector

import (
	"cmp"
	"context"
	"fmt"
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

// survey is the state of one Surveyor on one device.
type survey struct {
	backend  string
	interval time.Duration
	job      *surveyJob
	cancel   context.CancelFunc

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
}

type surveyJob struct {
	job
	// interval is the Surveyor's answer. Asking is part of the job, since any call can block.
	interval atomic.Int64
}

// runSurveys starts the surveys that are due, and takes in those that have ended.
func (c *Collector) runSurveys(ctx context.Context, pollTime time.Time, now, patience time.Duration) {
	limit := c.deadline(surveyTimeouts * c.timeout)
	if c.needs.WholeSurveys {
		patience = limit
	}
	var jobs []*job
	share := c.fairShare()
	for _, t := range c.devices {
		if t.session == nil || t.timing.Late || c.noSurveys {
			continue
		}
		for i, reader := range t.session.readers {
			surveyor, ok := reader.(Surveyor)
			if !ok {
				continue
			}
			if s := t.survey(c.backends[i].name); c.surveyDue(s, now, share) {
				s.time, s.began = pollTime, now
				jobs = append(jobs, c.prepareSurvey(t, s, surveyor, limit))
			}
		}
	}
	if len(jobs) > 0 {
		ctx, cancel := context.WithTimeout(ctx, min(patience, limit))
		runJobs(ctx, jobs)
		cancel()
	}
	for _, t := range c.devices {
		for _, s := range t.surveys {
			c.collectSurvey(t, s, limit, patience >= limit && s.began == now)
		}
	}
}

func (t *deviceState) survey(backend string) *survey {
	i := slices.IndexFunc(t.surveys, func(s *survey) bool { return s.backend == backend })
	if i < 0 {
		i, t.surveys = len(t.surveys), append(t.surveys, &survey{backend: backend, cancel: func() {}})
	}
	return t.surveys[i]
}

func (c *Collector) surveyDue(s *survey, now time.Duration, share float64) bool {
	switch {
	case s.job == nil:
		return true
	case s.underway || s.job.running.Load():
		return false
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

func (c *Collector) prepareSurvey(t *deviceState, s *survey, surveyor Surveyor, limit time.Duration) *job {
	// A survey outlives the poll that starts it.
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	j, session := &surveyJob{}, t.session.hold()
	j.device = t.Name
	s.job, s.cancel, s.underway = j, cancel, true
	return j.prepare(ctx, 0, func() {
		defer session.release()
		if preparer, ok := surveyor.(SurveyPreparer); ok {
			ignorePanic(preparer.PrepareSurvey)
		}
		j.runOne(s.backend, c.host, func(ctx context.Context, r *Report) error {
			j.interval.Store(int64(surveyor.SurveyInterval()))
			return surveyor.Survey(ctx, r)
		})
	})
}

func (c *Collector) collectSurvey(t *deviceState, s *survey, limit time.Duration, waitedOut bool) {
	now := c.host.Uptime()
	s.arrived = s.underway && (!s.job.running.Load() || waitedOut || now-s.began >= limit)
	if !s.arrived {
		c.framer.SettleSurvey(t.Name, s.late)
		return
	}
	wasLate := s.late
	s.late = c.framer.SettleSurvey(t.Name, !s.job.seal(now))
	s.cancel()
	s.underway, s.took, s.tags = false, 0, nil
	s.interval = cmp.Or(max(c.surveyInterval, 0), time.Duration(s.job.interval.Load()))
	for _, step := range s.job.took {
		s.took += min(step.took, limit)
	}
	// One stall says nothing about the cost, and must not keep the next survey away for an hour.
	if s.late && !wasLate {
		s.took = 0
	}
	s.outcome, s.outcomeTime, s.owners, s.problems = s.job.points, s.time, s.job.owners, s.job.problems
	if s.late {
		s.outcome, s.owners, s.problems = nil, nil, []Problem{c.lateSurvey(t, s)}
	}
}

func (c *Collector) lateSurvey(t *deviceState, s *survey) Problem {
	err := fmt.Errorf("not finished within %v", surveyTimeouts*c.timeout)
	return newProblem(TimedOut, t.Name, s.backend, "dump", err)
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
		}
	}
}

// conform makes the outcome's points, with the device's present tags.
func (s *survey) conform(tagger *tagger, t *deviceState) {
	s.tags, s.points, s.origins = t.tags, nil, nil
	for _, p := range s.outcome {
		if point, ok := tagger.conform(p.Point, t.tags.forPort(p.port), s.outcomeTime); ok {
			s.points = append(s.points, point)
			s.origins = append(s.origins, origin{device: t, port: p.port, backend: s.backend, surveyed: true})
		}
	}
}
