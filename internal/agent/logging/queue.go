package logging

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
)

const (
	// maxQueued is the most that waits for a blocked writer.
	maxQueued = 256 << 10
	// maxWriteWait lets a healthy writer keep the log in step with the rest of the output.
	maxWriteWait = 100 * time.Millisecond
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

	mu       sync.Mutex
	lines    bytes.Buffer
	notices  *slog.Logger // writes to lines
	dropped  int
	draining *guard.Call // nil unless drain runs
	began    time.Time   // when it began
}

func (q *queue) Write(line []byte) (int, error) {
	q.mu.Lock()
	if q.dropped > 0 || q.lines.Len()+len(line) > maxQueued {
		q.dropped++
	} else {
		q.lines.Write(line)
	}
	if q.draining == nil {
		q.draining, q.began = guard.Go(q.drain), time.Now()
	}
	left := maxWriteWait - time.Since(q.began)
	q.mu.Unlock()
	q.flush(left)
	return len(line), nil
}

func (q *queue) drain() error {
	for lines := q.take(); lines != nil; lines = q.take() {
		// A pipe keeps a short write whole among those of others.
		for line := range bytes.Lines(lines) {
			_, _ = q.w.Write(line) // there is nowhere to report it
		}
	}
	return nil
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
		q.draining = nil
		return nil
	}
	return lines
}

func (q *queue) flush(maxWait time.Duration) {
	q.mu.Lock()
	draining := q.draining
	q.mu.Unlock()
	_ = draining.Wait(context.Background(), maxWait)
}
