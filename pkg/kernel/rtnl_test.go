package kernel_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

func TestRTNLAdmitsOneCallAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
		defer cancel()
		leave, err := kernel.EnterRTNL(ctx, kernel.BulkPriority)
		require.NoError(t, err)

		began := time.Now()
		_, err = kernel.EnterRTNL(ctx, kernel.PollPriority)
		assert.ErrorIs(t, err, kernel.ErrRTNLBusy)
		assert.Equal(t, 2*time.Second, time.Since(began), "half of the time is left for other reads")

		leave()
		leave, err = kernel.EnterRTNL(ctx, kernel.PollPriority)
		require.NoError(t, err)
		leave()

		cancel()
		_, err = kernel.EnterRTNL(ctx, kernel.PollPriority)
		assert.ErrorIs(t, err, kernel.ErrRTNLBusy, "nothing is asked once the time is over")
	})
}

func TestRTNLGoesByPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		leave, err := kernel.EnterRTNL(ctx, kernel.PollPriority)
		require.NoError(t, err)

		admitted := make(chan kernel.Priority, 3)
		for _, priority := range []kernel.Priority{kernel.BulkPriority, kernel.SlowPriority, kernel.PollPriority} {
			go func() {
				if leave, err := kernel.EnterRTNL(ctx, priority); assert.NoError(t, err) {
					time.Sleep(10 * time.Millisecond)
					admitted <- priority
					leave()
				}
			}()
			synctest.Wait()
		}
		leave()
		for _, want := range []kernel.Priority{kernel.PollPriority, kernel.SlowPriority, kernel.BulkPriority} {
			assert.Equal(t, want, <-admitted)
		}
	})
}
