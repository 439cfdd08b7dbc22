package buffer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/rdmastat/rdmastat/internal/store"
)

// open opens or creates the spool. It reads the newest segment's headers and no other, so damage
// shows when its turn comes.
func (s *spool) open() (err error) {
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if err := s.checkOwner(); err != nil {
		return err
	}
	if err := s.adopt(); err != nil {
		return err
	}
	saved, err := s.readState()
	if err != nil {
		return err
	}
	s.state, err = parseState(saved)
	known := err == nil
	if !known && !errors.Is(err, errStateDamaged) {
		return err
	}
	s.saved = s.state
	if err := s.openFormat1(known); err != nil {
		return err
	}
	if err := s.openSegments(); err != nil {
		return err
	}
	if !known && len(s.segments) > 0 {
		s.head = s.segments[0].first
	}
	if !known && slices.ContainsFunc(s.segments, func(g *segment) bool { return !g.isFormat1() }) {
		s.log.Error(fmt.Sprintf("the state of the spool %s is damaged, so some points may be sent twice", s.Path))
	}

	err = s.restore()
	if err == nil && !known {
		_, err = s.stateFile.WriteAt(s.marshal(), 0)
	}
	if err == nil {
		err = s.stateFile.Truncate(int64(stateSize))
	}
	// A disk without room must not keep back the points that wait on it.
	if err != nil && s.head == s.next {
		return err
	}
	if len(s.segments) > 0 {
		_ = s.segments[0].scan(s.segments[0].file) // sending tries again
	}
	s.sign()
	s.advance(s.head)
	return nil
}

// readState takes the lock, if the spool has been made.
func (s *spool) readState() (saved []byte, err error) {
	s.stateFile, err = openLocked(s.statePath(), 0)
	if store.IsMissing(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return readAt(forgiving{s.stateFile}, 0, pageSize)
}

func (s *spool) openSegments() error {
	entries, err := os.ReadDir(s.Path)
	if err != nil && !store.IsMissing(err) {
		return err
	}
	for _, entry := range entries {
		first, ok := parseSegmentName(entry.Name())
		if !ok {
			continue
		}
		g := &segment{path: filepath.Join(s.Path, entry.Name()), first: first}
		if g.file, err = openLocked(g.path, 0); err != nil {
			return err
		}
		s.segments = append(s.segments, g)
		if g.size, err = g.file.Seek(0, io.SeekEnd); err != nil {
			return err
		}
		s.steps.Add(1)
	}
	if len(s.segments) > 0 {
		s.findEnd(s.segments[len(s.segments)-1])
	}
	return nil
}

// findEnd takes in the records that are newer than the state, and goes on writing after them.
// What follows the last whole one is a write that a crash cut short.
func (s *spool) findEnd(last *segment) {
	if last.isFormat1() {
		return
	}
	s.next = max(s.next, last.first)
	scratch := *last
	if scratch.scan(last.file) != nil {
		// What cannot be read now is not overwritten.
		_ = scratch.scan(forgiving{last.file})
	} else {
		last.size = 0
	}
	for _, r := range scratch.records {
		s.next, s.latest = max(s.next, r.end()), max(s.latest, r.latest)
		last.size = max(last.size, r.offset+r.length)
	}
	_ = last.file.Truncate(last.size) // or else the next records overwrite it
}

// restore makes the files that the spool lacks: at first, and after someone has deleted them.
func (s *spool) restore() error {
	// systemd hands a state directory to its service's user, also while another program uses it.
	if err := s.checkOwner(); err != nil {
		return err
	}
	if err := s.moveFormat1(); err != nil {
		return err
	}
	deleted := false
	if !isAt(s.stateFile, s.statePath()) {
		file, err := create(s.statePath(), bytes.NewReader(s.marshal()))
		if err != nil {
			return err
		}
		deleted = s.stateFile != nil
		s.stateFile.Close()
		s.stateFile, s.saved = file, s.state
	}
	for _, g := range s.segments {
		if isAt(g.file, g.path) {
			continue
		}
		file, err := create(g.path, io.NewSectionReader(forgiving{g.file}, 0, math.MaxInt64))
		if err != nil {
			return err
		}
		g.file.Close()
		g.file, deleted = file, true
		s.steps.Add(1)
	}
	if deleted {
		s.sign()
		s.log.Warn(fmt.Sprintf("the spool %s was deleted; made it again, with its %d points", s.Path, s.next-s.head))
	}
	return nil
}

// deletedPoints counts the points that wait in files which are gone.
func (s *spool) deletedPoints() (points int) {
	for i, g := range s.segments {
		if !isAt(g.file, g.path) {
			points += int(s.end(i) - max(g.first, s.head))
		}
	}
	return points
}
