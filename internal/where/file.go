package where

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/store"
)

const (
	fileVersion = 1
	maxFileSize = 8 << 20

	// diskPatience is the longest wait for the file, at the start and at the end.
	diskPatience = time.Second
	// A change is written within saveSoon. What has only been seen again is written each saveSeldom.
	saveSoon, saveSeldom = 2 * time.Second, 10 * time.Minute
)

type contents struct {
	Version int    `json:"version"`
	Cards   memory `json:"cards"`
}

// file keeps the memory, one call at a time and in the background, so that no disk holds up a poll.
// Whoever holds its lock writes it, and anyone may read it. A nil file does nothing.
type file struct {
	path     string
	readOnly bool
	log      *slog.Logger
	once     guard.LogOnce[string]

	// call owns lock and loaded while it runs.
	call   *guard.Call
	lock   *store.Lock
	loaded memory

	// Nothing is written until the file has been read, and touched says that the memory may differ.
	asked, read, touched bool
	soon, seldom         guard.Schedule
	// saved is the timeless form of what the last call was to write.
	saved []byte
}

// Path returns the memory's file in a state directory, or "" for none.
func Path(directory string) string {
	if directory == "" {
		return ""
	}
	return filepath.Join(directory, "where.json")
}

func newFile(opts Options) *file {
	if opts.Directory == "" {
		return nil
	}
	return &file{path: Path(opts.Directory), readOnly: opts.ReadOnly, log: opts.Log}
}

// load returns the file's memory once, which is in the first call unless the disk is late.
func (f *file) load() memory {
	if f == nil || f.read {
		return nil
	}
	if !f.asked {
		f.asked, f.call = true, guard.Go(f.decode)
		_ = f.call.Wait(context.Background(), diskPatience) // looked at below
	}
	if f.call.Running() {
		return nil
	}
	if err := f.call.Err(); err != nil && !store.IsMissing(err) {
		f.log.Warn(fmt.Sprintf("%s cannot be read, so switch ports are learnt anew: %v", f.path, err))
	}
	f.read, f.call = true, nil
	return f.loaded
}

func (f *file) decode() error {
	content, err := store.ReadFile(f.path, maxFileSize)
	if err != nil {
		return err
	}
	var c contents
	if err := json.Unmarshal(content, &c); err != nil {
		return err
	}
	if c.Version != fileVersion {
		return fmt.Errorf("it has version %d", c.Version)
	}
	maps.DeleteFunc(c.Cards, func(_ string, c *card) bool { return c == nil })
	for _, c := range c.Cards {
		maps.DeleteFunc(c.Ports, func(_ int, p *port) bool { return p == nil })
	}
	f.loaded = c.Cards
	return nil
}

func (f *file) touch() {
	if f != nil {
		f.touched = true
	}
}

func (f *file) writes() bool { return f != nil && f.read && !f.readOnly }

// save is called after each poll.
func (f *file) save(m memory, now time.Duration) {
	if !f.writes() || f.call.Running() {
		return
	}
	if err := f.call.Err(); err != nil {
		f.saved = nil // so that the next slow reading has it tried again
		if !errors.Is(err, store.ErrLocked) && f.once.IsNew(err.Error(), now) {
			f.log.Warn(fmt.Sprintf("%s cannot be written, so a restart forgets the switch ports: %v", f.path, err))
		}
	}
	if f.call = nil; !f.touched || len(m) == 0 || !f.soon.Take(now, saveSoon) {
		return
	}
	f.touched = false
	if summary := m.timeless(); !bytes.Equal(summary, f.saved) || f.seldom.Due(now, saveSeldom) {
		f.seldom.Ran(now)
		f.saved, f.call = summary, guard.Go(f.writer(m))
	}
}

func (f *file) writer(m memory) func() error {
	content, err := json.Marshal(contents{fileVersion, m})
	return func() error {
		if err != nil {
			return err
		}
		if !f.lock.Held() {
			f.lock.Release()
			if f.lock, err = store.TryLock(f.path + ".lock"); err != nil {
				return err
			}
			store.RemoveTemporaryFiles(f.path)
		}
		return store.WriteFile(f.path, append(content, '\n'), 0o644)
	}
}

func (f *file) close(m memory) {
	if !f.writes() || len(m) == 0 {
		return
	}
	earlier, write := f.call, f.writer(m)
	last := guard.Go(func() error {
		_ = earlier.Wait(context.Background(), guard.Forever) // this one takes its place
		defer func() { f.lock.Release() }()
		return write()
	})
	_ = last.Wait(context.Background(), diskPatience) // an earlier call has logged what fails
}

// timeless is the same for memories that differ only in when something was last seen.
func (m memory) timeless() (summary []byte) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		c := m[key]
		summary = fmt.Appendln(summary, key, c.Name, c.Slot, c.GPU)
		for _, number := range slices.Sorted(maps.Keys(c.Ports)) {
			p := c.Ports[number]
			summary = fmt.Appendln(summary, number, p.GUID, p.Members)
			for _, member := range slices.Sorted(maps.Keys(p.Cables)) {
				cable := p.Cables[member]
				summary = fmt.Appendln(summary, member, cable.Switch, cable.SwitchPort, cable.Serial)
			}
		}
	}
	return summary
}
