//go:build linux

package kernel_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

// hideTheFix makes /proc/kallsyms that of an ib_core without the fix for dumps.
func hideTheFix(t *testing.T) (show func()) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "kallsyms")
	require.NoError(t, os.WriteFile(file, []byte("0000000000000000 T rdma_restrack_del\t[ib_core]\n"), 0o644))
	return coverSymbols(t, file)
}

func coverSymbols(t *testing.T, file string) (uncover func()) {
	t.Helper()
	guest.Kernel(t)
	require.NoError(t, unix.Mount(file, "/proc/kallsyms", "", unix.MS_BIND, ""))
	uncover = sync.OnceFunc(func() { require.NoError(t, unix.Unmount("/proc/kallsyms", 0)) })
	t.Cleanup(uncover)
	return uncover
}

// dumpsIn returns the commands of the dumps that a recording holds, by their numbers in rdma_netlink.h.
func dumpsIn(t *testing.T, recording string) (commands []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(`"(\d+) dump`).FindAllSubmatch(unpack(t, recording), -1) {
		commands = append(commands, string(match[1]))
	}
	slices.Sort(commands)
	return slices.Compact(commands)
}

// printed returns the output of a command that must succeed, with its lines unfolded.
func printed(t *testing.T, args string) string {
	t.Helper()
	return strings.Join(strings.Fields(guest.Run(t, testenv.Binary(t)+" "+args)), " ")
}

func TestKernelWithoutTheFixForDumps(t *testing.T) {
	guest.RXE(t, 1)
	card := guest.AddCard(t, guest.MLX5("mlx5_0", guest.InfiniBand))
	guest.Run(t, "rdma statistic qp set link mlx5_0/1 auto pid on")
	job := guest.Identity{Cgroup: slurmStep("job_7", "0")}
	guest.Hold(t, guest.Load{Identity: job, Device: "mlx5_0", Name: "train", FailedQPs: 2, SRQs: 1, MRs: 1})
	guest.KernelQP(t, "nvme_rdma", guest.Address(0))
	const table = nldevTable + "owner_tags = ['comm', 'job_id']\n"
	auto, recording := configFile(t, table), filepath.Join(t.TempDir(), "host.rec")
	named := map[string]holdings{"process train 7": {"ctx": 1}, "kernel nvme_rdma": {"cm_id": 1}}
	show := hideTheFix(t)

	calls := card.CallsDuring(t, func() {
		all, log := rdmastat(t, nil, "-once", "-config", auto)
		assert.Equal(t, named, owners(all, "comm", "job_id"))
		assert.Len(t, all.one(t, "rdma_owner", "comm=train").Fields, 3, "only ctx, cm_id and pinned_bytes")
		assert.Empty(t, all.where("rdma_qp_counters"))
		assert.Equal(t, 1, linesWith(log, "lacks the fix"), log)

		assert.Regexp(t, "unsafe .*lacks the fix.* remedy .*owners = true", printed(t, "doctor -config "+auto))
		assert.Contains(t, printed(t, "check -window 0s -config "+auto), "queue pairs of 2 devices were not seen")
		// The first table has no rates if the cold reading before it was slow.
		assert.Regexp(t, `train \d+ root 7 mlx5_0 0b -`, printed(t, "top -count 3 -config "+auto))
		rdmastat(t, nil, "record", "-count", "1", "-o", recording, "-config", auto)
	})
	assert.Zero(t, calls[guest.QPCall])
	const devices, cmIDs, contexts = "1", "11", "22"
	assert.Equal(t, []string{devices, cmIDs, contexts}, dumpsIn(t, recording))

	calls = card.CallsDuring(t, func() {
		all, log := rdmastat(t, nil, "-once", "-config", configFile(t, table+"owners = true"))
		assertOwnersAddUp(t, all, "mlx5_0")
		assert.Len(t, all.where("rdma_qp_counters"), 1)
		assert.Equal(t, 1, linesWith(log, "nonetheless"), log)
	})
	assert.Equal(t, rdmaResources(t, "mlx5_0")["qp"], int64(calls[guest.QPCall]))

	show()
	all, log := rdmastat(t, nil, "-replay", recording, "-format", "influx", "-config", auto)
	assert.Equal(t, named, owners(all, "comm", "job_id"), "a replay goes by the recorded kernel")
	assert.Equal(t, 1, linesWith(log, "lacks the fix"), log)

	coverSymbols(t, os.DevNull)
	all, log = rdmastat(t, nil, "-once", "-config", auto)
	assert.Equal(t, named, owners(all, "comm", "job_id"))
	assert.Equal(t, 1, linesWith(log, "cannot be told"), log)
}

func TestTheFixIsLookedForOnceInEachIBCore(t *testing.T) {
	guest.RXE(t, 0)
	load := guest.UnloadRDMA(t)
	p := newPoller(t, monitor.Options{})
	p.poll(t)
	// Each new device is dumped at once.
	dumpsQPs := func() bool {
		guest.Shell(t, guest.RXEScript(1))
		dumped := p.poll(t).where("rdma_owner").sum("qp") > 0
		guest.Shell(t, "rdma link delete rxe0; ip link delete net0")
		p.poll(t)
		return dumped
	}

	load()
	assert.True(t, dumpsQPs(), "loaded late")
	hideTheFix(t)
	assert.True(t, dumpsQPs(), "the symbols are not read again")
	guest.UnloadRDMA(t)()
	assert.False(t, dumpsQPs(), "another ib_core has been loaded")
}
