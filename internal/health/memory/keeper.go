package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/store"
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
// Its times are uptimes. A nil keeper does nothing.
type keeper struct {
	file *stateFile
	// underway is nil unless a call is, which then owns the file.
	underway            *guard.Call
	result              *outcome // of that call
	nextVisit, lastSave time.Duration
	// due says that the memory is to be written at the next visit.
	due     bool
	written bool
	// unopposed is the last time that no other process held the lock.
	unopposed time.Duration
	// unread says why a memory that exists has not been read, and unsaved why none is being written.
	unread, unsaved error
}

func (k *keeper) start(call func() outcome) {
	result := new(outcome)
	k.result, k.underway = result, guard.Go(func() error {
		*result = call()
		return nil
	})
}

// load reads the file. If the disk is late, a later call of news brings it.
func (k *keeper) load(now time.Duration) outcome {
	if k == nil {
		return outcome{}
	}
	k.nextVisit, k.unopposed = now, now
	k.start(func() outcome { return k.file.sync(nil) })
	if errors.Is(k.underway.Wait(context.Background(), diskPatience), guard.ErrLate) {
		k.unread = errDiskLate
	}
	return k.news()
}

// news returns the outcome of the call under way, if that has ended.
func (k *keeper) news() outcome {
	if k == nil || k.underway == nil || k.underway.Running() {
		return outcome{}
	}
	k.result.unread = cmp.Or(k.underway.Err(), k.result.unread) // a panic must not pass for an empty memory
	return k.take(*k.result)
}

// take ends the call under way.
func (k *keeper) take(o outcome) outcome {
	k.underway, k.unread = nil, o.unread
	k.written = k.written || o.written
	k.due = k.due || o.saved != nil || o.tookLock && !o.written && o.unread == nil
	if !errors.Is(o.unsaved, store.ErrLocked) {
		k.unopposed = k.nextVisit
	} else if k.nextVisit-k.unopposed < retryInterval {
		return o // a check has the lock while it runs, so only a long wait tells of trouble
	}
	if o.unsaved != nil || o.written {
		k.unsaved = o.unsaved
	}
	return o
}

// visit fetches any requests, and writes the memory if that is due or the file is older than maxAge.
// It is called after each poll.
func (k *keeper) visit(now, maxAge time.Duration, encode func() *encoded) {
	if k.underway != nil && now-k.nextVisit >= retryInterval {
		k.unsaved = errDiskLate
	}
	if k.underway != nil || now < k.nextVisit {
		return
	}
	if k.unsaved != nil {
		maxAge = min(maxAge, retryInterval)
	}
	var mine *encoded
	if k.due || now-k.lastSave >= maxAge {
		mine, k.due, k.lastSave = encode(), false, now
	}
	k.nextVisit = now + visitInterval
	k.start(func() outcome { return k.file.sync(mine) })
}

// close writes the memory, unless that is nil, and lets go of the lock.
func (k *keeper) close(mine *encoded) error {
	if k == nil {
		return nil
	}
	earlier, earlierResult := k.underway, k.result
	k.start(func() outcome {
		defer k.file.release()
		_ = earlier.Wait(context.Background(), guard.Forever) // only what it has found matters
		// A memory that has only now been loaded must not be overwritten by one that never had it.
		if mine == nil || earlier != nil && earlierResult.saved != nil {
			return outcome{}
		}
		return k.file.sync(mine)
	})
	if k.underway.Wait(context.Background(), diskPatience) != nil {
		return k.cannot("written", errDiskLate)
	}
	k.underway = nil
	if unsaved := k.result.unsaved; unsaved != nil && !errors.Is(unsaved, store.ErrLocked) {
		return k.cannot("written", unsaved)
	}
	return nil
}

func (k *keeper) cannot(be string, why error) error {
	if why == nil {
		return nil
	}
	return fmt.Errorf("the state file %s cannot be %s: %w", k.file.path, be, why)
}

// hasWritten reports whether the file has been this run's own.
func (k *keeper) hasWritten() bool { return k != nil && k.written }
