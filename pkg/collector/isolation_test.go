//go:build linux

package collector_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const shortTimeout = `timeout = "1s"` + "\n"

func entries(t *testing.T, directory string) int {
	t.Helper()
	list, err := os.ReadDir(directory)
	require.NoError(t, err)
	return len(list)
}

func awaitUp(t *testing.T, p *polltest.Poller, device string) (poll polltest.Poll) {
	t.Helper()
	for range 500 {
		if poll = p.Next(); poll.Fields("rdma_device device=" + device)["up"] == 1 {
			return poll
		}
		time.Sleep(10 * time.Millisecond)
	}
	require.FailNow(t, "the device did not come back")
	return poll
}

func TestFIFOForAThousandPolls(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5())
	sick := h.Add("mlx5_1", fakehost.MLX5())
	fifo := h.Root + sick.Path("ports/1/counters/port_rcv_data")
	require.NoError(t, os.Remove(fifo))
	require.NoError(t, syscall.Mkfifo(fifo, 0o644))
	p := polltest.New(t, h, shortTimeout)

	first := p.Next()
	assert.True(t, first.Failed())
	assert.Len(t, first.Fields("rdma_hw_counters device=mlx5_1"), 25, "what was read before the timeout is kept")
	assert.Contains(t, first.Fields("rdma_counters device=mlx5_1"), "link_downed")
	assert.Empty(t, first.All("rdma_port device=mlx5_1"), "a count of saturated counters would be too low")
	p.Next()
	h.Advance(time.Minute) // a file is kept open from its second reading
	p.Next()
	goroutines, threads, descriptors := runtime.NumGoroutine(), entries(t, "/proc/self/task"), entries(t, "/proc/self/fd")

	began := time.Now()
	for range 1000 {
		poll := p.Next()
		require.Equal(t, 0, poll.Fields("rdma_device device=mlx5_1 model=MT4129")["up"])
		require.Len(t, poll.Readings("* device=mlx5_1"), 1)
		require.Len(t, poll.Fields("rdma_counters device=mlx5_0"), 21)
		require.Subset(t, poll.Fields("rdma_collector backend=sysfs"), fields{"status": "failed", "timeouts": 1})
		require.Equal(t, "ok", poll.Fields("rdma_collector backend=nldev")["status"])
		h.Advance(time.Second)
	}
	assert.Less(t, time.Since(began), 100*time.Second, "a device known to hang is not waited for again")
	assert.LessOrEqual(t, runtime.NumGoroutine(), goroutines+8)
	assert.LessOrEqual(t, entries(t, "/proc/self/task"), threads+10)
	assert.LessOrEqual(t, entries(t, "/proc/self/fd"), descriptors)
	require.Len(t, p.Log(), 1)
	assert.Contains(t, p.Log()[0], "mlx5_1: sysfs: no answer within 1s")

	writer, err := os.OpenFile(fifo, os.O_WRONLY, 0)
	require.NoError(t, err)
	require.NoError(t, os.Remove(fifo))
	sick.Set("ports/1/counters/port_rcv_data", 5)
	require.NoError(t, writer.Close())
	assert.Equal(t, 20, awaitUp(t, p, "mlx5_1").Fields("rdma_traffic device=mlx5_1")["rx_bytes"])
}

func TestPanicIsAnErrorOfItsDevice(t *testing.T) {
	for _, call := range []string{"STAT_GET mlx5_1", "QP_GET mlx5_1", "mlx5_1/board_id"} {
		h := fakehost.New(t.TempDir())
		h.Add("mlx5_0", fakehost.MLX5())
		h.Add("mlx5_1", fakehost.MLX5()).SetObjects(fakehost.QPs, fakehost.GSI(1))
		h.Intercept(func(made string) error {
			if strings.Contains(made, call) {
				panic("boom")
			}
			return nil
		})
		p := polltest.New(t, h, "")
		poll := p.Next()
		assert.True(t, poll.Failed(), call)
		assert.Len(t, poll.Readings("* device=mlx5_0"), 6, call)
		assert.Len(t, polltest.Matching(p.Log(), "ERROR", "mlx5_1", "panic in ", "TestPanicIsAnErrorOfItsDevice", "boom"), 1, call)
	}
}

