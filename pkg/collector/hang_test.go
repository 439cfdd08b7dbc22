//go:build linux

package collector_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

// These tests run on synctest's clock, which moves only while everything waits. So a time that
// they measure is exactly what the collector chose to wait.

func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

// blocker returns a function that blocks until the test ends.
func blocker(t *testing.T) func() {
	hang, _ := polltest.Hang(t, "")
	return func() { _ = hang("") }
}

func TestAHangAnywhereCostsOnlyItsDevice(t *testing.T) {
	for call, keepsCounters := range map[string]bool{
		"mlx5_1/fw_ver": false, "STAT_GET mlx5_1": false, "list /sys/class/infiniband/mlx5_1/ports/1/counters": false,
		// These may only be waiting for a lock that another device holds.
		"PORT_GET mlx5_1": true, "mlx5_1/ports/1/rate": true,
	} {
		synctest.Test(t, func(t *testing.T) {
			h := fakehost.New(t.TempDir())
			h.Add("mlx5_0", fakehost.MLX5())
			h.Add("mlx5_1", fakehost.MLX5())
			hang, release := polltest.Hang(t, call)
			h.Intercept(hang)
			p := polltest.New(t, h, "")
			took := timed(func() {
				for range 5 {
					poll := p.Next()
					assert.Len(t, poll.Readings("* device=mlx5_0"), 6, call)
					assert.Equal(t, 0, poll.Fields("rdma_device device=mlx5_1")["up"], call)
					assert.Equal(t, keepsCounters, len(poll.All("rdma_counters device=mlx5_1")) == 1, call)
				}
			})
			assert.Equal(t, 5*time.Second, took, "%s is waited for once", call)
			assert.Len(t, polltest.Matching(h.Calls(), call), 1, "one call in flight")
			release()
			synctest.Wait()
			assert.Len(t, p.Next().Readings("* device=mlx5_1"), 6, call)
		})
	}
}

func TestAHungHostReadingCostsNoDevice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := fakehost.New(t.TempDir())
		h.Add("mlx5_0", fakehost.MLX5())
		hang, _ := polltest.Hang(t, "SYS_GET")
		h.Intercept(hang)
		p := polltest.New(t, h, "")
		for range 3 {
			poll := p.Next()
			assert.Len(t, poll.Readings("* device=mlx5_0"), 6)
			assert.Subset(t, poll.Fields("rdma_collector backend=nldev"), fields{"status": "failed", "timeouts": 1})
		}
		assert.Len(t, polltest.Matching(h.Calls(), "SYS_GET"), 1)
	})
}

// synctest also fails this test if the abandoned reading never ends.
func TestCancellingAndClosingDoNotWaitForAHungDevice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := fakehost.New(t.TempDir())
		h.Add("mlx5_0", fakehost.MLX5())
		hang, release := polltest.Hang(t, "STAT_GET")
		h.Intercept(hang)
		p := polltest.New(t, h, `timeout = "1h"`)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		assert.Equal(t, 50*time.Millisecond, timed(func() {
			_, err := p.Poll(ctx, 0)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			p.Close()
		}))

		h.Calls()
		release()
		synctest.Wait()
		assert.Empty(t, polltest.Matching(h.Calls(), "counters/"), "the abandoned reading asks for nothing more")
	})
}

func TestCallsThatBlockInABackendDoNotHoldUpThePoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stage(t, staged{closeReader: blocker(t), close: blocker(t), interval: blocker(t)})
		h := fakehost.New(t.TempDir())
		gone, changed := h.Add("mlx5_0", fakehost.MLX5()), h.Add("mlx5_1", fakehost.MLX5())
		h.Add("mlx5_2", fakehost.MLX5())
		p := polltest.New(t, h, "backends = ['sysfs', 'acme']\ntimeout = '200ms'")
		for _, change := range []func(){
			func() {}, gone.Unregister, func() { changed.Set("fw_ver", "2.0") }, func() { changed.Rename("ib1") },
		} {
			change()
			h.Advance(time.Minute)
			assert.LessOrEqual(t, timed(func() {
				result, err := p.Poll(t.Context(), 0)
				require.NoError(t, err)
				assert.NotEmpty(t, result.Devices)
			}), 200*time.Millisecond)
		}
		assert.LessOrEqual(t, timed(func() { assert.NoError(t, p.Close()) }), time.Second)
	})
}

func TestAReaderThatCannotBeClosedCostsNoDevice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stage(t, staged{closeReader: blocker(t)})
		h := fakehost.New(t.TempDir())
		d := h.Add("mlx5_0", fakehost.MLX5())
		p := polltest.New(t, h, "backends = ['sysfs', 'acme']")
		p.Next()
		d.Set("fw_ver", "2.0")
		h.Advance(time.Minute)
		for range 2 {
			assert.LessOrEqual(t, timed(func() {
				assert.Equal(t, 1, p.Next().Fields("rdma_device fw_version=2.0")["up"])
			}), 100*time.Millisecond)
		}
	})
}

func TestAListingThatBlocks(t *testing.T) {
	const listing = "list /sys/class/infiniband"
	synctest.Test(t, func(t *testing.T) {
		h := fakehost.New(t.TempDir())
		h.Add("mlx5_0", fakehost.MLX5())
		p := polltest.New(t, h, `timeout = "200ms"`)
		p.Next()
		hang, release := polltest.Hang(t, listing)
		h.Intercept(func(call string) error {
			if call == listing {
				return hang(call)
			}
			return nil
		})
		h.Calls()
		for _, wait := range []time.Duration{200 * time.Millisecond, 0, 0} {
			assert.Equal(t, wait, timed(func() {
				poll := p.Next()
				assert.True(t, poll.Failed())
				assert.Len(t, poll.Fields("rdma_counters"), 21, "the known devices are still read")
			}))
		}
		assert.NotContains(t, h.Calls()[1:], listing, "one call in flight")
		require.ErrorContains(t, p.Probe(), "no answer")

		fresh := polltest.New(t, h, `timeout = "1h"`)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		assert.Equal(t, 50*time.Millisecond, timed(func() {
			_, err := fresh.Poll(ctx, 0)
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}))

		release()
		synctest.Wait()
		assert.False(t, p.Next().Failed())
	})
}

func TestAListingThatIsAlwaysLateStillFindsTheDevices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := oneCard(t)
		h.Intercept(func(call string) error {
			if call == "list /sys/class/infiniband" {
				time.Sleep(1100 * time.Millisecond)
			}
			return nil
		})
		p := polltest.New(t, h, "")
		for _, devices := range []int{0, 1, 1} {
			assert.Len(t, p.Next().Frame.Devices, devices)
			time.Sleep(10 * time.Second)
		}
	})
}

func TestWhatRoseBeforeAHangIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := fakehost.New(t.TempDir())
		d := h.Add("mlx5_0", fakehost.MLX5())
		p := polltest.NewWith(t, monitor.Options{Host: h}, "")
		p.Next()
		d.Set("ports/1/counters/port_rcv_errors", 4)
		hang, _ := polltest.Hang(t, "symbol_error")
		h.Intercept(hang)
		h.Advance(time.Second)
		c := counter(t, p.Next().Frame.Devices[0].Ports[0], "rx_errors")
		assert.Equal(t, some[int64](4), c.Delta)
		assert.False(t, c.PerSecond.Known)
	})
}
