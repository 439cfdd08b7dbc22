package shipping

import (
	"context"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// link takes a fixed time for a request and more for each line, and times out after 5 s.
func link(fixed, perLine time.Duration) func(context.Context, string) error {
	return func(_ context.Context, lines string) error {
		const timeout = 5 * time.Second
		needed := fixed + perLine*time.Duration(strings.Count(lines, "\n"))
		time.Sleep(min(needed, timeout))
		if needed > timeout {
			return os.ErrDeadlineExceeded
		}
		return nil
	}
}

func TestSmallerBatchesGetThroughASlowLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := database{answer: link(0, 20*time.Millisecond)}
		s := open(t, roomy(&db))
		s.Start()
		s.Write(t.Context(), poll(0, 10_000))
		pass(300 * time.Second) // the link itself needs 200
		assert.Zero(t, s.Stats().Points)
		require.NoError(t, s.Close(t.Context()))
		assert.Equal(t, lines(0, 10_000), db.stored)
	})
}

func TestBatchesGrowBackAfterAHang(t *testing.T) {
	for fixed, limit := range map[time.Duration]time.Duration{time.Second: 80 * time.Second, 4 * time.Second: 10 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			db := database{answer: link(time.Hour, 0)}
			s := open(t, roomy(&db))
			s.Start()
			s.Write(t.Context(), poll(0, 50_000))
			pass(10 * time.Minute)
			db.Lock()
			db.answer = link(fixed, 0)
			db.Unlock()
			pass(limit)
			assert.Zero(t, s.Stats().Points)
			require.NoError(t, s.Close(t.Context()))
		})
	}
}

func TestFrequentReloadsPutOffNeitherFlushesNorRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var db database
		settings := db.settings()
		settings.FlushJitter = 10 * time.Second
		s := open(t, settings)
		s.Start()
		reloadFor := func(total time.Duration) {
			for range total / (100 * time.Millisecond) {
				s.Apply(settings)
				pass(100 * time.Millisecond)
			}
		}
		s.Write(t.Context(), poll(0, 5))
		reloadFor(9 * time.Second)
		assert.Zero(t, s.Stats().Written, "nor do they hasten one")
		reloadFor(11 * time.Second)
		assert.EqualValues(t, 5, s.Stats().Written)

		db.fail(errDown)
		s.Write(t.Context(), poll(5, 10))
		reloadFor(time.Minute)
		db.fail(nil)
		reloadFor(time.Second)
		assert.EqualValues(t, 10, s.Stats().Written)
		require.NoError(t, s.Close(t.Context()))
	})
}
