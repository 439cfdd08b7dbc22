package history

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/store"
)

const (
	// maxStepBack is the most that a clock is taken to have been wrong by, which is the widest time zone.
	// Reading goes on for so long after a window, in case the clock went back into it.
	maxStepBack = 14 * time.Hour
	// jobTail is the time before a job's end that its window always has. PyTorch reports a loss after 10 minutes.
	jobTail = 15 * time.Minute
)

// Source visits a history's records in the order of their writing, from a time on or earlier.
type Source func(since time.Time, visit func(store.Record) bool) error

// OnDisk returns the history in a state directory. The daemon may be writing it meanwhile.
func OnDisk(stateDirectory string) Source {
	return func(since time.Time, visit func(store.Record) bool) error {
		dir := Directory(stateDirectory)
		if err := store.ReadLog(dir, logFormat, since, visit); err != nil {
			return fmt.Errorf("the history in %s cannot be read: %w", dir, err)
		}
		return nil
	}
}

// Query asks for a window.
type Query struct {
	Now, Since, Until time.Time
	// Wants picks devices, unless it is nil. What is about the whole host is always there.
	Wants func(device string) bool
}

// Read returns a window. Its Host is empty if the source has no poll near it.
func (s Source) Read(q Query) (*view.History, error) {
	q.Now, q.Since, q.Until = justBefore(q.Now), justBefore(q.Since), justBefore(q.Until)
	// What is news in the window depends on the poll before it, which after a gap lies far back.
	const year = 365 * 24 * time.Hour
	for back := repeatInterval + 2*errorsQuiet; ; back *= 16 {
		from := q.Since.Add(-back)
		if back > year {
			from = time.Time{}
		}
		r := newReader(q)
		mustGoBack := func() bool { return r.layout == nil && !from.IsZero() }
		err := s(from, func(record store.Record) bool {
			return (record.Time.Before(q.Since) || !mustGoBack()) && r.next(record.Data)
		})
		if err != nil {
			return nil, err
		}
		if !mustGoBack() {
			return r.finish(), nil
		}
	}
}

// IsEmpty reports whether the source has no record at all.
func (s Source) IsEmpty() (bool, error) {
	empty := true
	err := s(time.Time{}, func(store.Record) bool {
		empty = false
		return false
	})
	return empty, err
}

// Job returns the window from when a job first held a device until it last did, or until now if it
// may still. That is never shorter than jobTail. Both times are zero if the job was not seen.
func (s Source) Job(id string, now time.Time) (since, until time.Time, err error) {
	var (
		checksum uint32
		holds    bool
		lastHeld time.Time
	)
	err = s(time.Time{}, func(stored store.Record) bool {
		r, ok := parseRecord(stored.Data)
		if !ok {
			return true
		}
		var o ongoing
		if r.ongoingSum != checksum && json.Unmarshal(r.ongoing, &o) == nil {
			began, found := o.findJob(id)
			if found && (since.IsZero() || began.Before(since)) {
				since = began
			}
			if holds && !found && len(o.Unlisted) > 0 && r.number == 0 {
				return true // a process may not have the owners in its first poll
			}
			if holds && !found {
				until = r.end()
			}
			checksum, holds = r.ongoingSum, found
		}
		if holds && r.ongoingSum == checksum {
			lastHeld = r.time
		}
		return true
	})
	if err != nil || since.IsZero() {
		return time.Time{}, time.Time{}, err
	}
	if holds {
		until = now
	}
	since = earliest(since, earliest(lastHeld, until).Add(-jobTail))
	return since, until, nil
}

func (o *ongoing) findJob(id string) (began time.Time, found bool) {
	for _, e := range o.Events {
		if e.Kind != node.EventOwnerBegan || e.Holder.Job != id {
			continue
		}
		if e.From.IsZero() {
			e.From = e.To
		}
		if !found || e.From.Before(began) {
			began, found = e.From, true
		}
	}
	return began, found
}
