package sysfs

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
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
}

// file is a file of one value that is read at every poll.
type file struct {
	path    string
	handle  kernel.File
	backoff guard.Backoff
}

func newFile(host kernel.Host, path string) file { return file{path: path, handle: host.Keep(path)} }

// read parses a file's value. One that cannot be had is reported and backed off, unless the
// file is simply not there.
func read[T any](p pass, f *file, parse func([]byte) (T, error)) (value T, ok bool) {
	if p.ctx.Err() != nil {
		return value, false
	}
	err := f.backoff.Pending(p.now)
	if err == nil {
		var content []byte
		if content, err = f.handle.Read(p.buf[:]); err == nil {
			value, err = parse(bytes.TrimSpace(content))
		}
		f.backoff.Record(p.now, err)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		p.report.Unreadable(f.path, err)
	}
	return value, err == nil
}

// reset forgets the descriptor and the failures.
func (f *file) reset() {
	f.handle.Close()
	f.backoff.Clear()
}

// watch tells when a folder's files may have been replaced. On sysfs a kept descriptor then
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
