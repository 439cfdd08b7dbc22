package collector

import "context"

// Turns paces a reader's calls in [StageCounters], so that a slow device still gives the state of
// its ports and none of its counters starves. The zero value is ready. Keep it from poll to poll.
type Turns struct {
	// Of n calls, this poll begins with start and has made done.
	n, start, done int
	deferred       bool
}

// Take calls read for each i below n, and stops at an error. When the device has used half of its
// time, Take returns, and the rest of the calls follow the other stages. If the time then runs out,
// the next poll begins where this one was cut off.
func (t *Turns) Take(ctx context.Context, r *Report, n int, read func(i int) error) error {
	if t.deferred && t.done < t.n {
		// One that takes all the time by itself must not hold up the rest for good.
		t.start = (t.start + max(t.done, 1)) % t.n
	} else {
		t.start = 0
	}
	t.n, t.done, t.deferred = n, 0, false
	return t.resume(ctx, r, read)
}

// Deferred reports whether Take has left calls for later in this poll.
func (t *Turns) Deferred() bool { return t.deferred }

func (t *Turns) resume(ctx context.Context, r *Report, read func(int) error) error {
	for t.done < t.n && ctx.Err() == nil {
		if !t.deferred && r.call.Overdue() {
			t.deferred = true
			r.readLater(func() error { return t.resume(ctx, r, read) })
			return nil
		}
		if err := read((t.start + t.done) % t.n); err != nil {
			return err
		}
		// A value that came too late was dropped.
		if ctx.Err() == nil {
			t.done++
		}
	}
	return nil
}
