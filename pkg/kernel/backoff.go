package kernel

import (
	"errors"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
)

const (
	freeTries     = 3
	minPause      = 5 * time.Second
	maxPause      = 10 * time.Minute
	maxEagerPause = 15 * time.Second
)

// Backoff spaces out a call that keeps failing, since on some firmware each failure writes to the
// kernel's log. After three failures in a row it pauses for as long as the call has been failing,
// from 5 s to 10 minutes. Keep one for each file or request.
//
// The zero value has never failed. It is not safe for concurrent use. Times are those of [Host.Uptime].
type Backoff struct {
	failures    int
	since, next time.Duration
	err         error
	eager       bool
}

// EagerBackoff returns a Backoff that pauses for 15 s at most, for the one query that shows a recovery.
func EagerBackoff() Backoff { return Backoff{eager: true} }

// Do makes the call and returns its error. During a pause it returns the last error instead.
func (b *Backoff) Do(host Host, call func() error) error {
	if b.Failing() {
		if err := b.Pending(host.Uptime()); err != nil {
			return err
		}
	}
	err := call()
	if err == nil {
		b.Clear()
	} else {
		b.Record(host.Uptime(), err)
	}
	return err
}

// Pending is the first half of Do. It returns the last error during a pause, and nil otherwise.
func (b *Backoff) Pending(now time.Duration) error {
	if b.failures >= freeTries && now < b.next {
		return b.err
	}
	return nil
}

// Record is the second half of Do. A call that never reached the kernel, because RTNL was busy or
// a recording lacks it, is no failure.
func (b *Backoff) Record(now time.Duration, err error) {
	if err == nil {
		b.Clear()
		return
	}
	if errors.Is(err, ErrRTNLBusy) || errors.Is(err, guard.ErrNotAsked) {
		return
	}
	if b.failures == 0 {
		b.since = now
	}
	b.failures++
	b.err = err
	b.next = now + min(max(now-b.since, minPause), maxPause)
	if b.eager {
		b.next = min(b.next, now+maxEagerPause)
	}
}

// Clear forgets the failures, as when a link has come up.
func (b *Backoff) Clear() { *b = Backoff{eager: b.eager} }

// Failing reports whether the last try failed.
func (b *Backoff) Failing() bool { return b.failures > 0 }
