//go:build linux

package kernel_test

import (
	"context"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

// runWithTimeout returns once the command has given both its status and the end of its output.
func runWithTimeout(t *testing.T, timeout string, args ...string) (status int, stdout string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), guest.Patience)
	defer cancel()
	config := testenv.Save(t, "[[inputs.rdmastat]]\ntimeout = '"+timeout+"'\n")
	cmd := testenv.Command(t, append(args, "-config", config)...)
	done := make(chan []byte, 1)
	go func() {
		out, _ := cmd.Output()
		done <- out
	}()
	select {
	case out := <-done:
		return cmd.ProcessState.ExitCode(), string(out)
	case <-ctx.Done():
		require.FailNow(t, "the command does not end", "%v", args)
		return 0, ""
	}
}

func TestACardThatFailsEveryCall(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	card, assertHealthy := sickBesideHealthy(t, guest.InfiniBand)
	card.Fail(t, syscall.EIO, guest.PMACall, guest.StatsCall, guest.PortCall)
	calls := card.CallsDuring(t, func() {
		all, _ := rdmastatExiting(t, 1, nil, "-once", "-config", configFile(t, ""))
		assert.EqualValues(t, 0, all.one(t, "rdma_device", "device=sick").Fields["up"])
		assertHealthy(all)
		assert.Equal(t, "failed", all.one(t, "rdma_collector", "backend=sysfs").Fields["status"])
	})
	assert.LessOrEqual(t, calls[guest.StatsCall], 3)

	status, verdict := runWithTimeout(t, "1m", "check", "-window", "0")
	assert.Equal(t, 2, status)
	assert.Regexp(t, `CRITICAL +answer +sick: failed every call`, verdict)
	assert.NotContains(t, verdict, "NVLink", "it refuses its counters as a management function does")
}

func TestCommandsEndThoughACardHangsInTheKernel(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	card, assertHealthy := sickBesideHealthy(t, guest.InfiniBand)
	card.Hang(t, guest.PMACall)

	status, out := runWithTimeout(t, "2s", "-once")
	assert.Equal(t, 1, status)
	all := parse(t, []byte(out))
	assert.EqualValues(t, 0, all.one(t, "rdma_device", "device=sick").Fields["up"])
	assertHealthy(all)

	status, out = runWithTimeout(t, "2s", "check", "-window", "0")
	assert.Equal(t, 2, status)
	assert.Contains(t, out, "sick: did not answer within 2s")

	status, out = runWithTimeout(t, "2s", "doctor")
	assert.Equal(t, 1, status)
	assert.Contains(t, out, "timed out")
}

func TestASlowCardWhosePortIsDown(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	card := guest.AddCard(t, guest.MLX5("sick", guest.InfiniBand))
	card.Port(1).SetState(t, 1, 2)
	card.Slow(t, 150*time.Millisecond, guest.PMACall)

	p := newPoller(t, monitor.Options{}, func(cfg *monitor.Config) { cfg.Timeout = option.Duration(2 * time.Second) })
	read := map[string]bool{}
	// Two polls have time for all 21, unless the machine is busy.
	for polls := 0; len(read) < 21; polls++ {
		require.Less(t, polls, 8, "only these were ever read: %v", read)
		all := p.pollSick(t)
		assert.Equal(t, "DOWN", all.one(t, "rdma_port").Fields["state"])
		for name := range all.one(t, "rdma_counters").Fields {
			read[name] = true
		}
		time.Sleep(500 * time.Millisecond) // for the call that was under way
	}
}
