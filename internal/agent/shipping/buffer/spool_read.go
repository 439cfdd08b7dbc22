package buffer

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/rdmastat/rdmastat/internal/store"
)

// readAttempts is how often reading may fail before the page counts as damaged.
const readAttempts = 3

// each visits the intact records from the head on, until visit returns false. It cuts the lines
// that were sent off the first, which then has no Packed.
func (s *spool) each(visit func(store.Record) bool) error {
	// A disk that fails as a whole may come back, but one bad sector must not block the rest.
	skipBadPages := s.failedReads >= readAttempts && s.queue.Sync() == nil
	head, more := s.queue.Head(), true
	visitWaiting := func(r store.Record) bool {
		if !holdsLines(r.Data, r.Entries) {
			return true
		}
		if r.First < head {
			_, r.Data = Cut(r.Data, int(head-r.First))
			r.First, r.Packed = head, store.Packed{}
		}
		more = visit(r)
		return more
	}
	if s.old != nil {
		if err := s.eachOfFormat1(skipBadPages, visitWaiting); err != nil || !more {
			return err
		}
	}
	return s.queue.Each(head, skipBadPages, visitWaiting)
}

func holdsLines(data []byte, count int64) bool {
	return bytes.HasSuffix(data, []byte{'\n'}) && int64(Count(data)) == count
}

// peek returns up to n points from the head on. It first moves the head past any that are lost,
// and ends before the next such gap.
func (s *spool) peek(n int) (lines []byte, err error) {
	first, taken := s.queue.Next(), 0
	err = s.each(func(r store.Record) bool {
		if taken == 0 {
			first = r.First
		}
		if r.First != first+int64(taken) {
			return false
		}
		more, _ := Cut(r.Data, n-taken)
		lines, taken = append(lines, more...), taken+Count(more)
		return taken < n
	})
	if err != nil && taken == 0 {
		s.failedReads++
		return nil, err
	}
	s.failedReads = 0
	if lost := first - s.queue.Head(); lost > 0 {
		s.reportLoss(lost)
		s.trim(first)
	}
	return lines, nil
}

func (s *spool) reportLoss(points int64) {
	s.damaged += points
	s.log.Error(fmt.Sprintf("the spool %s is damaged: %d points are lost, and the others are kept", s.Path, points))
}

// copyFrom appends what waits in another spool, a segment's worth at a time.
func (s *spool) copyFrom(from *spool) error {
	var (
		batch    []store.Packed
		size     int64
		writeErr error
	)
	latest, before := from.queue.Latest(), s.queue.Next()
	s.queue.NoteTime(latest)
	err := from.each(func(r store.Record) bool {
		records := []store.Packed{r.Packed}
		if r.First < 0 || r.Entries == 0 { // of format 1, or partly sent
			records = s.pack(r.Data)
		}
		for _, p := range records {
			batch, size = append(batch, p), size+p.Size()
		}
		if size >= s.queue.SegmentSize() {
			writeErr = s.append(latest, batch)
			batch, size = nil, 0
		}
		return writeErr == nil
	})
	if len(batch) > 0 {
		writeErr = s.append(latest, batch)
	}
	if err != nil || writeErr != nil {
		return cmp.Or(err, writeErr)
	}
	if missing := from.points() - (s.queue.Next() - before); missing > 0 {
		from.reportLoss(missing)
	}
	return nil
}
