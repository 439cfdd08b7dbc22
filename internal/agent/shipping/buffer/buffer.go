// Package buffer keeps line protocol until a database has taken it, in memory or in a spool on
// disk. When it is full, the oldest points go.
package buffer

import (
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
)

// Limits say where points are kept, and how many.
type Limits struct {
	// Points limits those in memory. With a spool, that is only those which it fails to take.
	Points int
	// SpoolPath is the spool's file, or "" for none.
	SpoolPath  string
	SpoolBytes int64
}

// Stats describe a buffer at one moment.
type Stats struct {
	Points   int
	InMemory int // of Points
	Bytes    int64
	Dropped  int64 // since New
	// Crowded is set from half full.
	Crowded bool
	// Latest is the time of the newest poll that the spool ever took, also from an earlier process.
	Latest time.Time
}

// Buffer is a queue for one writer and one reader.
type Buffer struct {
	mu     sync.Mutex
	log    *slog.Logger
	limits Limits
	memory memory
	// spool outlives a change to limits without one, until it is empty.
	spool       *spool
	diskFailing bool
	diskLog     guard.Throttle
	lease       lease
	dropped     int64
}

// lease is the oldest points of one store, while they are being sent. Should they be evicted
// meanwhile, only the outcome tells whether they were lost.
type lease struct {
	onDisk          bool
	points, evicted int
}

// Configure readies a zero Buffer, or changes the limits of one in use and keeps its points.
// After an error nothing has changed.
func (b *Buffer) Configure(limits Limits, log *slog.Logger) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.log = log
	if limits.SpoolPath != "" {
		if err := b.useSpool(limits); err != nil {
			return fmt.Errorf("spool %s: %w", limits.SpoolPath, err)
		}
	}
	b.limits = limits
	b.spill()
	return nil
}

func (b *Buffer) useSpool(limits Limits) error {
	if b.spool != nil && b.spool.is(limits.SpoolPath) {
		b.spool.maxBytes = limits.SpoolBytes
		return nil
	}
	next, err := openSpool(limits.SpoolPath, limits.SpoolBytes)
	if isDamage(err) {
		next, err = b.setAside(next, err)
	}
	if err != nil {
		return err
	}
	if next.points > 0 {
		b.log.Info(fmt.Sprintf("%d points are waiting in %s", next.points, next.path))
	}
	if old := b.spool; old != nil {
		total := old.points + next.points
		if err := next.copyFrom(old); err != nil {
			next.close()
			return fmt.Errorf("moving the points of %s: %w", old.path, err)
		}
		b.dropped += int64(max(total-next.points, 0))
		b.removeSpool()
	}
	b.spool = next
	return nil
}

func (b *Buffer) removeSpool() {
	if b.spool.is(b.spool.path) {
		os.Remove(b.spool.path)
	}
	b.spool.close()
	b.spool = nil
	b.cancelLease(true)
}

func (b *Buffer) spooling() bool { return b.spool != nil && b.limits.SpoolPath != "" }

// spill moves what is in memory to the spool, as far as that takes it.
func (b *Buffer) spill() {
	if b.memory.points == 0 || !b.spooling() {
		return
	}
	b.cancelLease(false)
	for b.memory.points > 0 {
		lines := b.memory.peek(nil, 5000)
		if !b.pushToDisk(lines, time.Time{}) {
			return
		}
		b.memory.discard(Count(lines))
	}
}

// Push adds the lines of the poll taken at the given time. With a spool, they are on disk
// when it returns.
func (b *Buffer) Push(lines []byte, at time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(lines) > 0 && !b.pushToDisk(lines, at) {
		b.evicted(false, b.memory.push(lines, b.limits.Points))
	}
}

func (b *Buffer) pushToDisk(lines []byte, at time.Time) bool {
	if !b.spooling() {
		return false
	}
	evicted, err := b.spool.push(lines, at)
	b.evicted(true, evicted)
	if b.repair(err) {
		evicted, err = b.spool.push(lines, at)
		b.evicted(true, evicted)
	}
	switch {
	case err != nil && b.diskLog.First():
		b.log.Error(fmt.Sprintf("cannot write the spool %s: %v; keeping new points in memory meanwhile",
			b.limits.SpoolPath, err))
	case err == nil && b.diskLog.Reset():
		b.log.Info("the spool can be written again")
	}
	b.diskFailing = err != nil
	return err == nil
}

