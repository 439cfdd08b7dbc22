package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/store"
)

const (
	// maxWaiting is how many bytes may wait for a disk that is full or hangs: over an hour of a usual node.
	maxWaiting = 256 << 10
	// syncInterval bounds what a power cut costs to twice as much, whatever the time between polls.
	syncInterval = 30 * time.Second
	// A poll that is over maxLeap after the last may come from a wrong clock. Nothing expires for leapGrace then.
	maxLeap, leapGrace = time.Hour, 24 * time.Hour
	// closePatience is the longest wait for the disk at the end.
	closePatience = 2 * time.Second
)

var errDiskLate = errors.New("the disk does not answer")

type entry struct {
	time   time.Time
	uptime time.Duration
	store.Packed
}

// writer appends to the log on a goroutine of its own, so that no disk holds up a poll.
type writer struct {
	config Config
	dir    string
	logger *slog.Logger
	// startOver says that the next record cannot depend on earlier ones, which are lost or will be deleted first.
	startOver atomic.Bool

	// These belong to the goroutine that polls.
	call   *guard.Call // nil before the first entry
	wake   chan struct{}
	logged guard.LogOnce[string]

	mu      sync.Mutex
	waiting []entry
	size    int64
	failure error

	// These belong to the call.
	log  *store.Log // nil until it could be opened
	sync guard.Schedule
	// expiresFrom is the uptime from which retention holds.
	expiresFrom time.Duration
}

func newWriter(cfg Config, dir string, logger *slog.Logger) *writer {
	logger = cmp.Or(logger, slog.New(slog.DiscardHandler))
	return &writer{config: cfg, dir: dir, logger: logger, wake: make(chan struct{}, 1)}
}

func (w *writer) add(e entry) {
	if w.call == nil {
		w.call = guard.Go(w.run)
	}
	w.mu.Lock()
	failure := w.failure
	if w.size < maxWaiting {
		w.waiting, w.size = append(w.waiting, e), w.size+e.Size()
	} else {
		w.startOver.Store(true)
		failure = cmp.Or(failure, errDiskLate)
	}
	w.mu.Unlock()
	select {
	case w.wake <- struct{}{}:
	default:
	}
	if failure != nil {
		w.logged.Forget(e.uptime)
		w.warn(failure, e.uptime)
	}
}

func (w *writer) warn(err error, now time.Duration) {
	// The error may name a segment, whose number changes.
	if cause := cmp.Or(errors.Unwrap(err), err); w.logged.IsNew(cause.Error(), now) {
		w.logger.Warn(fmt.Sprintf("the history in %s cannot be written: %v; "+
			"see to that, or set state_directory, or enabled = false in [inputs.rdmastat.history]", w.dir, err))
	}
}

func (w *writer) close() {
	if w.call == nil {
		return
	}
	close(w.wake)
	if err := w.call.Wait(context.Background(), closePatience); errors.Is(err, guard.ErrLate) {
		w.warn(errDiskLate, 0)
	} else if err != nil {
		w.warn(err, 0)
	}
}

func (w *writer) run() error {
	for range w.wake {
		err := guard.Try(w.flush)
		w.mu.Lock()
		w.failure = err
		w.mu.Unlock()
	}
	err := w.flush()
	if w.log != nil {
		err = cmp.Or(err, w.log.Sync())
		w.log.Close()
	}
	return err
}

// flush leaves what it cannot write to wait for the next poll.
func (w *writer) flush() error {
	for {
		w.mu.Lock()
		if len(w.waiting) == 0 {
			w.mu.Unlock()
			return nil
		}
		e := w.waiting[0]
		w.mu.Unlock()
		if err := w.append(e); errors.Is(err, store.ErrLocked) {
			w.dropAll() // the other process has these polls, and ours would come after its later ones
			return err
		} else if err != nil {
			return err
		}
		w.mu.Lock()
		w.waiting, w.size = slices.Delete(w.waiting, 0, 1), w.size-e.Size()
		last := len(w.waiting) == 0
		w.mu.Unlock()
		if last && w.sync.Take(e.uptime, syncInterval) {
			return w.checkpoint()
		}
	}
}

func (w *writer) dropAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting, w.size = nil, 0
	w.startOver.Store(true)
}

func (w *writer) append(e entry) error {
	if w.log == nil {
		log, err := store.OpenLog(w.dir, logFormat, func() {})
		if err != nil {
			return err
		}
		log.MaxBytes, log.MaxAge, log.Lazy = int64(w.config.MaxSize), time.Duration(w.config.Retention), true
		w.log = log
	}
	w.log.KeepExpired = w.doubtsClock(e)
	err := w.log.Append(e.time, e.Packed)
	if err != nil && !w.log.IsAt(w.dir) { // another process may have made it first
		w.reopen()
	} else if err == nil && w.log.Newest() == w.log.Next()-1 {
		w.startOver.Store(true)
	}
	return err
}

// doubtsClock gives a clock that has leapt ahead time to be set right, and a host that was off for weeks
// time to be asked why.
func (w *writer) doubtsClock(e entry) bool {
	if w.log.Next() > 0 && e.time.Sub(w.log.Latest()) > maxLeap {
		w.expiresFrom = e.uptime + min(time.Duration(w.config.Retention), leapGrace)
	}
	return e.uptime < w.expiresFrom
}

// checkpoint begins anew if somebody has deleted the history.
func (w *writer) checkpoint() error {
	if w.log.IsAt(w.dir) {
		return w.log.SyncRecords()
	}
	w.reopen()
	w.startOver.Store(true)
	return nil
}

func (w *writer) reopen() {
	w.log.Close()
	w.log = nil
}
