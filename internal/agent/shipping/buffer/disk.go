package buffer

import (
	"errors"
	"log/slog"
	"path/filepath"
	"time"
)

// patience is how long a disk may take before the buffer goes on without it.
const patience = 2 * time.Second

var errHung = errors.New("its disk does not answer")

// disk works on a spool from another goroutine, since a call to a disk can block for good.
// Only one piece of work is ever under way.
type disk struct {
	path string
	// These reach the spool with the next piece of work.
	maxBytes int64
	log      *slog.Logger

	// state, cost and bytes are as the last work left them, but that head is ahead by what has
	// been settled since.
	state
	cost, bytes int64
	// dropped is told of the points that the spool lets go unsent, and of how many damage took.
	dropped func(points, damaged int)

	spool *spool // belongs to the work under way
	// running is closed when that work ends, and then is what follows from it.
	running chan struct{}
	then    func()
}

func (d *disk) points() int { return int(d.next - d.head) }

// start begins some work, and reports false if other work is still under way. Whichever call
// finds it ended runs then.
func (d *disk) start(work func(*spool), then func()) bool {
	if !d.idle() {
		return false
	}
	s, head, running := d.spool, d.head, make(chan struct{})
	s.maxBytes, s.log = d.maxBytes, d.log
	d.running, d.then = running, then
	go func() {
		defer close(running)
		s.advance(head)
		work(s)
	}()
	return true
}

// run starts some work and waits for it. It reports false if the disk does not answer.
func (d *disk) run(work func(*spool), then func()) bool {
	return d.start(work, then) && d.wait()
}

func (d *disk) wait() bool {
	if d.running != nil {
		select {
		case <-d.running:
		case <-time.After(patience):
		}
	}
	return d.idle()
}

// idle takes in any work that has ended, and reports whether none is under way.
func (d *disk) idle() bool {
	if d.running == nil {
		return true
	}
	select {
	case <-d.running:
	default:
		return false
	}
	d.running = nil
	s := d.spool
	gone := max(s.head-d.head, 0)
	d.dropped(int(gone), int(min(s.damaged, gone)))
	s.damaged = 0
	d.state = state{head: d.head + gone, next: s.next, latest: s.latest}
	d.cost, d.bytes = s.size()
	if d.then != nil {
		d.then()
	}
	return true
}

// release ends the use of the spool, once any work under way has ended.
func (d *disk) release(end func(*spool)) {
	s, head, running := d.spool, d.head, d.running
	done := make(chan struct{})
	go func() {
		defer close(done)
		if running != nil {
			<-running
		}
		s.advance(head)
		end(s)
	}()
	if running == nil {
		await(done, s)
	}
}

// await waits for work on a spool for as long as it gets ahead.
func await(done <-chan struct{}, s *spool) bool {
	for {
		before := s.steps.Load()
		select {
		case <-done:
			return true
		case <-time.After(patience):
		}
		if s.steps.Load() == before {
			return false
		}
	}
}

// opening is an attempt to open or create a spool.
type opening struct {
	spool *spool
	done  chan struct{}
	err   error
}

// startOpening waits for the attempt for as long as it gets ahead.
func startOpening(limits Limits, log *slog.Logger) *opening {
	s := &spool{Place: limits.Spool, maxBytes: limits.SpoolBytes, log: log}
	o := &opening{spool: s, done: make(chan struct{})}
	go func() {
		defer close(o.done)
		o.err = s.open()
	}()
	await(o.done, s)
	return o
}

// result fails with errHung while the attempt is under way.
func (o *opening) result() (*disk, error) {
	select {
	case <-o.done:
	default:
		return nil, errHung
	}
	if o.err != nil {
		return nil, o.err
	}
	s := o.spool
	d := &disk{path: s.Path, maxBytes: s.maxBytes, log: s.log, state: s.state, spool: s, dropped: func(int, int) {}}
	d.cost, d.bytes = s.size()
	return d, nil
}

// abandon closes the spool, should it still open.
func (o *opening) abandon() {
	go func() {
		<-o.done
		if o.err == nil {
			o.spool.close()
		}
	}()
}

// isAt reports whether path is another name for the spool's folder.
func (d *disk) isAt(path string) bool {
	var same bool
	return d.run(func(s *spool) { same = isAt(s.stateFile, filepath.Join(path, stateName)) }, nil) && same
}