func TestDamageToAnyOneFileLeavesTheOtherDevicesUnchanged(t *testing.T) {
	h := fakehost.New(t.TempDir())
	devices := []*fakehost.Device{
		h.Add("mlx5_0", fakehost.MLX5()), h.Add("mlx5_1", fakehost.MLX5RoCE("eth1")), h.Add("mlx4_0", fakehost.MLX4()),
		h.Add("cxgb4_0", fakehost.CXGB4("eth0")), h.Add("usnic_0", fakehost.USNIC("eth2")),
		h.Add("bnxt_re0", fakehost.Generic("bnxt_en", "rx_bytes", "active_qps")),
	}
	// On a host of its own, a poller takes over nothing, such as the state changes of an earlier round.
	newPoller := func() *polltest.Poller { return polltest.New(t, &struct{ kernel.Host }{h}, "") }
	steady := newPoller()
	healthy := steady.Next()
	others := func(poll polltest.Poll, damaged string) []metric.Point {
		return slices.DeleteFunc(poll.Readings("*"), func(p metric.Point) bool {
			return p.Tag("device") == damaged || p.Tag("device") == "" || p.Name == "rdma_roce" // a slow reading
		})
	}

	random := rand.New(rand.NewPCG(4, 7))
	for round := range 240 {
		d := devices[random.IntN(len(devices))]
		var paths []string
		require.NoError(t, filepath.WalkDir(h.Root+d.PCIPath, func(path string, _ fs.DirEntry, err error) error {
			paths = append(paths, path)
			return err
		}))
		path := paths[random.IntN(len(paths))]
		aside := h.Root + "/aside"
		require.NoError(t, os.Rename(path, aside))
		garbage := make([]byte, 40)
		for i := range garbage {
			garbage[i] = byte(random.Uint32())
		}
		switch damage := round % 6; damage {
		case 0: // missing
		case 1, 2, 3:
			require.NoError(t, os.WriteFile(path, [][]byte{nil, garbage, []byte(strings.Repeat("9", 1<<20))}[damage-1], 0o644))
		default: // root may read anything, so denial is staged at the seam
			require.NoError(t, os.Rename(aside, path))
			suffix := strings.TrimPrefix(path, h.Root+d.PCIPath)
			suffix, own := strings.CutPrefix(suffix, "/infiniband/"+d.Name)
			if !own {
				suffix = "/device" + suffix
			}
			h.Intercept(polltest.Fail("/"+d.Name+suffix, []error{syscall.EACCES, syscall.EINVAL}[damage-4]))
			aside = ""
		}

		fresh := newPoller()
		require.Equal(t, others(healthy, d.Name), others(fresh.Next(), d.Name), "round %d, %s", round, path)
		fresh.Close()
		require.Equal(t, others(healthy, d.Name), others(steady.Next(), d.Name), "round %d, %s", round, path)

		h.Intercept(nil)
		if aside != "" {
			require.NoError(t, os.RemoveAll(path))
			require.NoError(t, os.Rename(aside, path))
		}
		steady.Close()
		steady = newPoller()
		steady.Next()
	}
}

func TestDevicesComeAndGo(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("mlx5_0", fakehost.MLX5RoCE("eth0"))
	d.Set("ports/1/hw_counters/out_of_buffer", 7)
	p := polltest.New(t, h, "")
	settle := func() polltest.Poll {
		poll := p.Next()
		p.Next() // from here on descriptors are kept
		return poll
	}
	settle()

	d.Rename("rocep1")
	poll := settle()
	assert.Equal(t, 7, poll.Fields("rdma_hw_counters device=rocep1")["out_of_buffer"])
	assert.Empty(t, poll.All("* device=mlx5_0"))

	d.Set("ports/1/gid_attrs/ndevs/0", "rail0")
	assert.Equal(t, "rail0", settle().Tags("rdma_port")["netdev"])

	d.Unregister()
	d = h.Add("rocep1", fakehost.Generic("bnxt_en", "rx_bytes"))
	poll = settle()
	assert.Equal(t, fields{"rx_bytes": 0}, poll.Fields("rdma_hw_counters vendor=broadcom"))
	assert.Empty(t, poll.All("rdma_counters"))

	d.Set("fw_ver", "2.0")
	h.Advance(time.Minute)
	assert.Equal(t, "2.0", p.Next().Tags("rdma_device")["fw_version"])

	h.Intercept(func(call string) error {
		if call == "STAT_GET rocep1" {
			d.Unregister()
			return syscall.EINVAL
		}
		return nil
	})
	poll = p.Next()
	assert.Empty(t, poll.All("* device=rocep1"), "removed in mid-poll")
	assert.False(t, poll.Failed())
	assert.Empty(t, p.Log())
}

func TestPortsThatAppearAfterTheirDeviceAreFound(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5())
	h.Intercept(polltest.Fail("/ports", syscall.ENOENT))
	p := polltest.New(t, h, "")
	assert.NotContains(t, p.Next().Fields("rdma_device"), "ports")
	h.Intercept(nil)
	assert.Len(t, p.Next().Fields("rdma_counters"), 21)
}

func TestReplacedFilesInATreeAreNotStale(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("mlx5_0", fakehost.MLX5())
	p := polltest.New(t, h, `backends = ["sysfs"]`)
	for n := range 5 {
		for file, value := range (fields{"counters/symbol_error": n, "lid": fmt.Sprintf("%#x", n)}) {
			h.Remove(d.Path("ports/1/" + file))
			d.Set("ports/1/"+file, value)
		}
		for range 3 {
			poll := p.Next()
			require.Equal(t, n, poll.Fields("rdma_counters")["symbol_error"])
			require.Equal(t, n, poll.Fields("rdma_port")["lid"])
		}
		time.Sleep(20 * time.Millisecond) // older kernels stamp directories once a tick
	}
}

func TestDescriptorsStayLevelAndAreAllClosed(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5RoCE("eth0"))
	before := entries(t, "/proc/self/fd")
	p := polltest.New(t, h, `backends = ["sysfs"]`)
	level := 0
	for round := range 50 {
		d := h.Add("mlx4_0", fakehost.MLX4())
		for range 3 {
			p.Next()
			h.Advance(40 * time.Second)
		}
		d.Unregister()
		p.Next()
		if round == 0 {
			level = entries(t, "/proc/self/fd")
		}
	}
	assert.InDelta(t, level, entries(t, "/proc/self/fd"), 2)
	assert.Greater(t, level, before+50)
	p.Close()
	assert.LessOrEqual(t, entries(t, "/proc/self/fd"), before)
}

func TestUnlistableClassFailsEveryBackend(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Intercept(polltest.Fail("list /sys/class/infiniband", syscall.EMFILE))
	poll := polltest.New(t, h, "").Next()
	assert.True(t, poll.Failed())
	assert.Equal(t, node.Failed, poll.Problems[0].Cause)
	assert.Equal(t, "failed", poll.Fields("rdma_collector backend=nldev")["status"])
}
