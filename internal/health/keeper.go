package health

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

const (
	// diskPatience is the longest wait for the state file, at the start and at the end.
	diskPatience = 2 * time.Second
	// visitInterval is the least time between two writes, and the pace of looking for requests.
	visitInterval = 2 * time.Second
)

var errDiskLate = errors.New("the disk does not answer")

// keeper works on the state file in the background, one call at a time, so that no disk holds up a poll.
type keeper struct {
	file *stateFile
	// underway is nil unless a call is, which then owns the file.
	underway       chan outcome
	saved, visited moment
	// superseded says that the engine has a later memory than the file.
	superseded bool
	// trouble is the last thing that went wrong.
	trouble error
}

type outcome struct {
	saved  *snapshot
	forget []string
	wrote  bool
	err    error
}

func (k *keeper) start(call func(*stateFile) outcome) {
	done := make(chan outcome, 1)
	k.underway = done
	go func() { done <- call(k.file) }()
}

func (k *keeper) idle() bool { return k.underway == nil }

// collect returns what the last call found, if it has ended. The first one loads the file.
func (k *keeper) collect(first bool) outcome {
	switch {
	case k == nil:
		return outcome{}
	case !first:
		return k.await(0)
	}
	k.start(func(f *stateFile) outcome {
		saved, err := f.load()
		return outcome{saved: saved, forget: f.requests(), err: err}
	})
	return k.await(diskPatience)
}

func (k *keeper) await(patience time.Duration) (o outcome) {
	if k.idle() || patience == 0 && len(k.underway) == 0 {
		return o
	}
	select {
	case o = <-k.underway:
		k.underway = nil
	case <-time.After(cmp.Or(patience, diskPatience)):
		o.err = errDiskLate
	}
	if o.err != nil {
		k.trouble = fmt.Errorf("the state file %s: %w", k.file.path, o.err)
	} else if errors.Is(k.trouble, errDiskLate) || o.wrote {
		k.trouble = nil
	}
	if k.superseded {
		o.saved = nil
	}
	return o
}

// due reports whether it is time for a visit.
func (k *keeper) due(now moment) bool { return k != nil && k.idle() && now-k.visited >= visitInterval }

// visit writes the content, unless that is nil, and fetches any requests.
func (k *keeper) visit(now moment, content []byte) {
	k.visited = now
	if content != nil {
		k.saved = now
	}
	k.start(func(f *stateFile) (o outcome) {
		if content != nil {
			o.err, o.wrote = f.write(content), true
		} else {
			o.err = f.own()
		}
		if f.lock != nil {
			o.forget = f.requests()
		}
		return o
	})
}

func (k *keeper) close(content []byte) error {
	if k == nil {
		return nil
	}
	earlier := k.underway
	k.start(func(f *stateFile) (o outcome) {
		defer f.release()
		// A memory that has only now been loaded must not be overwritten by one that never had it.
		if earlier != nil && (<-earlier).saved != nil && !k.superseded {
			return o
		}
		if content != nil {
			o.err = f.write(content)
		}
		return o
	})
	if k.await(diskPatience).err != nil {
		return k.trouble
	}
	return nil
}
