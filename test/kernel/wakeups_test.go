//go:build linux

package kernel_test

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// These are in nanoseconds. The first is the kernel's default.
const usualSlack, wideSlack = "50000", "1000000"

// timerSlacks has that of each of a process's threads.
func timerSlacks(t *testing.T, p *rig.Process) (slacks []string) {
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", p.Cmd.Process.Pid))
	require.NoError(t, err)
	for _, thread := range threads {
		slacks = append(slacks, guest.ReadText(t, "/proc/"+thread.Name()+"/timerslack_ns"))
	}
	return slacks
}

func TestOnlyQuickWorkWakesOnTime(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	guest.AddCard(t, guest.MLX5("ib0", guest.InfiniBand))
	const config = "agent.interval = '200ms'\n[[inputs.rdmastat]]\nhost_sys = '/sys'\ntimeout = '1m'\nbackends = [%s]"
	daemon := rig.Command(t, fmt.Sprintf(config, "'sysfs'")).Start()
	daemon.AwaitOutput("rdma_counters")
	assert.Subset(t, []string{wideSlack}, timerSlacks(t, daemon))

	require.True(t, daemon.Reload(fmt.Sprintf(config, "'sysfs', 'burst'")))
	daemon.AwaitOutput("rdma_burst")
	assert.Subset(t, timerSlacks(t, daemon), []string{usualSlack, wideSlack})
	assert.Equal(t, 0, daemon.Stop(syscall.SIGTERM))

	for _, quick := range []string{fmt.Sprintf(config, "'sysfs', 'burst'"), "agent.interval = '100ms'"} {
		daemon := rig.Command(t, quick).Start()
		daemon.AwaitOutput("rdma_collector")
		assert.Subset(t, []string{usualSlack}, timerSlacks(t, daemon), quick)
		assert.Equal(t, 0, daemon.Stop(syscall.SIGTERM))
	}
}

func TestAReportsCommandKeepsItsTimers(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	report := rig.Run(t, 0, "", "report", "--", testenv.Need(t, "cat"), "/proc/self/timerslack_ns")
	assert.Equal(t, usualSlack+"\n", report.Stdout())
}