func (b *Buffer) evicted(onDisk bool, n int) {
	if b.lease.onDisk == onDisk {
		leased := min(n, b.lease.points-b.lease.evicted)
		b.lease.evicted += leased
		n -= leased
	}
	b.dropped += int64(n)
}

// cancelLease is for when a store's points move. Those that are being sent will be sent again.
func (b *Buffer) cancelLease(onDisk bool) {
	if b.lease.onDisk == onDisk {
		b.dropped += int64(b.lease.evicted)
		b.lease = lease{}
	}
}

// repair replaces the spool if err says that it is damaged, and reports whether it did.
func (b *Buffer) repair(err error) bool {
	if !isDamage(err) {
		return false
	}
	b.cancelLease(true)
	old := b.spool
	lost := old.points
	b.spool, err = b.setAside(old, err)
	if err != nil {
		b.log.Error(fmt.Sprintf("spool %s: %v; keeping points in memory until the next reload", old.path, err))
	} else {
		lost -= b.spool.points
	}
	b.dropped += int64(max(lost, 0))
	return err == nil
}

func (b *Buffer) setAside(damaged *spool, damage error) (*spool, error) {
	fresh, aside, err := damaged.replace()
	if err != nil {
		return nil, fmt.Errorf("it is damaged (%w) and cannot be replaced: %w", damage, err)
	}
	b.log.Error(fmt.Sprintf("the spool %s is damaged (%v); set it aside as %s "+
		"and began a new one with the %d points that could be read",
		damaged.path, damage, aside, fresh.points))
	return fresh, nil
}

// Lease appends up to n of the oldest points to dst. They stay in the buffer until Settle,
// which must come before the next Lease.
func (b *Buffer) Lease(dst []byte, n int) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	start := len(dst)
	// What is in memory goes first, as a crash would lose it.
	onDisk := b.memory.points == 0 && b.spool != nil
	if onDisk {
		var err error
		dst, err = b.spool.peek(dst, n)
		if err != nil {
			dst = dst[:start]
			if b.repair(err) {
				dst, _ = b.spool.peek(dst, n) // a second failure shows at the next lease
			}
		}
	} else {
		dst = b.memory.peek(dst, n)
	}
	b.lease = lease{onDisk: onDisk, points: Count(dst[start:])}
	return dst
}

// Settle removes the first n points of the lease, and ends it.
func (b *Buffer) Settle(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	ended := b.lease
	b.lease = lease{}
	n = min(n, ended.points) - ended.evicted
	switch {
	case n <= 0:
		b.dropped += int64(-n)
	case ended.onDisk:
		// Short of damage, a failure only leaves records to be deleted later.
		b.repair(b.spool.discard(n))
	default:
		b.memory.discard(n)
	}
	if b.spool != nil && b.spool.points == 0 && !b.spooling() {
		b.removeSpool()
	}
}

// Fits reports whether lines can surely be pushed without evicting any.
func (b *Buffer) Fits(lines []byte) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spooling() && !b.diskFailing {
		return b.spool.cost+int64(len(lines)) <= b.spool.budget()/2
	}
	return b.memory.points+Count(lines) <= b.limits.Points
}

// Stats describes the buffer as it is now.
func (b *Buffer) Stats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	stats := Stats{
		Points:   b.memory.points,
		InMemory: b.memory.points,
		Bytes:    b.memory.bytes,
		Dropped:  b.dropped,
		Crowded:  b.memory.points > b.limits.Points/2,
	}
	if s := b.spool; s != nil {
		stats.Points += s.points
		stats.Bytes += s.bytes
		stats.Crowded = stats.Crowded || s.cost > s.budget()/2
		stats.Latest = s.latest
	}
	return stats
}

// Close returns how many points wait in the spool for the next start, and how many are lost.
func (b *Buffer) Close() (spooled, lost int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spill()
	if b.spool != nil {
		spooled = b.spool.points
		b.spool.close()
		b.spool = nil
	}
	lost = b.memory.points
	b.memory = memory{}
	return spooled, lost
}
