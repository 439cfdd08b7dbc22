package agent

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// maxRemembered is how many polls later an owner dump still gets its own poll's timestamp.
const maxRemembered = 256

// stamper rounds timestamps to the precision. A database keeps one point per series and
// timestamp, so a poll that would round onto an earlier one keeps its exact time.
type stamper struct {
	precision time.Duration
	latest    time.Time
	recent    []stamped
	exactLog  guard.Throttle
}

type stamped struct{ polled, stamp time.Time }

// precision follows Telegraf, except for a recording, whose polls do not come on the interval.
func precision(cfg *config.Agent, replaying bool) time.Duration {
	switch {
	case cfg.Precision > 0:
		return time.Duration(cfg.Precision)
	case replaying:
		return time.Nanosecond
	case time.Duration(cfg.Interval) >= time.Second:
		return time.Second
	default:
		return time.Millisecond
	}
}

// stamp changes the batch's points in place.
func (s *stamper) stamp(batch metric.Batch, log *slog.Logger) metric.Batch {
	if s.precision == time.Nanosecond {
		return batch
	}
	polled := batch.Time.Round(0) // the wall clock alone
	batch.Time = polled.Round(s.precision)
	if !batch.Time.After(s.latest) {
		if batch.Time.Equal(polled) {
			batch.Time = polled.Add(time.Nanosecond)
		} else {
			batch.Time = polled
		}
		if s.exactLog.First() {
			log.Info(fmt.Sprintf("a poll keeps its exact time whenever rounding to %v could overwrite an earlier one",
				s.precision))
		}
	}
	s.saw(batch.Time)
	if len(s.recent) == maxRemembered {
		s.recent = slices.Delete(s.recent, 0, 1)
	}
	s.recent = append(s.recent, stamped{polled, batch.Time})

	for i := range batch.Points {
		batch.Points[i].Time = s.stampOf(batch.Points[i].Time)
	}
	return batch
}

// saw notes a timestamp that is taken.
func (s *stamper) saw(stamp time.Time) {
	if stamp.After(s.latest) {
		s.latest = stamp
	}
}

func (s *stamper) stampOf(polled time.Time) time.Time {
	for _, r := range slices.Backward(s.recent) {
		if r.polled.Equal(polled) {
			return r.stamp
		}
	}
	return polled.Round(s.precision)
}
