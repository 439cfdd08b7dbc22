package buffer

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
)

const (
	// MinSpoolBytes is the smallest cap on a spool.
	MinSpoolBytes = 64 << 10
	// A full spool drops a whole segment, so each is a small part of the cap.
	segmentsPerCap = 64
	minSegmentSize = 8 << 10
	maxSegmentSize = 16 << 20
	// maxIdleSize is how large a segment may stay once all of it is sent. Starting a new one for
	// each poll would cost more writes.
	maxIdleSize = 64 << 10
)

// spool is a queue of polls in a folder: a log of segments, and a state that says how far it is
// sent. Nothing is ever repaired. Reading passes over damage, and counts the points that are missing.
// docs/spool.md describes the format.
type spool struct {
	Place
	maxBytes int64
	log      *slog.Logger
	// steps rises during long work, and so tells it from a hang.
	steps atomic.Int64

	state
	saved state
	// stateFile holds the lock. It is nil while there is no room to make it.
	stateFile *os.File
	// segments are kept open, so that they can be put back if someone deletes them.
	segments []*segment

	codec       codec
	failedReads int
	damaged     int64 // points lost to damage
}

func (s *spool) statePath() string { return filepath.Join(s.Path, stateName) }

// end returns the number after the last point of a segment.
func (s *spool) end(segment int) int64 {
	if segment+1 < len(s.segments) {
		return s.segments[segment+1].first
	}
	if s.segments[segment].isFormat1() {
		return 0
	}
	return s.next
}

// size returns what counts towards the cap, and the part of it that waits.
func (s *spool) size() (cost, waiting int64) {
	for _, g := range s.segments {
		cost += g.cost()
		waiting += g.size - g.spent
	}
	return cost, waiting
}

func (s *spool) segmentSize() int64 {
	return min(max(s.maxBytes/segmentsPerCap, minSegmentSize), maxSegmentSize)
}

// push stores polls durably, and returns how many of their points it took before any error.
func (s *spool) push(polls [][]byte, latest int64) (points int, err error) {
	if err := s.restore(); err != nil {
		return 0, err
	}
	s.latest = max(s.latest, latest)
	for len(polls) > 0 {
		// Polls that waited in memory share a record, or each would cost a sync.
		lines := slices.Clip(polls[0])
		polls = polls[1:]
		for len(polls) > 0 && int64(len(lines)+len(polls[0])) <= min(maxRecordSize, s.segmentSize()) {
			lines, polls = append(lines, polls[0]...), polls[1:]
		}
		if err := s.append(s.codec.pack(lines)); err != nil {
			return points, err
		}
		points += Count(lines)
	}
	return points, nil
}

// append adds all the records to one segment, so that the cap never splits a poll.
func (s *spool) append(contents []packed) error {
	s.steps.Add(1)
	var data []byte
	next := s.next
	for _, c := range contents {
		r := record{first: next, points: c.points, length: int64(len(c.gzip)), latest: s.latest}
		data, next = append(r.appendHeader(data), c.gzip...), r.end()
	}
	s.makeRoom(int64(len(data) + stateSize))
	err := s.write(data)
	if err != nil && s.head == s.next && len(s.segments) > 0 {
		s.removeSent(0) // its room may be all that a full disk has to give
		err = s.write(data)
	}
	if err != nil {
		return err
	}
	s.next = next
	_ = s.save() // the records themselves tell a later start of it
	return nil
}

func (s *spool) write(data []byte) error {
	if len(s.segments) > 0 {
		last := s.segments[len(s.segments)-1]
		if !last.isFormat1() && last.size < s.segmentSize() {
			return last.append(data)
		}
	}
	path := filepath.Join(s.Path, segmentName(s.next))
	file, err := create(path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	s.segments = append(s.segments, &segment{file: file, path: path, first: s.next, size: int64(len(data))})
	return nil
}

// makeRoom drops the oldest points until there is room under the cap, or none are left.
func (s *spool) makeRoom(room int64) {
	for cost, _ := s.size(); cost+room > s.maxBytes && len(s.segments) > 0; cost, _ = s.size() {
		oldest := s.segments[0]
		if oldest.isFormat1() && len(oldest.records) > 0 {
			s.head = max(s.head, oldest.records[0].end())
			oldest.forget(s.head)
		} else {
			s.head = max(s.head, s.end(0))
		}
		s.removeSent(0)
	}
}

// advance lets go of the points before head.
func (s *spool) advance(head int64) {
	s.head = max(s.head, head)
	s.removeSent(maxIdleSize)
	if len(s.segments) > 0 {
		s.segments[0].forget(s.head)
	}
	_ = s.save() // a disk too full for it must not hold up delivery
}

// removeSent deletes the segments before the head, but for a last one that is smaller than keep.
func (s *spool) removeSent(keep int64) {
	for len(s.segments) > 0 && s.end(0) <= s.head {
		oldest := s.segments[0]
		if len(s.segments) == 1 && !oldest.isFormat1() && oldest.size < keep {
			oldest.records, oldest.scanned, oldest.spent = nil, oldest.size, oldest.size
			return
		}
		// Otherwise a start after a power cut would miss the segment, and report a loss.
		_ = s.sync()
		oldest.remove()
		s.segments = slices.Delete(s.segments, 0, 1)
	}
}

func (s *spool) save() error {
	if s.state == s.saved {
		return nil
	}
	_, err := s.stateFile.WriteAt(s.marshal(), 0)
	if err == nil {
		s.saved = s.state
	}
	return err
}

func (s *spool) sync() error {
	if err := s.save(); err != nil {
		return err
	}
	return s.stateFile.Sync()
}

func (s *spool) close() {
	for _, g := range s.segments {
		g.file.Close()
	}
	s.stateFile.Close()
}

// remove deletes the spool with all that it holds.
func (s *spool) remove() {
	s.head = s.next
	s.removeSent(0)
	if s.checkOwner() == nil && isAt(s.stateFile, s.statePath()) {
		os.Remove(filepath.Join(s.Path, configName))
		os.Remove(s.statePath())
		os.Remove(s.Path)
	}
	s.close()
}
