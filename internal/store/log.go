package store

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	// A segment is deleted whole, so each holds a small part of what the limits allow.
	segmentsPerLimit = 64
	minSegmentSize   = 8 << 10
	maxSegmentSize   = 16 << 20
	// maxIdleSize is how large the last segment may stay once all of it is trimmed. Starting a new
	// one for each record would cost more writes.
	maxIdleSize = 64 << 10
)

// Log is an append-only log in a directory: segments of checksummed records, and a state. A record
// holds one or more entries, which are numbered without gaps, so a reader can count what damage has
// cost. Nothing is ever repaired. docs/reference/formats.md describes the files.
//
// A Log is the one writer, and is for one goroutine. Other processes use [ReadLog]. Any call can
// hang with the disk.
type Log struct {
	// MaxBytes and MaxAge, unless that is 0, are enforced by each Append. The newest records stay,
	// whatever their size.
	MaxBytes int64
	MaxAge   time.Duration
	// KeepExpired puts off deleting by MaxAge.
	KeepExpired bool
	// Lazy leaves it to SyncRecords to make the last segment's records durable.
	Lazy bool

	dir      string
	format   Format
	progress func()

	logState
	saved    logState
	hasState bool
	// stateFile is nil until the log is first written.
	stateFile *LockedFile
	// segments are kept open, so that they can be restored if someone deletes them.
	segments []*segment
	// lastBegan is the time of the last segment's first record.
	lastBegan int64
	codec     Codec
}

// Head returns the number of the oldest entry.
func (l *Log) Head() int64 { return l.head }

// Next returns the number that the next entry will get.
func (l *Log) Next() int64 { return l.next }

// Newest returns the number of the first entry of the last segment, or Next if there is none.
func (l *Log) Newest() int64 {
	if len(l.segments) == 0 {
		return l.next
	}
	return l.segments[len(l.segments)-1].first
}

// Latest returns the latest time that the log was ever given.
func (l *Log) Latest() time.Time { return fromNanos(l.latest) }

// NoteTime moves Latest forward, and never back.
func (l *Log) NoteTime(t time.Time) { l.latest = max(l.latest, toNanos(t)) }

// Size returns the bytes that count towards MaxBytes, and those of the records from the head on.
func (l *Log) Size() (total, live int64) {
	total = l.format.stateSize()
	for _, g := range l.segments {
		total += g.size
		live += g.size - g.trimmed
	}
	return total, live
}

// SegmentSize returns the size from which a segment takes no more records.
func (l *Log) SegmentSize() int64 {
	return min(max(l.MaxBytes/segmentsPerLimit, minSegmentSize), maxSegmentSize)
}

// end returns the number after the last entry of a segment.
func (l *Log) end(segment int) int64 {
	if segment+1 < len(l.segments) {
		return l.segments[segment+1].first
	}
	return l.next
}

// Append adds records durably, or with an error none. They share a segment, so they are deleted together.
func (l *Log) Append(now time.Time, records ...Packed) error {
	l.progress()
	if l.stateFile == nil {
		if _, err := l.Restore(); err != nil {
			return err
		}
	}
	l.NoteTime(now)
	var data []byte
	next := l.next
	for _, p := range records {
		h := header{first: next, entries: p.Entries, length: int64(len(p.gzip)), time: l.latest}
		if h.entries < 1 || h.length > MaxRecordSize {
			return errors.New("a record has no entry or is too large")
		}
		data, next = append(h.appendTo(data), p.gzip...), h.end()
	}
	for len(l.segments) > 0 && (l.lacksRoom(len(data)) || l.oldestExpired(now)) {
		l.head = max(l.head, l.end(0))
		l.removeTrimmed(0)
	}
	err := l.write(data)
	if err != nil && l.head == l.next && len(l.segments) > 0 {
		l.removeTrimmed(0) // its room may be all that a full disk has to give
		err = l.write(data)
	}
	if err != nil {
		return err
	}
	l.next = next
	if !l.Lazy {
		_ = l.save() // a later start finds the records without it
	}
	return nil
}

func (l *Log) lacksRoom(size int) bool {
	total, _ := l.Size()
	return total+int64(size) > l.MaxBytes
}

func (l *Log) oldestExpired(now time.Time) bool {
	g := l.segments[0]
	if l.MaxAge == 0 || l.KeepExpired || g.scan(g.file) != nil {
		return false
	}
	return len(g.headers) == 0 || toNanos(now)-g.headers[len(g.headers)-1].time > int64(l.MaxAge)
}

