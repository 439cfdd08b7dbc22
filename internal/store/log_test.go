package store

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The spool's tests cover the writer's side of crashes and damage, and hold the format to a stored file.

var (
	testFormat = Format{Name: "test", Version: 2, Mode: 0o640}
	epoch      = time.Unix(1700000000, 0)
)

func minute(n int64) time.Time { return epoch.Add(time.Duration(n) * time.Minute) }

// entry does not compress.
func entry(n int64) []byte {
	data := make([]byte, 500)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8)}).Read(data)
	return data
}

func openLog(t testing.TB, dir string) *Log {
	l, err := OpenLog(dir, testFormat, func() {})
	require.NoError(t, err)
	t.Cleanup(l.Close)
	l.MaxBytes = 256 << 10
	return l
}

// fill adds a record for each minute up to end.
func fill(l *Log, end int64) error {
	var codec Codec
	for n := l.Next(); n < end; n++ {
		if err := l.Append(minute(n), codec.Pack(entry(n), 1)); err != nil {
			return err
		}
	}
	return nil
}

func filledLog(t testing.TB, end int64) *Log {
	l := openLog(t, filepath.Join(t.TempDir(), "log"))
	require.NoError(t, fill(l, end))
	return l
}

// read checks that the records are right and without a hole, and returns their range and what is lost of it.
func read(t *testing.T, dir string, since time.Time) (first, end int64, lost []int64) {
	first = -1
	require.NoError(t, ReadLog(dir, testFormat, since, func(r Record) bool {
		if first < 0 {
			first, end = r.First, r.First
		}
		require.Equal(t, end, r.First)
		end += r.Entries
		if r.Data != nil {
			require.Equal(t, entry(r.First), r.Data)
			require.Equal(t, minute(r.First), r.Time)
		}
		for n := r.First; n < end && r.Data == nil; n++ {
			lost = append(lost, n)
		}
		return true
	}))
	return first, end, lost
}

func TestLogIsReadWhileItIsWritten(t *testing.T) {
	l := filledLog(t, 1)
	l.MaxBytes = 1 << 20
	_, err := OpenLog(l.dir, testFormat, func() {})
	require.ErrorIs(t, err, ErrLocked)

	written := make(chan error)
	go func() { written <- fill(l, 200) }()
	for end := int64(0); end < 200; {
		first, newEnd, lost := read(t, l.dir, time.Time{})
		require.Zero(t, first)
		require.Empty(t, lost)
		require.GreaterOrEqual(t, newEnd, end)
		end = newEnd
	}
	require.NoError(t, <-written)
}

func TestHalfWrittenRecordIsNoLoss(t *testing.T) {
	l := filledLog(t, 3)
	last := l.segments[0]
	half := header{first: 3, entries: 1, length: 500}.appendTo(nil)
	_, err := last.file.WriteAt(append(half, entry(3)[:100]...), last.size)
	require.NoError(t, err)
	_, end, lost := read(t, l.dir, time.Time{})
	assert.EqualValues(t, 3, end)
	assert.Empty(t, lost)
}

func TestReadingBeginsAtATimeAndStopsOnRequest(t *testing.T) {
	l := filledLog(t, 50)
	require.Greater(t, len(l.segments), 2)
	for n := range int64(50) {
		first, end, lost := read(t, l.dir, minute(n))
		require.Equal(t, []int64{n, 50}, append([]int64{first, end}, lost...))
	}
	visits := 0
	require.NoError(t, ReadLog(l.dir, testFormat, time.Time{}, func(Record) bool { visits++; return false }))
	assert.Equal(t, 1, visits)
	first, _, _ := read(t, filepath.Join(l.dir, "missing"), time.Time{})
	assert.EqualValues(t, -1, first)
}

func TestDamagedRecordCostsOnlyItself(t *testing.T) {
	l := filledLog(t, 40)
	for _, g := range l.segments {
		g := new(*g)
		require.NoError(t, g.scan(g.file))
		for _, h := range g.headers {
			for _, offset := range []int64{h.offset - headerSize, h.offset - 5, h.offset + 100} {
				good, err := ReadAt(g.file, offset, 1)
				require.NoError(t, err)
				_, err = g.file.WriteAt([]byte{good[0] ^ 1}, offset)
				require.NoError(t, err)
				first, end, lost := read(t, l.dir, time.Time{})
				require.Equal(t, []int64{0, 40, h.first}, append([]int64{first, end}, lost...))
				_, err = g.file.WriteAt(good, offset)
				require.NoError(t, err)
			}
		}
	}
}

