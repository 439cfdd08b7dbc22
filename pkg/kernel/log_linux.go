package kernel

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/host/capability"
)

// maxLogRecord is the most that any kernel gives. A read with less room would lose the record.
const maxLogRecord = 8192

var kmsg = capability.Register(func() (int, error) {
	fd, err := open("/dev/kmsg", unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return -1, err
	}
	// Some containers have /dev/null or the console in its place.
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || uint64(stat.Rdev) != unix.Mkdev(1, 11) { //nolint:unconvert // 32 bits on MIPS
		closeFD(fd)
		return -1, unix.ENOENT
	}
	return fd, nil
})

func (h *liveHost) KernelLog() Log { return &liveLog{open: h.openLog} }

// logFile gives one record for each read, EAGAIN at the end, and EPIPE once where records are missing.
type logFile interface {
	io.ReadCloser
	rewind() error
}

func (h *liveHost) openLog() (logFile, error) {
	if !isSysfs(h.sys) {
		return nil, unix.ENODEV // a copied tree is of another kernel
	}
	fd, err := kmsg.Open()
	if err != nil {
		return nil, err
	}
	return kmsgFile(fd), nil
}

type kmsgFile int

func (f kmsgFile) Read(buf []byte) (int, error) {
	return uninterrupted(func() (int, error) { return unix.Read(int(f), buf) })
}

func (f kmsgFile) Close() error { return unix.Close(int(f)) }

func (f kmsgFile) rewind() error {
	_, err := unix.Seek(int(f), 0, io.SeekStart)
	return err
}

type liveLog struct {
	open func() (logFile, error)

	mu   sync.Mutex // for Close, which can come while an abandoned Read goes on
	file logFile
	buf  []byte
	// next is where the file stands, if placed.
	next   uint64
	placed bool
	clock  logClock
}

func (l *liveLog) Read(ctx context.Context, from uint64, each func(LogRecord) bool) (span LogSpan, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.seek(from); err != nil {
		return LogSpan{}, err
	}
	span.Next = from
	defer func() { l.next, l.placed = span.Next, err == nil }()
	for ctx.Err() == nil {
		asked := time.Now()
		n, err := l.file.Read(l.buf)
		switch {
		case errors.Is(err, unix.EAGAIN):
			l.clock.drained = asked
			return span, nil
		case errors.Is(err, unix.EPIPE): // the next record's number tells how many
			continue
		case err != nil:
			return LogSpan{}, err
		}
		r, ok := parseLogRecord(string(l.buf[:n]))
		if !ok || r.Sequence < span.Next {
			continue
		}
		span.Lost += int64(r.Sequence - span.Next)
		span.Next = r.Sequence + 1
		if r.Time = l.clock.wall(r.stamp, time.Now()); r.byKernel {
			each(r.LogRecord)
		}
	}
	span.More = true
	return span, nil
}

// seek leaves the file at or before a record. The kernel can seek only to the oldest.
func (l *liveLog) seek(to uint64) (err error) {
	if l.file == nil {
		if l.file, err = l.open(); err != nil {
			return err
		}
		l.buf, l.clock = make([]byte, maxLogRecord), newLogClock()
	}
	if l.placed && l.next == to {
		return nil
	}
	l.clock.drained = time.Time{}
	return l.file.rewind()
}

func (l *liveLog) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		_ = l.file.Close() // nothing was written
		l.file, l.placed = nil, false
	}
}

type parsedRecord struct {
	LogRecord
	stamp    time.Duration
	byKernel bool
}

// parseLogRecord reads "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;TEXT", and the lines of " KEY=VALUE" that
// follow. The kernel escapes any newline in the text, so that cannot pass for a key.
func parseLogRecord(record string) (r parsedRecord, ok bool) {
	line, keys, _ := strings.Cut(record, "\n")
	header, text, found := strings.Cut(line, ";")
	var numbers [3]uint64
	for i := range numbers {
		var field string
		var err error
		field, header, _ = strings.Cut(header, ",")
		// With 53 bits, microseconds fit a Duration.
		if numbers[i], err = strconv.ParseUint(field, 10, 53); err != nil || !found {
			return r, false
		}
	}
	// What a program writes never gets facility 0, which is the priority's bits above the level's three.
	r.byKernel = numbers[0]>>3 == 0
	r.Sequence, r.stamp, r.Text = numbers[1], time.Duration(numbers[2])*time.Microsecond, text
	for key := range strings.SplitSeq(keys, "\n") {
		if device, found := strings.CutPrefix(key, " DEVICE="); found {
			r.Device = device
		}
	}
	return r, true
}

// logClock turns the log's stamps into times. No call reads their clock, which begins with the monotonic
// one and drifts from it. So it is corrected by what is certain: a record was written after the log was
// last drained, and before it was read.
type logClock struct{ origin, drained time.Time }

func newLogClock() logClock {
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &uptime) // every kernel has this clock
	return logClock{origin: time.Now().Add(-time.Duration(uptime.Nano()))}
}

func (c *logClock) wall(stamp time.Duration, now time.Time) time.Time {
	at := c.origin.Add(stamp)
	switch {
	case at.After(now):
		at = now
	case at.Before(c.drained):
		at = c.drained
	}
	c.origin = at.Add(-stamp)
	return now.Round(0).Add(at.Sub(now)) // the wall clock may have stepped since origin
}
