package buffer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// The spool is a bbolt file with two buckets. "meta" holds "version", in decimal, and "latest",
// the newest poll's time in big-endian Unix nanoseconds. "records" holds each [record] under
// a big-endian sequence number.
const (
	formatVersion = 1
	metaBucket    = "meta"
	versionKey    = "version"
	latestKey     = "latest"
	recordsBucket = "records"

	pageSize = 4096
	// MinSpoolBytes is the smallest cap that leaves room beside bbolt's own pages.
	MinSpoolBytes = 64 << 10
	maxRecordSize = 256 << 10
)

// spool is a queue of polls on disk.
type spool struct {
	db       *bbolt.DB
	path     string
	file     os.FileInfo
	maxBytes int64
	codec    codec
	// leftLocked is set if bbolt panicked while beginning a transaction, which leaves it locked.
	leftLocked bool

	// Points leave by moving head and skip. Deleting their records comes second, so that a
	// disk too full for it does not hold up delivery.
	head uint64 // the key of the oldest record that counts
	skip int    // how many of its points are gone

	points      int
	bytes, cost int64
	latest      time.Time
}

// openSpool opens or creates a spool and checks every record. With a damageError it still
// returns the spool, for what can be saved from it.
func openSpool(path string, maxBytes int64) (*spool, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, err
	}
	s := &spool{path: path, maxBytes: maxBytes}
	err := catchDamage(s.open)
	if err == nil {
		err = s.load()
	}
	if err != nil && !isDamage(err) {
		s.close()
		return nil, err
	}
	return s, err
}

func (s *spool) open() error {
	options := bbolt.Options{Timeout: time.Millisecond, PageSize: pageSize, NoStatistics: true}
	db, err := bbolt.Open(s.path, 0o600, &options)
	if _, ok := errors.AsType[syscall.Errno](err); ok {
		return err
	}
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return errors.New("another process is using it; stop that one, or choose another buffer_directory")
	case err != nil:
		return damageError{err}
	}
	// Grow by no more than is needed, or the file would stop 16 MiB short of its cap.
	db.AllocSize = 0
	s.db = db
	s.file, err = os.Stat(s.path)
	return err
}

// is reports whether path leads to the open file, which someone may have moved or deleted.
func (s *spool) is(path string) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, s.file)
}

func (s *spool) load() error {
	var fresh bool
	err := s.transact(false, func(tx *bbolt.Tx) error {
		name, _ := tx.Cursor().First()
		if name == nil {
			fresh = true
			return nil
		}
		if err := s.loadMeta(tx.Bucket([]byte(metaBucket))); err != nil {
			return err
		}
		if err := checkPages(tx); err != nil {
			return err
		}
		return tx.Bucket([]byte(recordsBucket)).ForEach(func(k, v []byte) error {
			// Keys have no gaps, so one shows that a page was lost.
			n := binary.BigEndian.Uint64(k)
			if s.points > 0 && n != s.head+1 {
				return damageError{errors.New("records are missing")}
			}
			if !record(v).valid() {
				return errChecksum
			}
			s.head = n
			s.account(v, +1)
			return nil
		})
	})
	s.head = 0
	if err != nil || !fresh {
		return err
	}
	return s.transact(true, func(tx *bbolt.Tx) error {
		meta, err := tx.CreateBucket([]byte(metaBucket))
		if err != nil {
			return err
		}
		_, err = tx.CreateBucket([]byte(recordsBucket))
		return errors.Join(err, meta.Put([]byte(versionKey), []byte(strconv.Itoa(formatVersion))))
	})
}

func (s *spool) loadMeta(meta *bbolt.Bucket) error {
	if meta == nil {
		return damageError{errors.New("it is not a spool of rdmastat")}
	}
	version, _ := strconv.Atoi(string(meta.Get([]byte(versionKey))))
	switch {
	case version < 1:
		return damageError{errors.New("it has no format version")}
	case version > formatVersion:
		return fmt.Errorf("it has format version %d and this release reads %d; "+
			"run the newer release, or move the file away", version, formatVersion)
	}
	latest := meta.Get([]byte(latestKey))
	if len(latest) == 8 {
		s.latest = time.Unix(0, int64(binary.BigEndian.Uint64(latest)))
	}
	return nil
}

func (s *spool) account(r record, sign int) {
	s.points += sign * r.points()
	s.bytes += int64(sign * len(r))
	s.cost += int64(sign) * r.cost()
}

// budget is the cost that records may add up to. The rest of the cap is for bbolt's own pages.
func (s *spool) budget() int64 { return (s.maxBytes - 10*pageSize) / 8 * 7 }

// push stores lines durably, and evicts the oldest beyond the cap.
func (s *spool) push(lines []byte, at time.Time) (evicted int, err error) {
	// Any change copies a few whole records, so they must be small beside the cap.
	records, err := s.codec.pack(lines, int(min(maxRecordSize, s.budget()/16)))
	if err != nil {
		return 0, err
	}
	return s.store(records, at)
}

