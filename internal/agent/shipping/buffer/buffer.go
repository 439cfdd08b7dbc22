// Package buffer keeps line protocol until a database has taken it, in memory or in a spool on
// disk. When it is full, the oldest points go.
package buffer

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
)

// Limits say where points are kept, and how many. The newest poll is kept whole, whatever they say.
type Limits struct {
	// Points limits those in memory. With a spool, that is only those which it fails to take.
	Points int
	// Spool is zero for none.
	Spool      Place
	SpoolBytes int64
}

// Stats describe a buffer at one moment.
type Stats struct {
	Points   int
	InMemory int // of Points
	Bytes    int64
	Dropped  int64 // ever
	// Damaged are those of Dropped that were lost to damage and not for lack of room. The buffer
	// logs them itself.
	Damaged int64
	// Unspooled is set if the last points to be dropped were in memory because the spool failed.
	Unspooled bool
	// SpoolFailing is set while new points stay in memory because the spool cannot take them.
	SpoolFailing bool
	// Crowded is set from half full.
	Crowded bool
	// Latest is the time of the newest poll that the spool ever took, also from an earlier process.
	Latest time.Time
}

// Evicted counts the points that were dropped for lack of room.
func (s Stats) Evicted() int64 { return s.Dropped - s.Damaged }

// Buffer is a queue for one writer and one reader. If the disk hangs, one call waits for it
// briefly, and the others go on in memory.
type Buffer struct {
	mu     sync.Mutex
	log    *slog.Logger
	limits Limits
	memory memory
	latest time.Time // of the polls pushed
	// disk outlives a change to limits without a spool, until it is empty.
	disk *disk
	// opening is an attempt to open the spool that its disk has not answered.
	opening           *opening
	diskFailing       bool
	writeLog, readLog guard.Throttle
	lease             lease
	dropped, damaged  int64
	unspooled         bool
}

// lease is the oldest points of one store, while they are being sent. Should they be evicted
// meanwhile, only the outcome tells whether they were lost.
type lease struct {
	onDisk          bool
	points, evicted int
}

// Configure readies a zero Buffer, or changes the limits of one in use and keeps its points.
// It fails only if they cannot move from one spool to another, and then nothing has changed.
// A first spool that cannot be opened is tried again with each poll.
func (b *Buffer) Configure(limits Limits, log *slog.Logger) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.disk != nil && limits.Spool.Path != "" {
		if err := b.changeSpool(limits, log); err != nil {
			return fmt.Errorf("spool %s: %w", limits.Spool.Path, err)
		}
	}
	if limits.Spool != b.limits.Spool {
		b.stopOpening()
		b.writeLog.Reset()
		b.diskFailing = false
	}
	b.limits, b.log = limits, log
	b.spill()
	return nil
}

// Push adds the lines of the poll taken at the given time. With a spool, they are on disk
// when it returns, unless the disk fails or hangs.
func (b *Buffer) Push(lines []byte, at time.Time) {
	if len(lines) == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.memory.push(lines)
	if at.After(b.latest) {
		b.latest = at.Round(0) // the wall clock alone
	}
	b.spill()
	b.evicted(false, b.memory.trim(b.limits.Points))
}

func (b *Buffer) evicted(onDisk bool, n int) {
	if n > 0 {
		b.unspooled = !onDisk && b.limits.Spool.Path != ""
	}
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

// Lease appends up to n of the oldest points to dst. They stay in the buffer until Settle,
// which must come before the next Lease. It gives none of those on a disk that fails or hangs.
func (b *Buffer) Lease(dst []byte, n int) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	start := len(dst)
	b.lease = lease{}
	// What is in memory goes first, as a crash would lose it.
	onDisk := b.disk != nil && b.disk.idle() && b.memory.points == 0
	if onDisk {
		dst = append(dst, b.peekDisk(n)...)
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
	sent := min(n, ended.points) - ended.evicted
	switch {
	case sent <= 0:
		b.dropped += int64(-sent)
	case ended.onDisk:
		b.settleDisk(sent)
	default:
		b.memory.discard(sent)
	}
	if n < ended.points {
		b.spill() // the disk may have recovered, and the next poll be far off
	}
	if b.disk != nil && !b.spooling() && b.disk.idle() && b.disk.points() == 0 {
		b.disk.release((*spool).remove)
		b.disk = nil
	}
}

// Fits reports whether lines can surely be pushed without evicting any.
func (b *Buffer) Fits(lines []byte) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spooling() && b.disk.idle() && !b.diskFailing {
		return b.disk.points() == 0 || b.disk.cost+int64(len(lines)) <= b.disk.maxBytes/2
	}
	return b.memory.points == 0 || b.memory.points+Count(lines) <= b.limits.Points
}

// Stats describes the buffer as it is now.
func (b *Buffer) Stats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	var stats Stats
	if d := b.disk; d != nil {
		d.idle()
		stats = Stats{Points: d.points(), Bytes: d.bytes, Crowded: d.bytes > d.maxBytes/2, Latest: d.latest}
	}
	stats.Points += b.memory.points
	stats.SpoolFailing = b.diskFailing && b.limits.Spool.Path != ""
	stats.InMemory = b.memory.points
	stats.Bytes += b.memory.bytes
	stats.Dropped, stats.Damaged, stats.Unspooled = b.dropped, b.damaged, b.unspooled
	stats.Crowded = stats.Crowded || b.memory.points > b.limits.Points/2
	return stats
}

// Close returns how many points wait in the spool for the next start, and how many are lost.
func (b *Buffer) Close() (spooled, lost int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.memory.points > 0 {
		b.openSpool()
	}
	b.stopOpening()
	if b.disk != nil {
		spooled, lost = b.closeDisk()
	}
	b.limits.Spool = Place{}
	lost += b.memory.points
	b.memory = memory{}
	return spooled, lost
}
