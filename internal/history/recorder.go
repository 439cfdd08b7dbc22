package history

import (
	"log/slog"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/store"
)

// Recorder keeps the frames that it is given. Its methods must not be called concurrently, and
// those of a nil one do nothing.
type Recorder struct {
	encoder *encoder
	// writer is nil if the records are kept in memory.
	writer *writer
	memory []store.Record
}

// NewRecorder returns one that writes to a state directory, or nil if the history is off or there is
// no directory. It touches no file before its first frame.
func NewRecorder(cfg Config, stateDirectory string, log *slog.Logger) *Recorder {
	if !cfg.Enabled || stateDirectory == "" {
		return nil
	}
	return &Recorder{encoder: &encoder{}, writer: newWriter(cfg, Directory(stateDirectory), log)}
}

// InMemory returns a recorder for a replay, and the source of what it will have been given.
func InMemory() (*Recorder, Source) {
	r := &Recorder{encoder: &encoder{}}
	return r, func(_ time.Time, visit func(store.Record) bool) error {
		for _, record := range r.memory {
			if !visit(record) {
				break
			}
		}
		return nil
	}
}

// Add takes the frame of a poll that ended at an uptime, and never waits for the disk.
func (r *Recorder) Add(f *node.Frame, ended, slowInterval time.Duration) {
	if r == nil {
		return
	}
	r.encoder.slowInterval = slowInterval
	if r.writer == nil {
		r.memory = append(r.memory, store.Record{Time: f.Time, Data: slices.Clone(r.encoder.encode(f, ended))})
		return
	}
	if r.writer.startOver.Swap(false) {
		r.encoder.startOver()
	}
	r.writer.add(entry{f.Time, f.Uptime, store.PackPlain(r.encoder.encode(f, ended), 1)})
}

// Follow goes on from a closed recorder of this process, so that a reload leaves no gap.
func (r *Recorder) Follow(closed *Recorder) {
	if r != nil && closed != nil {
		r.encoder = closed.encoder
		r.encoder.startOver()
	}
}

// Restart has the next frame be the first of a new process, for a made-up host.
func (r *Recorder) Restart() { r.encoder = &encoder{} }

// Close writes what is waiting, unless the disk hangs. It logs what goes wrong.
func (r *Recorder) Close() {
	if r != nil && r.writer != nil {
		r.writer.close()
	}
}