// store adds all of the records that the cap allows, or with an error none.
func (s *spool) store(records []record, at time.Time) (evicted int, err error) {
	var cost int64
	var excess int
	for _, r := range records {
		cost += r.cost()
	}
	before := s.points
	for room := s.budget() - cost; ; room = s.cost - max(cost, s.cost/64) {
		err := s.evict(room)
		if err != nil && !errors.Is(err, bolterrors.ErrMaxSizeReached) {
			return before - s.points, err
		}
		for ; cost > s.budget(); records = records[1:] {
			cost -= records[0].cost()
			excess += records[0].points()
		}
		s.db.MaxSize = int(s.maxBytes)
		err = s.transact(true, func(tx *bbolt.Tx) error { return s.put(tx, records, at) })
		if err == nil {
			break
		}
		// Fragmentation can fill the file before the budget is spent.
		if !errors.Is(err, bolterrors.ErrMaxSizeReached) || s.points == 0 {
			return before - s.points, err
		}
	}
	evicted = before - s.points + excess
	for _, r := range records {
		s.account(r, +1)
	}
	if at.After(s.latest) {
		s.latest = at
	}
	return evicted, nil
}

func (s *spool) put(tx *bbolt.Tx, records []record, at time.Time) error {
	bucket := tx.Bucket([]byte(recordsBucket))
	bucket.FillPercent = 1 // keys only ever rise
	for _, r := range records {
		n, err := bucket.NextSequence()
		if err != nil {
			return err
		}
		if err := bucket.Put(key(n), r); err != nil {
			return err
		}
	}
	if !at.After(s.latest) {
		return nil
	}
	return tx.Bucket([]byte(metaBucket)).Put([]byte(latestKey), key(uint64(at.UnixNano())))
}

func key(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// each visits the records from the oldest on, until visit returns false.
func (s *spool) each(visit func(key uint64, r record) (bool, error)) error {
	return s.transact(false, func(tx *bbolt.Tx) error {
		c := tx.Bucket([]byte(recordsBucket)).Cursor()
		for k, v := c.Seek(key(s.head)); k != nil; k, v = c.Next() {
			more, err := visit(binary.BigEndian.Uint64(k), v)
			if err != nil || !more {
				return err
			}
		}
		return nil
	})
}

// peek appends up to n of the oldest points to dst.
func (s *spool) peek(dst []byte, n int) ([]byte, error) {
	skip, start := s.skip, len(dst)
	err := s.each(func(_ uint64, r record) (bool, error) {
		more, err := s.codec.unpack(dst, r)
		if err != nil {
			return false, err
		}
		_, lines := Cut(more[len(dst):], skip)
		lines, _ = Cut(lines, n)
		skip, n = 0, n-Count(lines)
		dst = more[:len(dst)+copy(more[len(dst):], lines)]
		return n > 0, nil
	})
	if err == nil && len(dst) == start && s.points > 0 {
		err = damageError{errors.New("records are missing")}
	}
	return dst, err
}

// discard removes up to n of the oldest points.
func (s *spool) discard(n int) error {
	return s.advance(func(left int) int {
		gone := min(n, left)
		n -= gone
		return gone
	})
}

// evict removes the oldest records until the others cost no more than room.
func (s *spool) evict(room int64) error {
	if s.cost <= room {
		return nil
	}
	return s.advance(func(left int) int {
		if s.cost <= room {
			return 0
		}
		return left
	})
}

// advance asks take how many of the points left in each record are to go, until some stay.
func (s *spool) advance(take func(left int) int) error {
	oldHead := s.head
	err := s.each(func(key uint64, r record) (bool, error) {
		if !r.valid() {
			return false, errChecksum
		}
		gone := take(r.points() - s.skip)
		s.points -= gone
		s.skip += gone
		if s.skip < r.points() {
			return false, nil
		}
		s.points += r.points()
		s.account(r, -1)
		s.head, s.skip = key+1, 0
		return true, nil
	})
	if err != nil || s.head == oldHead {
		return err
	}
	// Even deleting takes a few fresh pages, and emptying the spool must always succeed.
	if s.points == 0 {
		s.db.MaxSize = 0
	}
	return s.transact(true, func(tx *bbolt.Tx) error {
		c := tx.Bucket([]byte(recordsBucket)).Cursor()
		// Next can skip a key after a Delete, so seek anew.
		for k, _ := c.First(); k != nil && binary.BigEndian.Uint64(k) < s.head; k, _ = c.Seek(k) {
			if err := c.Delete(); err != nil {
				return err
			}
		}
		return nil
	})
}

// transact runs one transaction. It avoids bbolt's Update, which on a damaged file can panic
// again while rolling back, with its locks held.
func (s *spool) transact(write bool, do func(*bbolt.Tx) error) error {
	return catchDamage(func() error {
		s.leftLocked = true
		tx, err := s.db.Begin(write)
		s.leftLocked = false
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // fails only after a commit
		if !write {
			defer releasePages(s.db, tx.Size())
			return do(tx)
		}
		if err := do(tx); err != nil {
			return err
		}
		size := tx.Size()
		if err := tx.Commit(); err != nil {
			return err
		}
		releasePages(s.db, size)
		return nil
	})
}

// close has no error to report: every change was synced when it was made.
func (s *spool) close() {
	if s.usable() {
		s.db.Close()
	}
}

func (s *spool) usable() bool { return s.db != nil && !s.leftLocked }
