package health

import (
	"errors"
	"fmt"
	"time"
)

const (
	// diskPatience is the longest wait for the state file, at the start and at the end.
	diskPatience = 2 * time.Second
	// visitInterval is the least time between two writes, and the pace of looking for requests.
	visitInterval = 2 * time.Second
	// saveInterval is how often the counters are saved while nothing happens.
	saveInterval = 10 * time.Minute
	// retryInterval is when a write that failed is tried again, and one that hangs is reported.
	retryInterval = time.Minute
)

var errDiskLate = errors.New("the disk does not answer")

// keeper works on the state file in the background, one call at a time, so that no disk holds up a poll.
// A nil keeper does nothing.
type keeper struct {
	file *stateFile
	// underway is nil unless a call is, which then owns the file.
	underway          chan outcome
	visited, nextSave moment
	// superseded says that the engine has a later memory than the file.
	superseded bool
	// lockedOut says that another process had the lock at the last write.
	lockedOut bool
	// trouble is the last thing that went wrong.
	trouble error
}

// outcome is what a call has found or done.
type outcome struct {
	saved   *snapshot
	forget  []string
	isWrite bool
	err     error
}

func (k *keeper) start(call func(*stateFile) outcome) {
	done := make(chan outcome, 1)
	k.underway = done
	go func() { done <- call(k.file) }()
}

// load reads the file. If the disk is late, a later call of news brings it.
func (k *keeper) load() outcome {
	if k == nil {
		return outcome{}
	}
	k.start(func(f *stateFile) outcome {
		// The requests come first, since their file goes once the state file has their effect.
		forget := f.requests()
		saved, err := f.load()
		return outcome{saved: saved, forget: forget, err: err}
	})
	return k.await()
}

// news returns the outcome of the call under way, if that has ended.
func (k *keeper) news() outcome {
	if k == nil || len(k.underway) == 0 {
		return outcome{}
	}
	return k.take(<-k.underway)
}

func (k *keeper) await() outcome {
	select {
	case o := <-k.underway:
		return k.take(o)
	case <-time.After(diskPatience):
		k.complain(errDiskLate)
		return outcome{err: errDiskLate}
	}
}

// take ends the call under way.
func (k *keeper) take(o outcome) outcome {
	k.underway = nil
	if o.isWrite {
		if o.err != nil {
			k.nextSave = k.visited + retryInterval
		}
		// A check has the lock while it runs, so only the second refusal tells of another daemon.
		again := k.lockedOut
		k.lockedOut = errors.Is(o.err, errLocked)
		if k.lockedOut && !again {
			o.err = nil
		}
	}
	if o.err != nil {
		k.complain(o.err)
	} else if o.isWrite || errors.Is(k.trouble, errDiskLate) {
		k.trouble = nil
	}
	if k.superseded {
		o.saved = nil
	}
	return o
}

func (k *keeper) complain(err error) {
	k.trouble = fmt.Errorf("the state file %s: %w", k.file.path, err)
}

// visit writes the content if that is due, and fetches any requests. It is called after each poll.
func (k *keeper) visit(now moment, content func() []byte) {
	if k.underway != nil && now-k.visited >= retryInterval {
		k.complain(errDiskLate)
	}
	if k.underway != nil || now-k.visited < visitInterval {
		return
	}
	k.visited = now
	var due []byte
	if now >= k.nextSave {
		due, k.nextSave = content(), now+saveInterval
	}
	k.start(func(f *stateFile) (o outcome) {
		if o.isWrite = due != nil; o.isWrite {
			o.err = f.write(due)
		} else {
			o.err = f.own()
		}
		o.forget = f.requests()
		return o
	})
}

// close writes the content, unless that is nil, and lets go of the lock.
func (k *keeper) close(content []byte) error {
	if k == nil {
		return nil
	}
	earlier := k.underway
	k.start(func(f *stateFile) (o outcome) {
		defer f.release()
		var unheard outcome
		if earlier != nil {
			unheard = <-earlier
		}
		if len(unheard.forget) > 0 {
			f.obeyed = "" // they stay for the next to keep the file
		}
		// A memory that has only now been loaded must not be overwritten by one that never had it.
		if content != nil && (unheard.saved == nil || k.superseded) {
			o.isWrite, o.err = true, f.write(content)
		}
		return o
	})
	if k.await().err != nil {
		return k.trouble
	}
	return nil
}
