package nldev_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

// pinner is a process, by the words of its files in /proc. Those that are empty are missing.
type pinner struct{ pinned, capabilities, uidMap, limit string }

const (
	ipcLock       = "0000000000004000"
	hostUsers     = "         0          0 4294967295"
	rootlessUsers = "         0       1000          1"
)

// stagePinners gives each process the name train, a context, and a second thread with a memory region.
func stagePinners(t *testing.T, pinners ...pinner) *fakehost.Host {
	h := fakehost.New(t.TempDir())
	var contexts, regions []fakehost.Object
	for i, p := range pinners {
		pid := uint32(100 + 2*i)
		h.AddProcess(pid, "train", "/", pid+1)
		for _, tid := range []uint32{pid, pid + 1} {
			directory := fmt.Sprint("/proc/", tid)
			h.Write(directory+"/status", fmt.Sprintf("Tgid:\t%d\nVmLck:\t  64 kB\nVmPin:\t%s\nCapEff:\t%s", pid, p.pinned, p.capabilities))
			if p.uidMap != "" {
				h.Write(directory+"/uid_map", p.uidMap)
			}
			if p.limit != "" {
				h.Write(directory+"/limits", fmt.Sprintf("Limit  Soft Limit  Hard Limit  Units\nMax locked memory  %-20s unlimited  bytes", p.limit))
			}
		}
		contexts = append(contexts, fakehost.Context(pid).With(fakehost.Thread(pid)))
		regions = append(regions, fakehost.MR(pid, 1, 4096).With(fakehost.Thread(pid+1)))
	}
	d := h.Add("mlx5_0", fakehost.MLX5())
	d.SetObjects(fakehost.Contexts, contexts...)
	d.SetObjects(fakehost.MRs, regions...)
	d.SetObjects(fakehost.QPs, fakehost.GSI(1))
	return h
}

func TestPinnedMemory(t *testing.T) {
	quarter := pinner{pinned: "16 kB", limit: "65536"}
	for name, c := range map[string]struct {
		processes   []pinner
		bytes, used any
	}{
		"two threads count once":     {[]pinner{quarter}, 16384, 0.25},
		"the nearest to its limit":   {[]pinner{quarter, {pinned: "4 kB", limit: "8192"}}, 20480, 0.5},
		"unlimited":                  {[]pinner{{pinned: "16 kB", limit: "unlimited"}}, 16384, nil},
		"unlimited beside a limit":   {[]pinner{quarter, {pinned: "1024 kB", limit: "unlimited"}}, 1064960, 0.25},
		"CAP_IPC_LOCK":               {[]pinner{{"128 kB", ipcLock, hostUsers, "65536"}}, 131072, nil},
		"CAP_IPC_LOCK when rootless": {[]pinner{{"32 kB", ipcLock, rootlessUsers, "65536"}}, 32768, 0.5},
		"a limit that was lowered":   {[]pinner{{pinned: "16 kB", limit: "4096"}}, 16384, 1.0},
		"a limit of 0":               {[]pinner{{pinned: "0 kB", limit: "0"}}, 0, 1.0},
		"one limit is hidden":        {[]pinner{quarter, {pinned: "4 kB"}}, 20480, nil},
		"one count has wrapped":      {[]pinner{quarter, {pinned: "18446744073709551612 kB", limit: "8192"}}, nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			poll := polltest.New(t, stagePinners(t, c.processes...), "").Next()
			got := poll.Fields("rdma_owner comm=train")
			assert.Equal(t, []any{c.bytes, c.used}, []any{got["pinned_bytes"], got["memlock_used"]})
			assert.NotContains(t, poll.Fields("rdma_owner owner_type=kernel"), "pinned_bytes")
		})
	}
}

func TestPinnedMemoryNeedsOnlyTheContexts(t *testing.T) {
	h := stagePinners(t, pinner{pinned: "16 kB", limit: "65536"})
	h.Write("/proc/kallsyms", "0000000000000000 T ib_register_device\t[ib_core]")
	poll := polltest.NewWith(t, monitor.Options{Host: h}, "").Next()
	assert.Equal(t, fields{"ctx": 1, "cm_id": 0, "pinned_bytes": 16384, "memlock_used": 0.25}, poll.Fields("rdma_owner comm=train"))
	owners := poll.Frame.Devices[0].Owners
	require.Len(t, owners, 1)
	assert.Equal(t, node.Optional[int64]{Value: 16384, Known: true}, owners[0].PinnedBytes)
	assert.Equal(t, node.Optional[float64]{Value: 0.25, Known: true}, owners[0].MemlockUsed)

	h = stagePinners(t, pinner{pinned: "16 kB", limit: "65536"})
	h.Intercept(polltest.Fail("CTX_GET", syscall.EIO))
	assert.NotContains(t, polltest.New(t, h, "").Next().Fields("rdma_owner comm=train"), "pinned_bytes")
}

func TestListingTheUsersReadsNoLimits(t *testing.T) {
	h := stagePinners(t, pinner{"32 kB", ipcLock, rootlessUsers, "65536"})
	require.Len(t, watch(t, h, "")().Users.All, 1)
	calls := h.Calls()
	assert.Empty(t, append(polltest.Matching(calls, "/limits"), polltest.Matching(calls, "/uid_map")...))
}

func TestPinnedMemoryIsNotRepeatedForEachDevice(t *testing.T) {
	h := stagePinners(t, pinner{pinned: "16 kB", limit: "65536"})
	other := h.Add("mlx5_1", fakehost.MLX5())
	assert.Equal(t, 16384, polltest.New(t, h, "").Next().Fields("rdma_owner comm=train")["pinned_bytes"])

	other.SetObjects(fakehost.Contexts, fakehost.Context(1).With(fakehost.Thread(101)))
	poll := polltest.New(t, h, "").Next()
	for _, device := range []string{"mlx5_0", "mlx5_1"} {
		got := poll.Fields("rdma_owner comm=train device=" + device)
		assert.Equal(t, []any{nil, 0.25}, []any{got["pinned_bytes"], got["memlock_used"]}, device)
	}
}
