package store

import (
	"io"
	"os"
	"path/filepath"
	"time"
)

// ReadLog visits the records of a log from a time on, until visit returns false. Entries that damage
// has cost come as a record without Data or Time. A log that does not exist is empty.
//
// It takes no lock and writes nothing, so the log's writer may be at work meanwhile. It reads what
// the files hold, which can begin before the writer's head.
func ReadLog(dir string, format Format, since time.Time, visit func(Record) bool) error {
	// The state comes first: every entry that it counts is in the segments by then.
	state, err := readStateAt(dir, format)
	if err != nil {
		return err
	}
	firsts, err := listSegments(dir)
	if err != nil {
		return err
	}
	r := logReader{since: toNanos(since), visit: visit, next: -1}
	for i, first := range firsts {
		if i+1 < len(firsts) && beginsBefore(segmentPath(dir, firsts[i+1]), r.since) {
			continue
		}
		if err := r.readSegment(segmentPath(dir, first), first); err != nil || r.stopped {
			return err
		}
	}
	r.skipTo(state.next)
	return nil
}

func readStateAt(dir string, format Format) (logState, error) {
	file, err := Open(filepath.Join(dir, StateName), os.O_RDONLY, 0)
	if IsMissing(err) {
		return logState{}, nil
	} else if err != nil {
		return logState{}, err
	}
	defer file.Close()
	state, _, err := format.readState(file)
	return state, err
}

// beginsBefore reports whether a segment's first record is older than a time. Times never go back,
// so then all earlier segments are older too.
func beginsBefore(path string, nanos int64) bool {
	file, err := Open(path, os.O_RDONLY, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	h, ok, _ := readHeader(file, 0)
	return ok && h.time < nanos
}

type logReader struct {
	since   int64
	visit   func(Record) bool
	stopped bool
	// next is the number of the entry that is due, or -1 before the first segment.
	next  int64
	codec Codec
}

func (r *logReader) readSegment(path string, first int64) error {
	opened, err := Open(path, os.O_RDONLY, 0)
	if IsMissing(err) { // the writer has just deleted it
		return nil
	} else if err != nil {
		return err
	}
	defer opened.Close()
	if r.next < 0 {
		r.next = first
	}
	var g segment
	if g.size, err = opened.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	file := ZeroBadPages(opened)
	if err := g.scan(file); err != nil {
		return err
	}
	for _, h := range g.headers {
		if r.stopped || h.first < r.next {
			continue
		}
		if h.time < r.since {
			r.next = h.end()
			continue
		}
		record, err := h.read(file, &r.codec)
		if err != nil {
			return err
		}
		if record.Data != nil {
			r.skipTo(h.first)
			r.emit(record)
		}
	}
	return nil
}

// skipTo reports the entries before a number as lost, if they have not come.
func (r *logReader) skipTo(number int64) {
	if r.next >= 0 && r.next < number {
		r.emit(Record{First: r.next, Packed: Packed{Entries: number - r.next}})
	}
}

func (r *logReader) emit(record Record) {
	r.next = record.First + record.Entries
	r.stopped = r.stopped || !r.visit(record)
}
