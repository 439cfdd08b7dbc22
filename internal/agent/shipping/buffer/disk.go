package buffer

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
)

// diskTimeout is how long a disk may take before the buffer goes on without it.
const diskTimeout = 2 * time.Second

var errHung = errors.New("its disk does not answer")

// disk makes the calls to a spool, one at a time. Any of them can block for good.
type disk struct {
	path string
	// These reach the spool with the next call.
	maxBytes int64
	log      *slog.Logger

	// These are as the last call left them, but that head is ahead by what has been settled since.
	head, next  int64
	latest      time.Time
	cost, bytes int64
	// dropped is told of the points that the spool drops unsent, and of how many damage took.
	dropped func(points, damaged int)

	spool *spool // belongs to the call
	// call is nil once its result has been collected, which runs onReturn.
	call     *guard.Call
	onReturn func(error)
}

func (d *disk) points() int { return int(d.next - d.head) }

// start begins a call, and reports false if the last one has not returned.
func (d *disk) start(work func(*spool) error, onReturn func(error)) bool {
	if !d.idle() {
		return false
	}
	s, head := d.spool, d.head
	s.queue.MaxBytes, s.log = d.maxBytes, d.log
	d.onReturn = onReturn
	d.call = guard.Go(func() error {
		s.trim(head)
		return work(s)
	})
	return true
}

// run makes a call and waits for it. It returns the error of work, or errHung.
func (d *disk) run(work func(*spool) error) error {
	var result error
	if !d.start(work, func(err error) { result = err }) || !d.wait() {
		return errHung
	}
	return result
}

// wait is idle, after diskTimeout at most.
func (d *disk) wait() bool {
	_ = d.call.Wait(context.Background(), diskTimeout)
	return d.idle()
}

// idle collects the result of a call that has returned, and reports whether none is running.
func (d *disk) idle() bool {
	if d.call == nil || d.call.Running() {
		return d.call == nil
	}
	err, s := d.call.Err(), d.spool
	d.call = nil
	gone := max(s.queue.Head()-d.head, 0)
	d.dropped(int(gone), int(min(s.damaged, gone)))
	s.damaged = 0
	d.refresh()
	if d.onReturn != nil {
		d.onReturn(err)
	}
	return true
}

func (d *disk) refresh() {
	queue := d.spool.queue
	d.head, d.next, d.latest = max(d.head, queue.Head()), queue.Next(), queue.Latest()
	d.cost, d.bytes = d.spool.size()
}

// release ends the use of the spool, once any call has returned.
func (d *disk) release(end func(*spool)) {
	s, head, last := d.spool, d.head, d.call
	call := guard.Go(func() error {
		_ = last.Wait(context.Background(), guard.Forever)
		s.trim(head)
		end(s)
		return nil
	})
	if last == nil {
		waitWhileProgressing(call, s)
	}
}

// isAt reports whether path is another name for the spool's directory.
func (d *disk) isAt(path string) bool {
	var same bool
	return d.run(func(s *spool) error { same = s.queue.IsAt(path); return nil }) == nil && same
}

// waitWhileProgressing reports whether a long call to a spool has returned.
func waitWhileProgressing(call *guard.Call, s *spool) bool {
	for {
		before := s.steps.Load()
		_ = call.Wait(context.Background(), diskTimeout)
		if !call.Running() || s.steps.Load() == before {
			return !call.Running()
		}
	}
}

// opening is an attempt to open or create a spool.
type opening struct {
	spool *spool
	call  *guard.Call
}

// startOpening waits for the attempt for as long as it makes progress.
func startOpening(limits Limits, log *slog.Logger) *opening {
	s := &spool{Place: limits.Spool, log: log}
	o := &opening{s, guard.Go(func() error { return s.open(limits.SpoolBytes) })}
	waitWhileProgressing(o.call, s)
	return o
}

// result fails with errHung while the attempt is running.
func (o *opening) result() (*disk, error) {
	if o.call.Running() {
		return nil, errHung
	}
	if err := o.call.Err(); err != nil {
		return nil, err
	}
	s := o.spool
	d := &disk{
		path: s.Path, maxBytes: s.queue.MaxBytes, log: s.log, head: s.queue.Head(),
		spool: s, dropped: func(int, int) {},
	}
	d.refresh()
	return d, nil
}

// abandon closes the spool, should it still open.
func (o *opening) abandon() {
	guard.Go(func() error {
		err := o.call.Wait(context.Background(), guard.Forever)
		if err == nil {
			o.spool.close()
		}
		return err
	})
}
