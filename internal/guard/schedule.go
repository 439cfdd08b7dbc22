package guard

import "time"

// Schedule says when something that is done in some polls only is next due. Its times are those of a
// monotonic clock. The zero value is due.
type Schedule struct {
	last time.Duration
	ran  bool
}

// Due reports whether an interval has passed since the last run. Polls wobble around their ticks, and
// the one that is meant to be due must not just miss it, so a fiftieth less is enough.
func (s Schedule) Due(now, interval time.Duration) bool {
	return !s.ran || now-s.last >= interval-interval/50
}

// Ran notes the start of a run.
func (s *Schedule) Ran(now time.Duration) { *s = Schedule{last: now, ran: true} }

// Take is Due, and then notes a run.
func (s *Schedule) Take(now, interval time.Duration) bool {
	due := s.Due(now, interval)
	if due {
		s.Ran(now)
	}
	return due
}
