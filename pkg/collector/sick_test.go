//go:build linux

package collector_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

// reachesDriver tells the calls that a driver answers from those that the kernel's core does.
func reachesDriver(call, device string) bool {
	_, file, isPortFile := strings.Cut(call, "read /sys/class/infiniband/"+device+"/ports/")
	if isPortFile {
		return !strings.Contains(file, "gid") && !strings.HasSuffix(file, "link_layer")
	}
	return call == "STAT_GET "+device || call == "PORT_GET "+device
}

func TestADeviceThatFailsEveryCallIsDown(t *testing.T) {
	for _, test := range []struct {
		err    error
		spared string
		up     int
	}{
		{err: syscall.EIO}, {err: syscall.ETIMEDOUT},
		{err: syscall.EIO, spared: "port_rcv_data", up: 1}, {err: syscall.EIO, spared: "/state", up: 1},
		{err: syscall.EINVAL, up: 1}, {err: syscall.ENODEV, up: 1}, // restricted, or being removed
	} {
		h := oneCard(t)
		h.Add("mlx5_1", fakehost.MLX5())
		h.Intercept(func(call string) error {
			if reachesDriver(call, "mlx5_1") && (test.spared == "" || !strings.HasSuffix(call, test.spared)) {
				return test.err
			}
			return nil
		})
		p := polltest.New(t, h, "")
		for range 6 { // also once the calls are backed off
			poll := p.Next()
			assert.Equal(t, test.up, poll.Fields("rdma_device device=mlx5_1")["up"], test)
			assert.Equal(t, test.up, poll.Fields("rdma_collector backend=sysfs")["up"], test)
			assert.Equal(t, test.up, poll.Fields("rdma_collector backend=nldev")["up"], test)
			assert.Len(t, poll.Readings("* device=mlx5_0"), 6)
		}
		h.Intercept(nil)
		h.Advance(15 * time.Second)
		assert.False(t, p.Next().Failed(), test)
	}
}

func TestOneFailedQueryForTheHardwareCountersSetsOffFewMore(t *testing.T) {
	h := oneCard(t)
	h.Intercept(func(call string) error {
		if call == "STAT_GET mlx5_0" || strings.HasPrefix(call, "read ") && strings.Contains(call, "/hw_counters/") {
			return syscall.EINVAL
		}
		return nil
	})
	p := polltest.New(t, h, "")
	assert.Equal(t, 25, p.Next().Fields("rdma_collector backend=sysfs")["unreadable"])
	assert.Len(t, polltest.Matching(h.Calls(), "read ", "/hw_counters/"), 2)

	h.Intercept(polltest.Fail("hw_counters/rx_write_requests", syscall.EINVAL))
	alone := polltest.New(t, h, `backends = ["sysfs"]`).Next()
	assert.Len(t, alone.Fields("rdma_hw_counters"), 24, "one file that fails by itself costs no other")
}

func slowly(part string, d time.Duration) func(string) error {
	return func(call string) error {
		if strings.Contains(call, part) && !strings.HasPrefix(call, "list") {
			time.Sleep(d)
		}
		return nil
	}
}

func TestASlowDeviceGivesItsStateAndNoCounterStarves(t *testing.T) {
	for _, each := range []time.Duration{150 * time.Millisecond, 450 * time.Millisecond, 900 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			h := fakehost.New(t.TempDir())
			h.Add("mlx5_0", fakehost.MLX5()).Set("ports/1/state", "1: DOWN")
			h.Intercept(slowly("/counters/", each))
			p := polltest.New(t, h, "timeout = '2s'\nrates = true")
			seen := map[string]int{}
			perPoll := int(2 * time.Second / each)
			for range (42 + perPoll - 1) / perPoll {
				poll := p.Next()
				assert.Equal(t, "DOWN", poll.Fields("rdma_port")["state"])
				assert.Equal(t, 0, poll.Fields("rdma_device")["up"])
				assert.Empty(t, poll.All("rdma_rates"), "nobody knows when each counter was read")
				for name := range poll.Fields("rdma_counters") {
					seen[name]++
				}
				time.Sleep(10 * time.Second)
				h.Advance(10 * time.Second)
			}
			require.Len(t, seen, 21, each)
			for name, times := range seen {
				assert.GreaterOrEqual(t, times, 2, "%s at %v", name, each)
			}
		})
	}
}

