package buffer

import (
	"bytes"
	"fmt"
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

// points returns the lines numbered from up to to. They compress about as badly as counters do.
func points(from, to int) []byte {
	var lines []byte
	for i := from; i < to; i++ {
		r := rand.New(rand.NewPCG(uint64(i), 0))
		lines = fmt.Appendf(lines, "m n=%di,a=%di,b=%di %d\n", i, r.Int64(), r.Int64(), i)
	}
	return lines
}

func inMemory(limit int) Limits { return Limits{Points: limit} }

func onDisk(t *testing.T, maxBytes int64) Limits {
	return Limits{Points: 1000, Spool: Place{Path: filepath.Join(t.TempDir(), "state", "test.spool")}, SpoolBytes: maxBytes}
}

func open(t *testing.T, limits Limits) (*Buffer, *bytes.Buffer) {
	t.Helper()
	b, log := &Buffer{}, &bytes.Buffer{}
	require.NoError(t, b.Configure(limits, slog.New(slog.NewTextHandler(log, nil))))
	t.Cleanup(func() { b.Close() })
	return b, log
}

func drain(b *Buffer) string {
	var all []byte
	for {
		lines := b.Lease(nil, 777)
		b.Settle(Count(lines))
		if len(lines) == 0 {
			return string(all)
		}
		all = append(all, lines...)
	}
}

func TestOrderSurvivesAnyMixOfPushesAndPartialDeliveries(t *testing.T) {
	for name, limits := range map[string]Limits{"memory": inMemory(1e6), "disk": onDisk(t, 16<<20)} {
		t.Run(name, func(t *testing.T) {
			b, _ := open(t, limits)
			r := rand.New(rand.NewPCG(1, 2))
			head, tail := 0, 0
			for range 200 {
				if n := r.IntN(40); r.IntN(2) == 0 {
					b.Push(points(tail, tail+n), time.Time{})
					tail += n
				} else {
					leased := min(n+1, tail-head)
					require.Equal(t, string(points(head, head+leased)), string(b.Lease(nil, n+1)))
					done := r.IntN(leased + 1)
					b.Settle(done)
					head += done
				}
				require.Equal(t, tail-head, b.Stats().Points)
			}
			assert.Equal(t, string(points(head, tail)), drain(b))
			assert.Equal(t, Stats{}, b.Stats())
		})
	}
}

func TestFullMemoryDropsTheOldest(t *testing.T) {
	b, _ := open(t, inMemory(10))
	b.Push(points(0, 7), time.Time{})
	b.Push(points(7, 14), time.Time{})
	want := Stats{Points: 10, InMemory: 10, Bytes: int64(len(points(4, 14))), Dropped: 4, Crowded: true}
	assert.Equal(t, want, b.Stats())
	assert.Equal(t, string(points(4, 14)), drain(b))
}

func TestAWholePollAlwaysFits(t *testing.T) {
	for name, limits := range map[string]Limits{"memory": inMemory(10), "disk": onDisk(t, MinSpoolBytes)} {
		t.Run(name, func(t *testing.T) {
			b, _ := open(t, limits)
			assert.True(t, b.Fits(points(0, 9000)))
			b.Push(points(0, 9000), time.Time{})
			assert.Equal(t, string(points(0, 9000)), drain(b))
			assert.Zero(t, b.Stats().Dropped)

			b.Push(points(0, 9000), time.Time{})
			assert.False(t, b.Fits(points(0, 1)))
			b.Push(points(9000, 18000), time.Time{})
			assert.EqualValues(t, 9000, b.Stats().Dropped)
			assert.Equal(t, string(points(9000, 18000)), drain(b))
		})
	}
}

func TestPointsEvictedWhileBeingSentAreDroppedOnlyIfThatFails(t *testing.T) {
	for _, c := range []struct{ delivered, dropped, first int }{{0, 4, 4}, {3, 1, 4}, {6, 0, 6}} {
		b, _ := open(t, inMemory(10))
		b.Push(points(0, 10), time.Time{})
		b.Lease(nil, 6)
		b.Push(points(10, 14), time.Time{})
		b.Settle(c.delivered)
		assert.EqualValues(t, c.dropped, b.Stats().Dropped)
		assert.Equal(t, string(points(c.first, 14)), drain(b))
	}
}

func TestReconfiguringKeepsThePoints(t *testing.T) {
	first, second := onDisk(t, 1<<20), onDisk(t, 1<<20)
	b, _ := open(t, inMemory(1000))
	log := slog.New(slog.DiscardHandler)
	b.Push(points(0, 500), time.Time{})

	require.NoError(t, b.Configure(first, log))
	assert.Zero(t, b.Stats().InMemory)
	require.NoError(t, b.Configure(second, log))
	assert.NoDirExists(t, first.Spool.Path)
	require.Error(t, b.Configure(Limits{Spool: Place{Path: filepath.Join(second.Spool.Path, store.StateName, "x")}}, log))

	// The spool stays until it is empty, as its points would not fit in memory.
	require.NoError(t, b.Configure(inMemory(10), log))
	assert.Equal(t, string(points(0, 500)), drain(b))
	assert.NoDirExists(t, second.Spool.Path)
	assert.Zero(t, b.Stats().Dropped)
}

func TestMovingASpoolKeepsWhatWaitsAndNoMore(t *testing.T) {
	b, _ := open(t, filled(t))
	b.Lease(nil, 150)
	b.Settle(150)
	require.NoError(t, b.Configure(onDisk(t, 1<<20), slog.New(slog.DiscardHandler)))
	assert.Equal(t, string(points(150, filledPoints)), drain(b))
	assert.Zero(t, b.Stats().Dropped)
}

func TestAnotherNameForTheSameSpoolIsNoSecondUser(t *testing.T) {
	limits := filled(t)
	b, _ := open(t, limits)
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(filepath.Dir(limits.Spool.Path), link))
	limits.Spool.Path = filepath.Join(link, filepath.Base(limits.Spool.Path))
	require.NoError(t, b.Configure(limits, slog.New(slog.DiscardHandler)))
	assert.Equal(t, string(points(0, filledPoints)), drain(b))
}

func TestEveryPointIsSentOnceOrCountedWhileBothSidesWork(t *testing.T) {
	const total = 6000
	b, _ := open(t, onDisk(t, MinSpoolBytes))
	go func() {
		for i := 0; i < total; i += 100 {
			b.Push(points(i, i+100), time.Time{})
		}
	}()
	sent, last := 0, -1
	for last < total-1 {
		lines := b.Lease(nil, 30)
		b.Settle(Count(lines))
		if len(lines) == 0 {
			time.Sleep(time.Millisecond)
			continue
		}
		var first int
		_, err := fmt.Sscanf(string(lines), "m n=%d", &first)
		require.NoError(t, err)
		require.Greater(t, first, last)
		require.Equal(t, string(points(first, first+Count(lines))), string(lines))
		sent, last = sent+Count(lines), first+Count(lines)-1
	}
	assert.EqualValues(t, total-sent, b.Stats().Dropped)
}
