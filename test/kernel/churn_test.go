//go:build linux

package kernel_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

func TestDaemonOutlivesDeviceChurn(t *testing.T) {
	rounds := 24
	if guest.Kernel(t) != vm.Newest || testing.Short() {
		rounds = 9
	}
	guest.RXE(t, 1)
	guest.Run(t, "ip link add net1 up type dummy")
	steady := traffic(t, 10)

	output := filepath.Join(t.TempDir(), "points")
	var log bytes.Buffer
	daemon := testenv.Command(t, "-config", configFile(t, fmt.Sprintf(`
		[agent]
		interval = "50ms"
		[[outputs.file]]
		files = [%q]`, output)))
	daemon.Stderr = &log
	require.NoError(t, daemon.Start())
	t.Cleanup(func() { _ = daemon.Process.Kill() })
	// The first dump follows the search of /proc/kallsyms, which holds that file for many polls.
	guest.Await(t, "the first dump", func() bool {
		text, _ := os.ReadFile(output)
		return bytes.Contains(text, []byte("rdma_owner,"))
	})
	before, _ := keptDescriptors(t, daemon.Process.Pid, output)

	guest.Shell(t, fmt.Sprintf(`for round in $(seq %d); do
		rdma link add new type rxe netdev net1
		rdma dev set new name renamed$((round %% 3))
		rdma link delete renamed$((round %% 3))
	done`, rounds))

	after, sockets := keptDescriptors(t, daemon.Process.Pid, output)
	assert.Equal(t, before, after)
	assert.LessOrEqual(t, sockets, 8, "a socket for each reading or dump that was ever under way at once")
	require.NoError(t, daemon.Process.Signal(syscall.SIGTERM))
	require.NoError(t, daemon.Wait(), "%s", &log)

	text, err := os.ReadFile(output)
	require.NoError(t, err)
	all := parse(t, text)
	polls := all.where("rdma_collector", "backend=nldev")
	t.Logf("%d rounds, %d polls, %d files and %d sockets open at the end", rounds, len(polls), len(after), sockets)
	assert.NotContains(t, log.String(), " E! ", "a device that goes away is no fault")
	assert.Greater(t, len(all.values("device")), 1, "the polls met the passing devices")

	// The device that stayed is in every poll, whole, and lends its values to no other.
	assert.Len(t, all.where("rdma_port", "device=rxe0"), len(polls))
	// Under emulation and this churn, its hardware counters can take long enough to be read less often.
	if linesWith(log.String(), "rxe0: port 1: the hardware counters take over") == 0 {
		assert.Len(t, all.where("rdma_hw_counters", "device=rxe0"), len(polls))
	}
	for _, p := range all {
		switch stayed := p.Tags["device"] == "rxe0"; {
		case p.Name == "rdma_hw_counters" && stayed:
			require.Equal(t, steady, p.Fields)
		case p.Name == "rdma_hw_counters":
			require.NotEqual(t, steady["sent_pkts"], p.Fields["sent_pkts"], "%v", p)
		case p.Name == "rdma_device":
			require.Equal(t, int64(1), p.Fields["up"], "%v", p)
			require.Equal(t, "rxe", p.Tags["driver"], "%v", p)
			require.Contains(t, []string{"net0", "net1", ""}, p.Tags["parent"], "%v", p)
		}
	}
	last := slices.DeleteFunc(all, func(p point) bool { return !p.Time.Equal(polls[len(polls)-1].Time) })
	// The verdicts remember the device that went last.
	last = slices.DeleteFunc(last, func(p point) bool { return p.Name == "rdma_health" || p.Name == "rdma_finding" })
	assert.Equal(t, []string{"rxe0"}, last.values("device"))
}

// keptDescriptors returns the files that a daemon holds open throughout several polls, and counts
// the sockets that it does.
func keptDescriptors(t *testing.T, pid int, output string) (files []string, sockets int) {
	t.Helper()
	const samples = 10
	for range 3 { // a poll that began earlier may still be writing
		awaitGrowth(t, output)
	}
	type descriptor struct{ path, target string }
	seen := map[descriptor]int{}
	for range samples {
		awaitGrowth(t, output)
		paths, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		require.NoError(t, err)
		for _, path := range paths {
			if target, err := os.Readlink(path); err == nil {
				seen[descriptor{path, target}]++
			}
		}
	}
	for d, n := range seen {
		switch {
		case n < samples:
		case strings.HasPrefix(d.target, "socket:"):
			sockets++
		default:
			files = append(files, d.target)
		}
	}
	slices.Sort(files)
	require.NotEmpty(t, files)
	return files, sockets
}

func awaitGrowth(t *testing.T, file string) {
	t.Helper()
	size := func() int64 {
		if info, err := os.Stat(file); err == nil {
			return info.Size()
		}
		return 0
	}
	before := size()
	guest.Await(t, "the daemon's next poll", func() bool { return size() > before })
}