func TestADeviceThatNeedsMostOfItsTimeIsReadWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := oneCard(t)
		h.Intercept(slowly("/counters/", 80*time.Millisecond))
		p := polltest.New(t, h, "timeout = '2s'\nrates = true")
		p.Next()
		h.Advance(10 * time.Second)
		poll := p.Next()
		assert.False(t, poll.Failed())
		assert.Len(t, poll.Fields("rdma_counters"), 21)
		assert.Contains(t, poll.Fields("rdma_rates"), "rx_bytes_per_second")
	})
}

func TestNoPortOfASlowDeviceStarves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := fakehost.New(t.TempDir())
		card := fakehost.MLX5()
		card.Ports = 8
		h.Add("mlx5_0", card)
		h.Intercept(slowly("STAT_GET", 600*time.Millisecond))
		p := polltest.New(t, h, "timeout = '2s'\nbackends = ['nldev']")
		seen := map[string]bool{}
		for range 3 {
			poll := p.Next()
			assert.Len(t, poll.All("rdma_port"), 8)
			for _, point := range poll.All("rdma_hw_counters") {
				seen[point.Tag("port")] = true
			}
			time.Sleep(10 * time.Second)
		}
		assert.Len(t, seen, 8)
	})
}

func TestADeviceIsBlamedOnlyForItsOwnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := fakehost.New(t.TempDir())
		for i := range 64 {
			h.Add(fmt.Sprintf("d%02d", i), fakehost.Generic("", "frobs"))
		}
		hang, _ := polltest.Hang(t, "")
		h.Intercept(func(call string) error {
			switch device, isQuery := strings.CutPrefix(call, "STAT_GET "); {
			case isQuery && device < "d32":
				return hang(call)
			case isQuery:
				time.Sleep(30 * time.Millisecond)
			}
			return nil
		})
		p := polltest.New(t, h, "timeout = '50ms'\nbackend.nldev.owners = false")
		assert.Less(t, timed(func() {
			devices := p.Next().All("rdma_device")
			assert.NotEmpty(t, devices)
			for _, point := range devices {
				up, _ := point.Field("up")
				assert.Equal(t, point.Tag("device") >= "d32", up.Int() == 1, point.Tag("device"))
			}
		}), 500*time.Millisecond, "one after another, they would take 2.5 s")
	})
}

func TestAHangStrandsNoFurtherThreadInANewViewer(t *testing.T) {
	for _, hung := range []string{
		"STAT_GET mlx5_0", "PORT_GET mlx5_0", "QP_GET mlx5_0", "SYS_GET", "list /sys/class/infiniband",
	} {
		synctest.Test(t, func(t *testing.T) {
			h := fakehost.New(t.TempDir())
			h.Add("mlx5_0", fakehost.MLX5()).SetObjects(fakehost.QPs, fakehost.GSI(1))
			var calls atomic.Int32
			hang, release := polltest.Hang(t, "")
			h.Intercept(func(call string) error {
				if call != hung {
					return nil
				}
				calls.Add(1)
				return hang(call)
			})
			var p *polltest.Poller
			for reload := range 10 {
				tags := map[string]string{"rev": fmt.Sprint(reload)}
				next := polltest.NewWith(t, monitor.Options{Host: h, Tags: tags}, "backend.nldev.owners = true")
				if p != nil {
					p.Close()
				}
				p = next
				poll := p.Next()
				assert.True(t, poll.Failed(), hung)
				assert.Equal(t, reload == 0, calls.Swap(0) > 0, "%s, collector %d", hung, reload)
				assert.Len(t, poll.All("rdma_device model=MT4129 rev="+tags["rev"]), len(poll.Frame.Devices), hung)
			}
			release()
			synctest.Wait()
			poll := p.Next()
			assert.False(t, poll.Failed(), hung)
			assert.Equal(t, 1, len(poll.All("rdma_owner"))+len(poll.Standing), hung)
		})
	}
}
