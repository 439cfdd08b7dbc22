package logging

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

type blockedWriter struct {
	strings.Builder
	released chan struct{}
}

func (w *blockedWriter) Write(line []byte) (int, error) {
	<-w.released
	return w.Builder.Write(line)
}

func TestABlockedLogCostsOneShortWaitAndCountsWhatItDrops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &blockedWriter{released: make(chan struct{})}
		log, flush := NewQueued(w, slog.LevelInfo, false)
		began := time.Now()
		const lines = 1000
		for range lines {
			log.Info(strings.Repeat("x", 1000))
		}
		flush(time.Second)
		assert.Equal(t, 1100*time.Millisecond, time.Since(began))

		close(w.released)
		flush(time.Second)
		log.Info("again")
		kept := strings.Count(w.String(), "I! x")
		assert.InDelta(t, 256, kept, 10)
		want := fmt.Sprintf("x\nW! the log was blocked, and %d of its lines were dropped here\nI! again\n", lines-kept)
		assert.Equal(t, want, w.String()[w.Len()-len(want):])
	})
}
