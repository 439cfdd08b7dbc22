package logging

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"
)

const (
	// maxQueued is the most that waits for a blocked writer.
	maxQueued = 256 << 10
	// patience lets a healthy writer keep the log in step with the rest of the output.
	patience = 100 * time.Millisecond
)

// NewQueued is [New] for a writer that may block, as a full pipe does. Lines then wait in a queue,
// and past its limit are dropped and counted. flush waits for the queue, for so long at most.
func NewQueued(w io.Writer, level slog.Leveler, timestamps bool) (log *slog.Logger, flush func(time.Duration)) {
	q := &queue{w: w}
	q.notices = New(&q.lines, slog.LevelWarn, timestamps)
	return New(q, level, timestamps), q.flush
}

type queue struct {
	w io.Writer

	mu      sync.Mutex
	lines   bytes.Buffer
	notices *slog.Logger // writes to lines
	dropped int
	drained chan struct{} // nil unless drain runs
	began   time.Time     // when it did
}

func (q *queue) Write(line []byte) (int, error) {
	q.mu.Lock()
	if q.dropped > 0 || q.lines.Len()+len(line) > maxQueued {
		q.dropped++
	} else {
		q.lines.Write(line)
	}
	if q.drained == nil {
		q.drained, q.began = make(chan struct{}), time.Now()
		go q.drain()
	}
	left := patience - time.Since(q.began)
	q.mu.Unlock()
	q.flush(left)
	return len(line), nil
}

func (q *queue) drain() {
	for lines := q.take(); lines != nil; lines = q.take() {
		// A pipe keeps a short write whole among those of others.
		for line := range bytes.Lines(lines) {
			_, _ = q.w.Write(line) // there is nowhere to report it
		}
	}
}

// take returns what waits, or with nil ends the drain.
func (q *queue) take() []byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.dropped > 0 {
		q.notices.Warn(fmt.Sprintf("the log was blocked, and %d of its lines were dropped here", q.dropped))
	}
	lines := q.lines.Bytes()
	q.lines, q.dropped = bytes.Buffer{}, 0
	if len(lines) == 0 {
		close(q.drained)
		q.drained = nil
		return nil
	}
	return lines
}

func (q *queue) flush(maxWait time.Duration) {
	q.mu.Lock()
	drained := q.drained
	q.mu.Unlock()
	if drained == nil {
		return
	}
	select {
	case <-drained:
	case <-time.After(maxWait):
	}
}
