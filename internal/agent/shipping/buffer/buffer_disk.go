package buffer

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/rdmastat/rdmastat/internal/store"
)

// This file has the part of a Buffer that deals with its disk. The caller holds the lock.

func (b *Buffer) spooling() bool { return b.disk != nil && b.limits.Spool.Path != "" }

// openSpool opens the spool, if there should be one and is none yet.
func (b *Buffer) openSpool() {
	if b.disk != nil || b.limits.Spool.Path == "" {
		return
	}
	if b.opening == nil {
		b.opening = startOpening(b.limits, b.log)
	}
	d, err := b.opening.result()
	if !errors.Is(err, errHung) {
		b.opening = nil
	}
	if err != nil {
		b.noteWrite(err)
		return
	}
	d.maxBytes, d.log = b.limits.SpoolBytes, b.log
	b.use(d)
}

func (b *Buffer) stopOpening() {
	if b.opening != nil {
		b.opening.abandon()
		b.opening = nil
	}
}

func (b *Buffer) changeSpool(limits Limits, log *slog.Logger) error {
	old := b.disk
	if old.path == limits.Spool.Path {
		old.maxBytes, old.log = limits.SpoolBytes, log
		return nil
	}
	attempt := startOpening(limits, log)
	next, err := attempt.result()
	if errors.Is(err, store.ErrLocked) && old.isAt(limits.Spool.Path) {
		old.path, old.maxBytes, old.log = limits.Spool.Path, limits.SpoolBytes, log
		return nil
	}
	if err != nil {
		attempt.abandon()
		return err
	}
	if err := b.move(old, next); err != nil {
		next.release((*spool).close)
		return fmt.Errorf("moving the points of %s: %w", old.path, err)
	}
	b.use(next)
	return nil
}

func (b *Buffer) use(d *disk) {
	if d.points() > 0 {
		d.log.Info(fmt.Sprintf("%d points are waiting in %s", d.points(), d.path))
	}
	d.dropped = func(points, damaged int) {
		b.evicted(true, points)
		b.damaged += int64(damaged)
	}
	b.disk = d
}

// move ends the use of one spool, and gives its points to another.
func (b *Buffer) move(old, next *disk) error {
	// A disk that hangs is a good reason to move.
	if !old.wait() {
		next.log.Warn(fmt.Sprintf("%d points stay in %s, since %v", old.points(), old.path, errHung))
		b.cancelLease(true)
		old.release((*spool).close)
		return nil
	}
	total, to := old.points()+next.points(), next.spool
	// As the call of both, it keeps either from other use if it hangs.
	old.start(func(from *spool) error { return to.copyFrom(from) }, nil)
	next.call = old.call
	if !waitWhileProgressing(old.call, to) {
		return errHung
	}
	damaged, err := old.spool.damaged, old.call.Err()
	old.idle()
	next.idle()
	if err != nil {
		return err
	}
	b.cancelLease(true)
	b.dropped += int64(total - next.points())
	b.damaged += damaged
	old.release((*spool).remove)
	return nil
}

// spill moves what is in memory to the spool, as far as that takes it. The points stay in memory
// until they are on disk, so that they can be sent while it hangs.
func (b *Buffer) spill() {
	b.openSpool()
	if !b.spooling() || !b.disk.idle() || b.memory.points == 0 {
		return
	}
	var (
		d, polls, latest = b.disk, slices.Clone(b.memory.polls), b.latest
		goneBefore       = b.memory.gone
		first            = d.next
		written          int
	)
	push := func(s *spool) (err error) {
		written, err = s.push(polls, latest)
		return err
	}
	d.start(push, func(err error) {
		b.noteWrite(err)
		gone := min(int(b.memory.gone-goneBefore), written)
		if written > gone {
			b.cancelLease(false)
			b.memory.discard(written - gone)
		}
		// Those that left memory meanwhile are sent twice, unless they are the spool's first.
		if d.head >= first {
			d.head = max(d.head, first+int64(gone))
		}
	})
	if !d.wait() {
		b.noteWrite(errHung)
	}
}

func (b *Buffer) noteWrite(err error) {
	switch {
	case err != nil && b.writeLog.First():
		b.log.Error(fmt.Sprintf("cannot write the spool %s: %v; keeping new points in memory meanwhile",
			b.spoolPath(), err))
	case err == nil && b.writeLog.Reset():
		b.log.Info("the spool can be written again")
	}
	b.diskFailing = err != nil
}

func (b *Buffer) spoolPath() string {
	if b.disk != nil {
		return b.disk.path
	}
	return b.limits.Spool.Path
}

func (b *Buffer) peekDisk(n int) []byte {
	if b.disk.points() == 0 {
		return nil
	}
	var lines []byte
	err := b.disk.run(func(s *spool) (err error) {
		lines, err = s.peek(n)
		return err
	})
	b.noteRead(err)
	if err != nil {
		return nil
	}
	return lines
}

func (b *Buffer) noteRead(err error) {
	if err == nil {
		b.readLog.Reset()
	} else if b.readLog.First() {
		b.log.Error(fmt.Sprintf("cannot read the spool %s: %v; its points wait meanwhile", b.disk.path, err))
	}
}

func (b *Buffer) settleDisk(n int) {
	b.disk.head += int64(n)
	if err := b.disk.run(func(*spool) error { return nil }); err != nil { // each call first moves the head
		b.noteWrite(err)
	}
}

func (b *Buffer) closeDisk() (spooled, lost int) {
	d := b.disk
	if d.wait() {
		b.spill()
	}
	// Points wait for the next start only if their files are still there.
	err := d.run(func(s *spool) error {
		s.queue.Shrink()
		return s.restore()
	})
	spooled = d.points()
	if err != nil && !errors.Is(err, errHung) {
		lost = min(d.spool.deletedPoints(), spooled)
	}
	d.release((*spool).close)
	b.disk = nil
	return spooled - lost, lost
}
