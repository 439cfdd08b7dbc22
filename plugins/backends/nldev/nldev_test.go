package nldev_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

type fields = polltest.Fields

// On a real NIC each of these calls is one or more firmware commands, so their number is the cost.
func TestDriverQueriesOfASteadyPoll(t *testing.T) {
	h := fakehost.New(t.TempDir())
	for i := range 4 {
		h.Add(fmt.Sprint("mlx5_", i), fakehost.MLX5())
	}
	p := polltest.New(t, h, "")
	p.Next()
	assert.Len(t, polltest.Matching(h.Calls(), "GET"), 1+1+4*(3+2), "one GET and SYS_GET; for each device three queries and an empty survey")
	p.Next()
	h.Calls()

	h.Advance(10 * time.Second)
	p.Next()
	calls := polltest.Matching(h.Calls(), "mlx5_2")
	assert.Equal(t, []string{"STAT_GET mlx5_2", "RES_GET mlx5_2", "PORT_GET mlx5_2"}, polltest.Matching(calls, "GET"))
	assert.Len(t, polltest.Matching(calls, "read ", "/ports/1/counters/"), 21)
	assert.Len(t, polltest.Matching(calls, "read ", "/device/"), 2)
	assert.Len(t, polltest.Matching(calls, "read "), 21+2, "no hardware counter, port state, rate or identity from sysfs")
	assert.Empty(t, polltest.Matching(calls, "list "))
}

func TestWithoutNetlinkSysfsKeepsTheCacheOfMLX5Warm(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5())
	h.Intercept(polltest.Fail("dial", syscall.EPROTONOSUPPORT))
	p := polltest.New(t, h, "")
	for range 20 {
		h.Calls()
		poll := p.Next()
		assert.Equal(t, "absent", poll.Fields("rdma_collector backend=nldev")["status"])
		assert.Len(t, poll.Fields("rdma_hw_counters"), 25)
	}
	calls := h.Calls()
	assert.Contains(t, polltest.Matching(calls, "read ", "hw_counters/")[0], "rx_write_requests")
	assert.NotContains(t, calls, "dial", "each try makes the kernel run modprobe")
	assert.Empty(t, p.Log())

	h.Intercept(nil)
	h.Advance(time.Minute)
	assert.Equal(t, "ok", p.Next().Fields("rdma_collector backend=nldev")["status"])
}

func TestAFailedQueryFallsBackToSysfs(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5())
	p := polltest.New(t, h, "")
	healthy := p.Next()
	for _, call := range []string{"STAT_GET", "PORT_GET"} {
		h.Intercept(polltest.Fail(call, syscall.EINVAL))
		poll := p.Next()
		assert.Equal(t, healthy.Readings("* device=mlx5_0"), poll.Readings("* device=mlx5_0"))
		assert.Subset(t, poll.Fields("rdma_collector backend=nldev"), fields{"status": "ok", "unreadable": 1})
	}
}

func TestDeviceThatNetlinkDoesNotShow(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5()).HideFromNetlink()
	h.SetExclusive()
	p := polltest.New(t, h, "")
	for range 3 {
		poll := p.Next()
		assert.Len(t, poll.Fields("rdma_hw_counters"), 25)
		assert.Empty(t, poll.All("rdma_resources"))
		assert.Subset(t, poll.Fields("rdma_collector backend=nldev"), fields{"status": "ok", "netns_mode": "exclusive"})
	}
	require.Len(t, p.Log(), 1)
	assert.Contains(t, p.Log()[0], "out of sight")
}

func TestDeniedSocket(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5())
	h.Intercept(polltest.Fail("dial", syscall.EACCES))
	poll := polltest.New(t, h, "").Next()
	assert.Equal(t, "denied", poll.Fields("rdma_collector backend=nldev")["status"])
	assert.Len(t, poll.Fields("rdma_hw_counters"), 25)
}
