// Package shipping carries polls from a buffer to a database: in batches, on a jittered
// schedule, and again and again until the database has answered for good.
package shipping

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/internal/agent/shipping/buffer"
	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/serializers/influx"
	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/outputs"
)

// Settings are all that a reload can change.
type Settings struct {
	Sender        outputs.Sender
	Log           *slog.Logger
	Limits        buffer.Limits
	BatchSize     int
	FlushInterval time.Duration
	FlushJitter   time.Duration
}

// Stats count points, except for Retries, which counts failed attempts.
type Stats struct {
	buffer.Stats
	Written, Rejected, Retries int64
}

// Shipper serves one output. Its methods are for one goroutine.
type Shipper struct {
	settings atomic.Pointer[Settings]
	buffer   buffer.Buffer

	written, rejected, retries atomic.Int64
	// newest is a line of the latest poll, which can show that the server works when older ones fail.
	newest atomic.Pointer[[]byte]

	// The writing side.
	lines       []byte
	encodingLog guard.Throttle
	dropLog     guard.Throttle
	dropsLogged int64

	// The sending side, which belongs to the background goroutine once there is one.
	flusher flusher

	full, changed chan struct{}
	stop          func(ctx context.Context) // nil unless started
}

// Open takes hold of the spool, if there is one. Nothing is sent before Start or Close.
func Open(settings Settings) (*Shipper, error) {
	s := &Shipper{full: make(chan struct{}, 1), changed: make(chan struct{}, 1)}
	s.flusher = flusher{Shipper: s, serverState: serverState{suspects: map[string]bool{}}}
	s.newest.Store(new([]byte))
	if err := s.buffer.Configure(settings.Limits, settings.Log); err != nil {
		return nil, err
	}
	s.settings.Store(&settings)
	return s, nil
}

// Settings returns the settings in force.
func (s *Shipper) Settings() Settings { return *s.settings.Load() }

// Prepare makes the part of a change that can fail: the buffer's. To undo it, prepare the
// settings in force.
func (s *Shipper) Prepare(settings Settings) error {
	return s.buffer.Configure(settings.Limits, settings.Log)
}

// Apply puts prepared settings in force. What is buffered goes to the new sender.
func (s *Shipper) Apply(settings Settings) {
	s.settings.Swap(&settings).Sender.Close()
	notify(s.changed)
}

func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Start sends in the background from now on, so that Write never waits for the database.
func (s *Shipper) Start() {
	if s.stop != nil {
		return
	}
	sending, abort := context.WithCancel(context.Background())
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		s.flusher.run(sending, quit)
	}()
	s.stop = func(ctx context.Context) {
		defer abort()
		defer context.AfterFunc(ctx, abort)()
		close(quit)
		<-done
	}
}

// Write buffers a poll. Before Start it sends whenever the buffer would overflow, since the
// polls of a recording come faster than any database takes them.
func (s *Shipper) Write(ctx context.Context, batch metric.Batch) {
	settings := s.settings.Load()
	var err error
	s.lines, err = influx.Append(s.lines[:0], batch.Points)
	if err != nil && s.encodingLog.Allow(err.Error()) {
		settings.Log.Warn(fmt.Sprintf("leaving out what line protocol cannot represent: %v", err))
	}
	s.keepNewest()
	rest := s.lines
	for s.stop == nil && len(rest) > 0 && !s.flusher.gaveUp && !s.buffer.Fits(rest) {
		s.flusher.drain(ctx)
		var piece []byte
		for n := min(settings.BatchSize, settings.Limits.Points); ; n /= 2 {
			piece, _ = buffer.Cut(rest, n)
			if n == 1 || s.buffer.Fits(piece) {
				break
			}
		}
		s.buffer.Push(piece, batch.Time)
		rest = rest[len(piece):]
	}
	s.buffer.Push(rest, batch.Time)

	stats := s.buffer.Stats()
	// Hosts poll in step, so with a jitter a full batch alone must not set them all off.
	if stats.Crowded || stats.Points >= settings.BatchSize && settings.FlushJitter == 0 {
		notify(s.full)
	}
	if stats.Evicted() > s.dropsLogged && s.dropLog.Allow("full") {
		s.logDrops(stats)
	}
}

// keepNewest picks at random, as any one line may be bad in every poll.
func (s *Shipper) keepNewest() {
	if len(s.lines) == 0 {
		return
	}
	_, rest := buffer.Cut(s.lines, rand.N(buffer.Count(s.lines)))
	picked, _ := buffer.Cut(rest, 1)
	s.newest.Store(new(bytes.Clone(picked)))
}

func (s *Shipper) logDrops(stats buffer.Stats) {
	settings := s.settings.Load()
	remedy := "raise metric_buffer_limit"
	switch {
	case stats.Unspooled:
		remedy = "fix the spool's disk, or " + remedy
	case settings.Limits.Spool.Path != "":
		remedy = "raise buffer_max_bytes"
	}
	settings.Log.Warn(fmt.Sprintf("dropped the %d oldest points of the buffer; %s to outlast a longer outage",
		stats.Evicted()-s.dropsLogged, remedy))
	s.dropsLogged = stats.Evicted()
}

// Stats describes the shipping so far.
func (s *Shipper) Stats() Stats {
	return Stats{
		Stats:    s.buffer.Stats(),
		Written:  s.written.Load(),
		Rejected: s.rejected.Load(),
		Retries:  s.retries.Load(),
	}
}

// Close sends what is left, while ctx allows and the database answers. After Start, it fails
// only if points are lost by stopping. Without, it fails unless every point was delivered.
func (s *Shipper) Close(ctx context.Context) error {
	settings := s.settings.Load()
	if s.stop != nil {
		s.stop(ctx)
	} else {
		s.flusher.drain(ctx)
	}
	settings.Sender.Close()
	spooled, lost := s.buffer.Close()
	stats := s.Stats()
	if stats.Evicted() > s.dropsLogged {
		s.logDrops(stats.Stats)
	}

	var errs []error
	if lost > 0 {
		errs = append(errs, fmt.Errorf("%d points could not be delivered and are lost", lost))
	}
	waiting := fmt.Sprintf("%d points could not be delivered and wait in the spool", spooled)
	if spooled > 0 && s.stop != nil {
		settings.Log.Warn(waiting)
	} else if spooled > 0 {
		errs = append(errs, errors.New(waiting))
	}
	if s.stop == nil && stats.Rejected+stats.Dropped > 0 {
		errs = append(errs, fmt.Errorf("%d points were rejected and %d dropped", stats.Rejected, stats.Dropped))
	}
	return errors.Join(errs...)
}

// Abandon undoes Open without sending anything.
func (s *Shipper) Abandon() { s.buffer.Close() }
