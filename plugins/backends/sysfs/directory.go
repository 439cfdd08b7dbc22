package sysfs

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// A driver's set of files does not change, except while the kernel is still making a new device's. So a
// directory is listed in the first two polls and a minute later, and from then on seldom.
const (
	listingLifetime = time.Minute
	settledLifetime = 15 * time.Minute
)

// directory is a directory of counters.
type directory struct {
	env    *collector.Env
	path   string
	watch  watch
	suffix string // is cut from file names
	// cacheKey, unless it is empty, names the only file whose reading fills the kernel's cache of them all.
	cacheKey string
	refusal  string // that of its files

	counters []counter
	err      error
	seen     bool // it has existed, so it is watched
	listings int
	relist   guard.Schedule

	// In this poll: the files that have been read, and the error that all of them would give.
	reads   int
	failure error
	// sparedKey is the cache key's file, while this poll has passed it over and read no other.
	sparedKey *file
	// cached says that this poll has filled the kernel's cache of hardware counters, which answers the rest.
	cached bool
	// visits counts the files whose turn has come in this poll, of which the first's came at began.
	visits int
	began  time.Duration
}

type counter struct {
	name string
	file
}

func newDirectory(env *collector.Env, path string) *directory {
	return &directory{env: env, path: path, watch: watch{handle: env.Host.Keep(path)}}
}

// refresh brings the listing up to date, and reports whether the directory exists.
func (f *directory) refresh(p pass) bool {
	if p.ctx.Err() != nil {
		return false
	}
	if f.seen && f.watch.changed() {
		f.forget()
	}
	lifetime := listingLifetime
	if f.listings > 2 && !f.unreadable() {
		lifetime = settledLifetime
	}
	if f.listings < 2 || f.relist.Due(p.now, lifetime) {
		f.list(p.now)
	}
	if f.unreadable() {
		p.report.UnreadableOn(p.port, f.path, f.err)
	}
	return f.err == nil
}

func (f *directory) unreadable() bool { return f.err != nil && !errors.Is(f.err, fs.ErrNotExist) }

func (f *directory) list(now time.Duration) {
	if !f.seen {
		f.seen = f.watch.changed()
	}
	entries, err := f.env.Host.ReadDir(f.path)
	f.err = err
	f.relist.Ran(now)
	if !f.unreadable() {
		f.listings++
	}

	known := make(map[string]file, len(f.counters))
	for _, c := range f.counters {
		known[c.name] = c.file
	}
	f.counters = make([]counter, 0, len(entries))
	for _, e := range entries {
		name := strings.TrimSuffix(e.Name, f.suffix)
		// lifespan is the kernel's cache time: a setting.
		if name == "lifespan" || !f.env.WantsCounter(name) {
			continue
		}
		kept, ok := known[name]
		if !ok {
			kept = newFile(f.env.Host, f.path+"/"+e.Name)
			kept.refusal = f.refusal
		}
		delete(known, name)
		if f.isCacheKey(name) {
			f.counters = slices.Insert(f.counters, 0, counter{name, kept})
		} else {
			f.counters = append(f.counters, counter{name, kept})
		}
	}
	for _, gone := range known {
		gone.handle.Close()
	}
}

// isCacheKey allows for the prefix that a representor's counters have.
func (f *directory) isCacheKey(name string) bool {
	return f.cacheKey != "" && strings.HasSuffix(name, f.cacheKey)
}

func (f *directory) retrySoon() {
	for i := range f.counters {
		f.counters[i].backoff.Clear()
	}
}

// forget closes the files, and has the next refresh list the directory.
func (f *directory) forget() {
	for _, c := range f.counters {
		c.handle.Close()
	}
	f.counters, f.listings = nil, 0
}

func (f *directory) close() {
	f.forget()
	f.watch.handle.Close()
}
