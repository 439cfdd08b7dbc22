package buffer

import (
	"archive/zip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/store"
)

const (
	pollPoints   = 60
	filledPoints = 24 * pollPoints

	firstSegment = "0000000000000000000.seg"
	headerSize   = 32 // of a record
)

// filled returns a closed spool of several segments.
func filled(t *testing.T) Limits {
	limits := onDisk(t, 1<<20)
	b, _ := open(t, limits)
	for i := 0; i < filledPoints; i += pollPoints {
		b.Push(points(i, i+pollPoints), time.Time{})
	}
	b.Close()
	return limits
}

// files returns a directory's contents by name.
func files(t *testing.T, dir string) map[string][]byte {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	all := map[string][]byte{}
	for _, entry := range entries {
		all[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
	}
	return all
}

func sizeOf(t *testing.T, dir string) (size int64) {
	for _, data := range files(t, dir) {
		size += int64(len(data))
	}
	return size
}

// afterKill returns a copy of what is on disk now, which is what kill -9 would leave.
func afterKill(t *testing.T, limits Limits) Limits {
	copied := onDisk(t, limits.SpoolBytes)
	require.NoError(t, os.CopyFS(filepath.Dir(copied.Spool.Path), os.DirFS(filepath.Dir(limits.Spool.Path))))
	return copied
}

func TestSpoolOutlivesItsProcess(t *testing.T) {
	limits, at := onDisk(t, 1<<20), time.Unix(1700000000, 5)
	b, _ := open(t, limits)
	b.Push(points(0, 10), at.Add(-time.Second))
	b.Push(points(10, 20), at)
	b.Lease(nil, 13)
	b.Settle(13)
	b.Lease(nil, 10) // never answered
	killed := afterKill(t, limits)
	spooled, lost := b.Close()
	assert.Equal(t, []int{7, 0}, []int{spooled, lost})

	for _, name := range []string{store.StateName, firstSegment} {
		info, err := os.Stat(filepath.Join(limits.Spool.Path, name))
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode())
	}
	for _, limits := range []Limits{limits, killed} {
		b, _ = open(t, limits)
		assert.Equal(t, string(points(13, 20)), drain(b))
		b.Close()
		b, _ = open(t, limits)
		assert.True(t, at.Equal(b.Stats().Latest))
		assert.Empty(t, drain(b))
	}
}

// A power cut can leave an older state, and any part of the record that was being written.
func TestPowerCutLosesOnlyThePollInFlight(t *testing.T) {
	limits := onDisk(t, 1<<20)
	b, _ := open(t, limits)
	b.Push(points(0, 5), time.Time{})
	oldState := files(t, limits.Spool.Path)[store.StateName]
	b.Push(points(5, 10), time.Unix(7, 0))
	synced := len(files(t, limits.Spool.Path)[firstSegment])
	b.Push(points(10, 15), time.Time{})

	for _, torn := range []int{0, 3, headerSize, headerSize + 20} {
		cut := afterKill(t, limits)
		require.NoError(t, os.WriteFile(filepath.Join(cut.Spool.Path, store.StateName), oldState, 0o600))
		require.NoError(t, os.Truncate(filepath.Join(cut.Spool.Path, firstSegment), int64(synced+torn)))
		b, log := open(t, cut)
		assert.Equal(t, time.Unix(7, 0), b.Stats().Latest)
		b.Push(points(20, 25), time.Time{})
		assert.Equal(t, string(points(0, 10))+string(points(20, 25)), drain(b))
		assert.NotContains(t, log.String(), "damaged")
	}
}

// testdata/v2.spool.zip stands for the spools on users' disks, so it must never be made anew.
func TestFormatVersion2IsStillRead(t *testing.T) {
	archive, err := zip.OpenReader("testdata/v2.spool.zip")
	require.NoError(t, err)
	defer archive.Close()
	limits := onDisk(t, 1<<20)
	require.NoError(t, os.CopyFS(limits.Spool.Path, archive))

	b, log := open(t, limits)
	assert.Equal(t, time.Unix(1700000090, 0), b.Stats().Latest)
	assert.Equal(t, string(points(70, 600)), drain(b))
	assert.NotContains(t, log.String(), "damaged")
}

func TestNewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	limits := filled(t)
	newer := []byte("rdmastat-spool\x00\x03anything")
	newer = binary.BigEndian.AppendUint32(newer, crc32.ChecksumIEEE(newer))
	require.NoError(t, os.WriteFile(filepath.Join(limits.Spool.Path, store.StateName), newer, 0o600))
	before := files(t, limits.Spool.Path)

	b, log := open(t, limits)
	b.Push(points(0, 10), time.Time{})
	assert.Contains(t, log.String(), "format version 3")
	assert.Equal(t, before, files(t, limits.Spool.Path))
}