func TestLogKeepsToItsSize(t *testing.T) {
	l := filledLog(t, 600)
	paths, err := filepath.Glob(l.dir + "/*")
	require.NoError(t, err)
	var size int64
	for _, path := range paths {
		info, err := os.Stat(path)
		require.NoError(t, err)
		size += info.Size()
	}
	assert.LessOrEqual(t, size, l.MaxBytes)
	assert.Greater(t, size, l.MaxBytes*9/10)
	first, end, lost := read(t, l.dir, time.Time{})
	assert.Equal(t, []int64{l.Head(), 600}, append([]int64{first, end}, lost...))
}

func TestLogKeepsToItsAgeAcrossRestarts(t *testing.T) {
	const age = 2 * segmentsPerLimit // minutes, so that a segment spans two
	dir := t.TempDir()
	for end := int64(11); end < 300; end += 11 {
		l := openLog(t, dir)
		l.MaxBytes, l.MaxAge = 1<<30, age*time.Minute
		require.NoError(t, fill(l, end))
		first, _, lost := read(t, dir, time.Time{})
		require.Empty(t, lost)
		oldestDue := max(end-1-age, 0)
		require.Contains(t, []int64{oldestDue - 1, oldestDue}, first)
		l.Close()
	}

	l := openLog(t, dir)
	l.MaxAge = age * time.Minute
	require.NoError(t, l.Append(minute(1000), new(Codec).Pack(nil, 1)))
	assert.Equal(t, l.Next()-1, l.Head(), "after a long pause")
}

func TestTimesNeverGoBack(t *testing.T) {
	l := filledLog(t, 5)
	require.NoError(t, l.Append(minute(0), new(Codec).Pack([]byte("late"), 1)))
	var last Record
	require.NoError(t, ReadLog(l.dir, testFormat, minute(4), func(r Record) bool { last = r; return true }))
	assert.Equal(t, "late", string(last.Data))
}

func TestNewerLogIsRefused(t *testing.T) {
	l := filledLog(t, 1)
	l.Close()
	older := Format{Name: testFormat.Name, Version: 1}
	_, err := OpenLog(l.dir, older, func() {})
	assert.ErrorContains(t, err, "format version 2")
	assert.ErrorContains(t, ReadLog(l.dir, older, time.Time{}, nil), "format version 2")
}

func TestLogHasItsFormatsMode(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	l := filledLog(t, 1)
	for name, want := range map[string]os.FileMode{"": 0o750, StateName: 0o640, segmentPath("", 0): 0o640} {
		info, err := os.Stat(filepath.Join(l.dir, name))
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm(), name)
	}
}

func TestUnreadableSegmentIsSkippedOnlyOnRequest(t *testing.T) {
	l := filledLog(t, 40)
	oldest := l.segments[0].file
	oldest.Close()
	var err error
	oldest.File, err = os.OpenFile(oldest.Path, os.O_WRONLY, 0)
	require.NoError(t, err)
	var firsts []int64
	visit := func(r Record) bool { firsts = append(firsts, r.First); return true }
	require.Error(t, l.Each(0, false, visit))
	require.NoError(t, l.Each(0, true, visit))
	assert.Equal(t, l.end(0), firsts[0])
	assert.Len(t, firsts, int(40-l.end(0)))
}

// badSector fails in its second page, as a read does: after the bytes before it.
type badSector struct{}

func (badSector) ReadAt(buf []byte, offset int64) (int, error) {
	for i := range buf {
		if (offset+int64(i))/pageSize == 1 {
			return i, syscall.EIO
		}
		buf[i] = 1
	}
	return len(buf), nil
}

func TestBadSectorCostsOnlyItsPage(t *testing.T) {
	got, err := ReadAt(ZeroBadPages(badSector{}), pageSize-2, pageSize+5)
	require.NoError(t, err)
	assert.Equal(t, slices.Concat([]byte{1, 1}, make([]byte, pageSize), []byte{1, 1, 1}), got)
}

// At worst the kernel has written back all of the state, and none of the records since the last sync.
func TestAPowerCutLeavesNoDamageInALazyLog(t *testing.T) {
	l := openLog(t, filepath.Join(t.TempDir(), "log"))
	l.Lazy = true
	require.NoError(t, fill(l, 3))
	require.NoError(t, l.SyncRecords())
	durable := l.segments[0].size
	require.NoError(t, fill(l, 6))
	require.Len(t, l.segments, 1)
	l.Close()
	require.NoError(t, os.Truncate(segmentPath(l.dir, 0), durable))

	_, end, lost := read(t, l.dir, time.Time{})
	assert.EqualValues(t, 3, end)
	assert.Empty(t, lost)
	assert.EqualValues(t, 3, openLog(t, l.dir).Next())
}
