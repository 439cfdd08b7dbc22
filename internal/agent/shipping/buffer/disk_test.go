package buffer

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/store"
)

// stuckLog blocks when the spool says that it was deleted, which it does in the midst of a write.
type stuckLog chan struct{}

func (s stuckLog) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("was deleted")) {
		<-s
	}
	return len(line), nil
}

// hung returns a buffer whose next write hangs until release.
func hung(t *testing.T, limits Limits) (b *Buffer, release func()) {
	b, _ = open(t, limits)
	stuck := make(stuckLog)
	b.disk.log = slog.New(slog.NewTextHandler(stuck, nil))
	require.NoError(t, os.RemoveAll(limits.Spool.Path))
	return b, func() {
		close(stuck)
		synctest.Wait()
	}
}

func TestHungDiskIsWaitedForOnceAndStopsNoDelivery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits, began := onDisk(t, 1<<20), time.Now()
		b, release := hung(t, limits)
		for i := range 10 {
			b.Push(points(i*10, i*10+10), time.Time{})
			assert.Equal(t, 10, b.Stats().InMemory)
			assert.Equal(t, string(points(i*10, i*10+10)), drain(b))
		}
		b.Push(points(100, 110), time.Time{})
		assert.Equal(t, diskTimeout, time.Since(began))

		release()
		b.Push(points(110, 120), time.Time{})
		killed, _ := open(t, afterKill(t, limits))
		assert.Equal(t, string(points(100, 120)), drain(killed), "what was sent meanwhile is not sent again")
		assert.Zero(t, b.Stats().Dropped)
	})
}

func TestLateWriteIsNotMadeTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, release := hung(t, filled(t))
		b.Push(points(filledPoints, filledPoints+10), time.Time{})
		b.Push(points(filledPoints+10, filledPoints+20), time.Time{})
		release()
		b.Push(points(filledPoints+20, filledPoints+30), time.Time{})
		assert.Zero(t, b.Stats().InMemory)
		assert.Equal(t, string(points(0, filledPoints+30)), drain(b))
	})
}

func TestHungDiskDoesNotHoldUpTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, release := hung(t, filled(t))
		defer release()
		b.Push(points(0, 10), time.Time{})
		began := time.Now()
		spooled, lost := b.Close()
		assert.Equal(t, []int{filledPoints, 10}, []int{spooled, lost})
		assert.Equal(t, diskTimeout, time.Since(began))
	})
}

func TestReloadLeavesAHungDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, other := filled(t), onDisk(t, 1<<20)
		b, release := hung(t, old)
		defer release()
		b.Push(points(0, 10), time.Time{})
		var log bytes.Buffer
		began := time.Now()
		require.NoError(t, b.Configure(old, slog.New(slog.DiscardHandler)))
		assert.Zero(t, time.Since(began))
		require.NoError(t, b.Configure(other, slog.New(slog.NewTextHandler(&log, nil))))
		assert.Contains(t, log.String(), "1440 points stay in "+old.Spool.Path)

		killed, _ := open(t, afterKill(t, other))
		assert.Equal(t, string(points(0, 10)), drain(killed))
	})
}

func TestDiskThatHangsAtTheStartIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits, stuck := filled(t), make(chan struct{})
		require.NoError(t, os.Truncate(filepath.Join(limits.Spool.Path, store.StateName), 0))
		b := new(Buffer)
		defer b.Close()
		require.NoError(t, b.Configure(limits, slog.New(stuckHandler{slog.DiscardHandler, stuck})))
		began := time.Now()
		b.Push(points(filledPoints, filledPoints+10), time.Time{})
		assert.Zero(t, time.Since(began))
		assert.True(t, b.Stats().SpoolFailing)

		close(stuck)
		synctest.Wait()
		b.Push(points(filledPoints+10, filledPoints+20), time.Time{})
		assert.Equal(t, string(points(0, filledPoints+20)), drain(b))
	})
}

// stuckHandler blocks when the spool says that its state is damaged, which it does as it opens.
type stuckHandler struct {
	slog.Handler
	release chan struct{}
}

func (stuckHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h stuckHandler) Handle(_ context.Context, r slog.Record) error {
	if strings.Contains(r.Message, "is damaged") {
		<-h.release
	}
	return nil
}
