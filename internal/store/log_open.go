package store

import (
	"io"
	"path/filepath"
)

// OpenLog opens a log for writing, or fails with [ErrLocked]. One that does not exist is made by
// Append or Restore. Long work calls progress now and then, so that it can be told from a hang.
func OpenLog(dir string, format Format, progress func()) (*Log, error) {
	l := &Log{dir: dir, format: format, progress: progress}
	if err := l.open(); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// open reads only the headers of the first and the last segment, so damage shows when its turn comes.
func (l *Log) open() (err error) {
	l.stateFile, err = OpenLocked(filepath.Join(l.dir, StateName), 0)
	if err == nil {
		l.logState, l.hasState, err = l.format.readState(l.stateFile)
		l.saved = l.logState
	}
	if err != nil && !IsMissing(err) {
		return err
	}
	firsts, err := listSegments(l.dir)
	if err != nil || len(firsts) == 0 {
		return err
	}
	for _, first := range firsts {
		g := &segment{first: first}
		if g.file, err = OpenLocked(segmentPath(l.dir, first), 0); err != nil {
			return err
		}
		l.segments = append(l.segments, g)
		if g.size, err = g.file.Seek(0, io.SeekEnd); err != nil {
			return err
		}
		l.progress()
	}
	l.findEnd(l.segments[len(l.segments)-1])
	if !l.hasState {
		l.head = firsts[0]
	}
	_ = l.segments[0].scan(l.segments[0].file) // Each tries again
	return nil
}

// findEnd takes in the records that are newer than the state, and goes on writing after them.
// What follows the last whole one is a write that a crash cut short.
func (l *Log) findEnd(last *segment) {
	l.next = max(l.next, last.first)
	scratch := *last
	if scratch.scan(last.file) != nil {
		// What cannot be read now is not overwritten.
		_ = scratch.scan(ZeroBadPages(last.file))
	} else {
		last.size = 0
	}
	for i, h := range scratch.headers {
		if i == 0 {
			l.lastBegan = h.time
		}
		l.next, l.latest = max(l.next, h.end()), max(l.latest, h.time)
		last.size = max(last.size, h.offset+h.length)
	}
	_ = last.file.Truncate(last.size) // or else the next records overwrite it
}

// HasState is false for a new log and one whose state is damaged, until Restore. The head is then
// at the start of the oldest segment.
func (l *Log) HasState() bool { return l.hasState }

// Rewind moves the head back, to count entries that the caller keeps elsewhere. They have numbers below 0.
func (l *Log) Rewind(head int64) { l.head = min(l.head, head) }

// Restore makes the files that the log lacks, and reports whether someone had deleted any.
func (l *Log) Restore() (deleted bool, err error) {
	deleted = l.stateFile != nil && !l.stateFile.InPlace()
	if err := l.restoreState(); err != nil {
		return false, err
	}
	for _, g := range l.segments {
		restored, err := g.file.Restore(l.format.Mode)
		if err != nil {
			return false, err
		}
		deleted = deleted || restored
		l.progress()
	}
	return deleted, nil
}

func (l *Log) restoreState() error {
	switch inPlace := l.stateFile.InPlace(); {
	case inPlace && l.hasState:
		return nil
	case inPlace:
		if _, err := l.stateFile.WriteAt(l.format.marshal(l.logState), 0); err != nil {
			return err
		}
		if err := l.stateFile.Truncate(l.format.stateSize()); err != nil {
			return err
		}
	default:
		file, err := l.create(filepath.Join(l.dir, StateName), l.format.marshal(l.logState))
		if err != nil {
			return err
		}
		l.stateFile.Close()
		l.stateFile = file
	}
	l.saved, l.hasState = l.logState, true
	return nil
}

// Deleted counts the entries whose files someone has deleted. Close loses them.
func (l *Log) Deleted() (entries int64) {
	for i, g := range l.segments {
		if !g.file.InPlace() {
			entries += l.end(i) - max(g.first, l.head)
		}
	}
	return entries
}
