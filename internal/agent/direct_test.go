package agent

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func TestOutputsThatAllStallDoNotEndTheDaemon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var writes atomic.Int32
		script.write = func(metric.Batch) error {
			if writes.Add(1) <= 2 {
				time.Sleep(15 * time.Second)
			}
			return nil
		}
		a, _ := newAgent(t, "[[outputs.direct]]\n[[outputs.direct]]")
		ctx, cancel := context.WithTimeout(t.Context(), 35*time.Second)
		defer cancel()
		assert.ErrorIs(t, a.Daemon(ctx, nil), ErrIncomplete)
		assert.EqualValues(t, 6, writes.Load(), "two each at 0, 20 and 30 s")
	})
}

func TestReloadsLeaveOneCallInAStalledOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var writes atomic.Int32
		released := make(chan struct{})
		script.write = func(metric.Batch) error {
			writes.Add(1)
			<-released
			return nil
		}
		a, _ := newAgent(t, "[[outputs.direct]]")
		for i := range 10 {
			require.NoError(t, a.write(t.Context(), &node.Frame{}, time.Second))
			if i == 5 {
				require.NoError(t, a.configure(mustLoad(t, "[[outputs.file]]\nfiles = ['/dev/null']")))
			}
			require.NoError(t, a.configure(mustLoad(t, "[[outputs.direct]]")))
		}
		assert.EqualValues(t, 1, writes.Load())
		assert.Len(t, a.stalled, 1)

		close(released)
		synctest.Wait()
		require.NoError(t, a.write(t.Context(), &node.Frame{}, time.Second))
		assert.EqualValues(t, 2, writes.Load())
		assert.ErrorIs(t, a.finish(t.Context(), nil), ErrIncomplete)
	})
}
