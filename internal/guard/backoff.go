// Package guard keeps calls that can fail or hang from harming the host, or holding up the rest.
package guard

import (
	"errors"
	"fmt"
	"syscall"
	"time"
)

const (
	freeTries     = 3
	minPause      = 5 * time.Second
	maxPause      = 10 * time.Minute
	maxEagerPause = 15 * time.Second
)

// ErrNotAsked is a recording's answer to what the kernel was never asked, as while a device hung.
// It reads as absent, and is no failure.
var ErrNotAsked = fmt.Errorf("not in the recording: %w", syscall.ENOENT)

// Backoff spaces out the reads of a file or request that keeps failing, since on some firmware each
// writes an error to the kernel's log. The zero value has never failed. Times are those of a monotonic clock.
type Backoff struct {
	failures    int
	since, next time.Duration
	err         error
	eager       bool
}

// EagerBackoff returns a Backoff that never pauses for long, for the one query that shows a recovery.
func EagerBackoff() Backoff { return Backoff{eager: true} }

// Clear forgets the failures.
func (b *Backoff) Clear() { *b = Backoff{eager: b.eager} }

// Pending returns the last error while it is too early to try again, and nil otherwise.
func (b *Backoff) Pending(now time.Duration) error {
	if b.failures >= freeTries && now < b.next {
		return b.err
	}
	return nil
}

// Record notes the outcome of a try. The pause equals the time spent failing so far, so a
// short fault is soon forgotten and a lasting one is rarely touched.
func (b *Backoff) Record(now time.Duration, err error) {
	if err == nil {
		b.Clear()
		return
	}
	if errors.Is(err, ErrNotAsked) {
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

// Failing reports whether the last try failed.
func (b *Backoff) Failing() bool { return b.failures > 0 }
