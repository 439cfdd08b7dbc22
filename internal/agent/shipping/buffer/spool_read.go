package buffer

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
)

// readAttempts is how often reading may fail before the page counts as damaged.
const readAttempts = 3

// content is a sound record, with the lines in it that still wait.
type content struct {
	packed
	// first is the number of the first point of lines.
	first int64
	lines []byte
}

// each visits the sound records from the head on, until visit returns false.
func (s *spool) each(visit func(content) bool) error {
	// A disk that fails as a whole may come back, but one bad sector must not block the rest.
	forgive := s.failedReads >= readAttempts && s.sync() == nil
	from := s.head
	for i, g := range s.segments {
		var file io.ReaderAt = g.file
		if forgive {
			file = forgiving{file}
		}
		if i > 0 {
			scratch := *g
			g = &scratch
		}
		if err := g.scan(file); err != nil {
			return err
		}
		for _, r := range g.records {
			if r.end() <= from || r.end() > s.end(i) {
				continue
			}
			s.steps.Add(1)
			data, err := readAt(file, r.offset, r.length)
			if err != nil {
				return err
			}
			lines, ok := s.codec.unpack(bytes.NewReader(data), r.points)
			if !ok {
				continue
			}
			_, lines = Cut(lines, int(from-r.first))
			if !visit(content{packed{r.points, data}, max(from, r.first), lines}) {
				return nil
			}
			from = r.end()
		}
	}
	return nil
}

// peek returns up to n points from the head on. It first moves the head past any that are lost,
// and ends before the next such gap.
func (s *spool) peek(n int) (lines []byte, err error) {
	first, taken := s.next, 0
	err = s.each(func(c content) bool {
		if taken == 0 {
			first = c.first
		}
		if c.first != first+int64(taken) {
			return false
		}
		more, _ := Cut(c.lines, n-taken)
		lines, taken = append(lines, more...), taken+Count(more)
		return taken < n
	})
	if err != nil && taken == 0 {
		s.failedReads++
		return nil, err
	}
	s.failedReads = 0
	if first > s.head {
		s.reportLoss(first - s.head)
		s.advance(first)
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
		batch    []packed
		size     int
		writeErr error
	)
	s.latest = max(s.latest, from.latest)
	before := s.next
	err := from.each(func(c content) bool {
		if int64(Count(c.lines)) == c.points {
			batch = append(batch, c.packed)
		} else {
			batch = append(batch, s.codec.pack(c.lines)...)
		}
		size += len(c.gzip)
		if int64(size) >= s.segmentSize() {
			writeErr = s.append(batch)
			batch, size = nil, 0
		}
		return writeErr == nil
	})
	if len(batch) > 0 {
		writeErr = s.append(batch)
	}
	if err != nil || writeErr != nil {
		return cmp.Or(err, writeErr)
	}
	missing := from.next - from.head - (s.next - before)
	if missing > 0 {
		from.reportLoss(missing)
	}
	return nil
}