func TestSecondUserWaitsInMemoryForItsTurn(t *testing.T) {
	limits := onDisk(t, 1<<20)
	first, _ := open(t, limits)
	first.Push(points(0, 10), time.Time{})
	second, log := open(t, limits)
	second.Push(points(10, 20), time.Time{})
	assert.Contains(t, log.String(), "another process holds its lock")
	assert.True(t, second.Stats().SpoolFailing)
	assert.Equal(t, string(points(10, 20)), string(second.Lease(nil, 100)))
	second.Settle(0)

	first.Close()
	second.Push(points(20, 30), time.Time{})
	assert.False(t, second.Stats().SpoolFailing)
	assert.Equal(t, string(points(0, 30)), drain(second))
}

func TestSpoolStaysWithinItsCapKeepsTheNewestAndShrinks(t *testing.T) {
	for _, c := range []struct {
		maxBytes       int64
		polls, maxPoll int
	}{
		{MinSpoolBytes, 150, 40}, {MinSpoolBytes, 12, 1000}, {256 << 10, 120, 200}, {1 << 20, 20, 6000},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			limits := onDisk(t, c.maxBytes)
			b, log := open(t, limits)
			r, total := rand.New(rand.NewPCG(3, 4)), 0
			for range c.polls {
				n := 1 + r.IntN(c.maxPoll)
				b.Push(points(total, total+n), time.Time{})
				total += n
				require.LessOrEqual(t, sizeOf(t, limits.Spool.Path), c.maxBytes)
			}
			stats := b.Stats()
			assert.Positive(t, stats.Dropped)
			assert.Greater(t, stats.Bytes, c.maxBytes/2)
			assert.Equal(t, string(points(int(stats.Dropped), total)), drain(b))
			assert.Less(t, sizeOf(t, limits.Spool.Path), int64(64<<10))
			assert.Empty(t, log.String())
		})
	}
}

func TestLoweredCapTakesEffect(t *testing.T) {
	limits := onDisk(t, 1<<20)
	b, _ := open(t, limits)
	for i := range 20 {
		b.Push(points(i*500, i*500+500), time.Time{})
	}
	limits.SpoolBytes = MinSpoolBytes
	require.NoError(t, b.Configure(limits, slog.New(slog.DiscardHandler)))
	b.Push(points(10000, 10010), time.Time{})
	assert.LessOrEqual(t, sizeOf(t, limits.Spool.Path), limits.SpoolBytes)
	assert.Equal(t, string(points(int(b.Stats().Dropped), 10010)), drain(b))
}

func TestDeletedSpoolIsMadeAgainWithItsPoints(t *testing.T) {
	for _, deleted := range []string{"..", ".", store.StateName, firstSegment} {
		for _, pushed := range []int{0, 5} {
			limits := filled(t)
			b, log := open(t, limits)
			require.NoError(t, os.RemoveAll(filepath.Join(limits.Spool.Path, deleted)))
			b.Push(points(filledPoints, filledPoints+pushed), time.Time{})
			if pushed == 0 {
				b.Close()
			}
			assert.Contains(t, log.String(), "was deleted")

			b, _ = open(t, afterKill(t, limits))
			assert.Equal(t, string(points(0, filledPoints+pushed)), drain(b), deleted)
		}
	}
}

// block puts a file where the spool's directory was, so that it can be neither written nor made.
func block(t *testing.T, limits Limits) (mend func()) {
	dir := filepath.Dir(limits.Spool.Path)
	require.NoError(t, os.RemoveAll(dir))
	require.NoError(t, os.WriteFile(dir, nil, 0o600))
	return func() { require.NoError(t, os.Remove(dir)) }
}

func TestPointsInFilesThatAreGoneDoNotWait(t *testing.T) {
	limits := filled(t)
	b, _ := open(t, limits)
	block(t, limits)
	spooled, lost := b.Close()
	assert.Equal(t, []int{0, filledPoints}, []int{spooled, lost})
}

func TestWhatWaitedInMemoryIsSpooledWhenTheDiskRecovers(t *testing.T) {
	for name, occasion := range map[string]func(*Buffer){
		"a poll":         func(b *Buffer) { b.Push(points(20, 30), time.Time{}) },
		"a failed write": func(b *Buffer) { b.Lease(nil, 5); b.Settle(0) },
	} {
		limits := onDisk(t, 1<<20)
		b, log := open(t, limits)
		b.Push(points(0, 10), time.Time{})
		mend := block(t, limits)
		b.Push(points(10, 20), time.Time{})
		require.Equal(t, 10, b.Stats().InMemory)
		mend()
		occasion(b)
		assert.Regexp(t, "(?s)cannot write the spool.*can be written again", log.String())

		killed, _ := open(t, afterKill(t, limits))
		assert.Equal(t, string(points(0, b.Stats().Points)), drain(killed), name)
		assert.Zero(t, b.Stats().InMemory)
	}
}
