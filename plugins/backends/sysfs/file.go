package sysfs

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"syscall"
	"time"

	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// maxValueLen is the limit on a file that holds one value.
const maxValueLen = 128

// pass is one stage's run over a device's files.
type pass struct {
	ctx    context.Context
	report *collector.Report
	now    time.Duration
	buf    *[maxValueLen]byte
	port   int // that of the files at hand
	// calls, unless it is nil, counts the reads. It is set for files that ask the driver.
	calls *int
}

// file is a file of one value that is read at every poll.
type file struct {
	path    string
	handle  kernel.File
	backoff kernel.Backoff
	// refusal is the remedy for EINVAL, where there is more to say than that the driver refuses.
	refusal string
}

func newFile(host kernel.Host, path string) file { return file{path: path, handle: host.Keep(path)} }

// value parses a file's value. One that cannot be had is backed off, and is [fs.ErrNotExist] if
// that is no fault.
func value[T any](p pass, f *file, parse func([]byte) (T, error)) (v T, err error) {
	if p.ctx.Err() != nil {
		return v, fs.ErrNotExist
	}
	if err := f.backoff.Pending(p.now); err != nil {
		return v, err
	}
	content, err := f.handle.Read(p.buf[:])
	if p.calls != nil && (err == nil || reachedDriver(err)) {
		*p.calls++
	}
	switch {
	case err == nil:
		v, err = parse(bytes.TrimSpace(content))
	case f.refusal != "" && errors.Is(err, syscall.EINVAL):
		err = &collector.Gap{Remedy: f.refusal, Err: err}
	}
	f.backoff.Record(p.now, err)
	return v, err
}

// read returns a file's value, or reports why there is none.
func read[T any](p pass, f *file, parse func([]byte) (T, error)) (v T, ok bool) {
	v, err := value(p, f, parse)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		p.report.UnreadableOn(p.port, f.path, err)
	}
	return v, err == nil
}

// readCounter reports a counter's value, or why there is none, which it also returns.
func readCounter(p pass, f *file, set collector.CounterSet, name string) error {
	v, err := value(p, f, parseCounter)
	switch {
	case err == nil:
		p.report.Counter(p.port, set, name, v)
	case !errors.Is(err, fs.ErrNotExist):
		p.report.UnreadableCounter(p.port, set, name, f.path, err)
	}
	return err
}

// reset forgets the descriptor and the failures.
func (f *file) reset() {
	f.handle.Close()
	f.backoff.Clear()
}

// watch tells when a directory's files may have been replaced. On sysfs a kept descriptor then
// fails by itself; in a copied tree it would go on reading the old file.
type watch struct {
	handle kernel.File
	stamp  kernel.Stamp
}

func (w *watch) changed() bool {
	stamp, _ := w.handle.Stamp()
	if stamp == w.stamp {
		return false
	}
	w.handle.Close()
	w.stamp, _ = w.handle.Stamp()
	return true
}