func (l *Log) write(data []byte) error {
	if len(l.segments) > 0 {
		last := l.segments[len(l.segments)-1]
		recent := l.MaxAge == 0 || l.latest-l.lastBegan < int64(l.MaxAge/segmentsPerLimit)
		// An empty one has the name that a new one would get.
		if last.size < l.SegmentSize() && recent || last.first == l.next {
			return last.append(data, l.Lazy)
		}
		_ = l.syncLast() // if that fails, a new file may still work
	}
	file, err := l.create(segmentPath(l.dir, l.next), data)
	if err != nil {
		return err
	}
	l.segments = append(l.segments, &segment{file: file, first: l.next, size: int64(len(data))})
	l.lastBegan = l.latest
	return nil
}

// Each visits the intact records that end after from, until visit returns false. A read that fails
// ends it, unless skipBadPages is set.
func (l *Log) Each(from int64, skipBadPages bool, visit func(Record) bool) error {
	for i, g := range l.segments {
		var file io.ReaderAt = g.file
		if skipBadPages {
			file = ZeroBadPages(file)
		}
		if i > 0 {
			g = new(*g) // its headers are not kept
		}
		if err := g.scan(file); err != nil {
			return err
		}
		for _, h := range g.headers {
			if h.end() <= from || h.end() > l.end(i) {
				continue
			}
			l.progress()
			r, err := h.read(file, &l.codec)
			if err != nil {
				return err
			}
			if r.Data == nil {
				continue
			}
			if !visit(r) {
				return nil
			}
			from = h.end()
		}
	}
	return nil
}

// Trim drops the entries before head. It has no error, since it must work on a full disk too.
func (l *Log) Trim(head int64) {
	l.head = max(l.head, head)
	l.removeTrimmed(maxIdleSize)
	if len(l.segments) > 0 {
		l.segments[0].trim(l.head)
	}
	_ = l.save()
}

// Shrink also deletes a last segment that Trim has kept for the next records.
func (l *Log) Shrink() { l.removeTrimmed(0) }

// removeTrimmed deletes the segments before the head, but for a last one that is smaller than keep.
func (l *Log) removeTrimmed(keep int64) {
	for len(l.segments) > 0 && l.end(0) <= l.head {
		oldest := l.segments[0]
		if len(l.segments) == 1 && oldest.size < keep {
			oldest.headers, oldest.scanned, oldest.trimmed = nil, oldest.size, oldest.size
			return
		}
		// Otherwise a start after a power cut would miss the segment, and report a loss.
		_ = l.Sync()
		oldest.file.Remove() // if it stays, the next start removes it
		l.segments = slices.Delete(l.segments, 0, 1)
	}
}

func (l *Log) save() error {
	switch {
	case l.stateFile == nil:
		return os.ErrNotExist
	case l.logState == l.saved:
		return nil
	}
	_, err := l.stateFile.WriteAt(l.format.marshal(l.logState), 0)
	if err == nil {
		l.saved = l.logState
	}
	return err
}

// Sync makes the head and the records durable.
func (l *Log) Sync() error {
	if err := l.SyncRecords(); err != nil {
		return err
	}
	return l.stateFile.Sync()
}

// SyncRecords makes the records durable, and only then counts them in the state. A state that is
// ahead of them would make a power cut look like damage.
func (l *Log) SyncRecords() error {
	err := l.syncLast()
	return errors.Join(err, l.save())
}

func (l *Log) syncLast() error {
	if !l.Lazy || len(l.segments) == 0 {
		return nil
	}
	return l.segments[len(l.segments)-1].file.Sync()
}

func (l *Log) create(path string, content []byte) (*LockedFile, error) {
	if l.format.Shared {
		makeSharedDirectory(l.dir, l.format.Mode)
	}
	file, err := createLocked(path, bytes.NewReader(content), l.format.Mode)
	if err == nil && l.format.Shared {
		share(file.File, l.format.Mode)
	}
	return file, err
}

// IsAt reports whether dir leads to the log's directory.
func (l *Log) IsAt(dir string) bool {
	return l.stateFile != nil && isAt(l.stateFile.File, filepath.Join(dir, StateName))
}

// Close leaves the log to the next writer.
func (l *Log) Close() {
	for _, g := range l.segments {
		g.file.Close()
	}
	l.stateFile.Close()
}

// Remove deletes and closes the log, and its directory if that is then empty.
func (l *Log) Remove() {
	l.head = l.next
	l.Shrink()
	if l.stateFile.InPlace() {
		l.stateFile.Remove()
		os.Remove(l.dir)
	}
	l.Close()
}
