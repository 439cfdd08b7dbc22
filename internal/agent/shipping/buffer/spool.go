package buffer

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/internal/store"
)

const (
	// MinSpoolBytes is the smallest cap on a spool.
	MinSpoolBytes = 64 << 10
	// linesPerRecord is about as many bytes of lines as go into one record.
	linesPerRecord = 256 << 10
)

var spoolFormat = store.Format{Name: "rdmastat-spool", Version: 2, Mode: 0o600}

// spool is a queue of points on disk. Each point is an entry of a [store.Log], whose head is the
// oldest point that waits. docs/reference/formats.md describes the format.
type spool struct {
	Place
	log *slog.Logger
	// steps rises during long work, and so tells it from a hang.
	steps atomic.Int64

	queue *store.Log
	// old holds the points before the queue's. It is nil unless a file of format 1 waits.
	old *format1File

	codec       store.Codec
	failedReads int
	damaged     int64 // points lost to damage
}

func (s *spool) step() { s.steps.Add(1) }

func (s *spool) points() int64 { return s.queue.Next() - s.queue.Head() }

// size returns what counts towards the cap, and the part of it that waits. A file of format 1
// cannot shrink and would have to go whole, so only what waits in it counts.
func (s *spool) size() (cost, waiting int64) {
	cost, waiting = s.queue.Size()
	if s.old != nil {
		return cost + s.old.waiting, waiting + s.old.waiting
	}
	return cost, waiting
}

// open opens or creates the spool.
func (s *spool) open(maxBytes int64) (err error) {
	if err := s.checkOwner(); err != nil {
		return err
	}
	if err := s.adopt(); err != nil {
		return err
	}
	if s.queue, err = store.OpenLog(s.Path, spoolFormat, s.step); err != nil {
		return err
	}
	s.queue.MaxBytes = maxBytes
	if !s.queue.HasState() && s.points() > 0 {
		s.log.Error(fmt.Sprintf("the state of the spool %s is damaged, so some points may be sent twice", s.Path))
	}
	if err := s.openFormat1(); err != nil {
		s.close()
		return err
	}
	// A disk without room must not keep back the points that wait on it.
	if err := s.restore(); err != nil && s.points() == 0 {
		s.close()
		return err
	}
	s.recordConfig()
	s.trim(s.queue.Head())
	return nil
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
	deleted, err := s.queue.Restore()
	if err == nil && s.old != nil {
		var oldDeleted bool
		oldDeleted, err = s.old.file.Restore(spoolFormat.Mode)
		deleted = deleted || oldDeleted
	}
	if err == nil && deleted {
		s.recordConfig()
		s.log.Warn(fmt.Sprintf("the spool %s was deleted; made it again, with its %d points", s.Path, s.points()))
	}
	return err
}

// deletedPoints counts the points that wait in files which are gone.
func (s *spool) deletedPoints() int {
	points := s.queue.Deleted()
	if s.old != nil && !s.old.file.InPlace() {
		points -= s.queue.Head()
	}
	return int(points)
}

// push stores polls durably, and returns how many of their points it took before any error.
func (s *spool) push(polls [][]byte, latest time.Time) (points int, err error) {
	if err := s.restore(); err != nil {
		return 0, err
	}
	for len(polls) > 0 {
		// Polls that waited in memory share a record, or each would cost a sync.
		lines := slices.Clip(polls[0])
		polls = polls[1:]
		for len(polls) > 0 && int64(len(lines)+len(polls[0])) <= min(linesPerRecord, s.queue.SegmentSize()) {
			lines, polls = append(lines, polls[0]...), polls[1:]
		}
		if err := s.append(latest, s.pack(lines)); err != nil {
			return points, err
		}
		points += Count(lines)
	}
	return points, nil
}

// pack makes records of whole lines.
func (s *spool) pack(lines []byte) (records []store.Packed) {
	for len(lines) > 0 {
		end := min(linesPerRecord, len(lines)) - 1
		end += bytes.IndexByte(lines[end:], '\n') + 1
		records, lines = append(records, s.codec.Pack(lines[:end], int64(Count(lines[:end])))), lines[end:]
	}
	return records
}

// append makes room in any file of format 1 first, as that has the oldest points.
func (s *spool) append(latest time.Time, records []store.Packed) error {
	var room int64
	for _, r := range records {
		room += r.Size()
	}
	for cost, _ := s.size(); s.old != nil && cost+room > s.queue.MaxBytes; cost, _ = s.size() {
		s.trim(s.old.records[0].end())
	}
	return s.queue.Append(latest, records...)
}

// trim drops the points before head.
func (s *spool) trim(head int64) {
	s.queue.Trim(head)
	if s.old == nil {
		return
	}
	s.old.trim(s.queue.Head())
	if len(s.old.records) == 0 {
		// Otherwise a start after a power cut would miss the file, and report a loss.
		_ = s.queue.Sync()
		s.old.file.Remove()
		s.old = nil
	}
}

func (s *spool) close() {
	if s.old != nil {
		s.old.file.Close()
	}
	s.queue.Close()
}

// remove deletes the spool with all that it holds.
func (s *spool) remove() {
	s.trim(s.queue.Next())
	if s.checkOwner() != nil || !s.queue.IsAt(s.Path) {
		s.queue.Shrink()
		s.close()
		return
	}
	os.Remove(filepath.Join(s.Path, configName))
	s.queue.Remove()
}
