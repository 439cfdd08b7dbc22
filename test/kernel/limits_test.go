//go:build linux

package kernel_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

func TestLimitsEqualThoseOfIBVDevinfo(t *testing.T) {
	guest.RXE(t, 1)
	guest.AddCard(t, guest.MLX5("foreign", guest.InfiniBand)) // rdma-core has no provider for it
	reference, want := guest.Run(t, "ibv_devinfo -v -d rxe0"), fields{}
	for _, kind := range []string{"pd", "cq", "qp", "mr", "srq"} {
		want[kind] = number(t, reference, `max_`+kind+`:\s+(\d+)`)
	}
	const awkward = "-l $x;"
	guest.Shell(t, "rdma -- dev set rxe0 name '"+awkward+"'")

	file, config := filepath.Join(t.TempDir(), "host.rec"), configFile(t, "backends = ['verbs']")
	live, log := rdmastat(t, asNobody, "-once", "-config", config)
	assert.Equal(t, want, live.one(t, "rdma_limits", "device="+awkward).Fields)
	assert.Equal(t, 1, linesWith(log, "IB device 'foreign' wasn't found"), log)
	assert.Empty(t, rdma(t, "resource show ctx"))

	rdmastat(t, nil, "record", "-config", config, "-o", file, "-count", "1")
	replayed, _ := rdmastat(t, []string{"env", "PATH="}, "-config", config, "-replay", file)
	assert.Equal(t, live.timeless(), replayed.timeless())
}

func TestAHungIBVDevinfoIsKilledAndCostsOnlyTheLimits(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	guest.RXE(t, 0)
	card := guest.AddCard(t, guest.MLX5("under", guest.RoCE))
	guest.Run(t, "rdma link add rxe0 type rxe netdev "+card.Netdev(1).Name)
	guest.Run(t, "ibv_devinfo -d rxe0") // so that its files are in the guest's cache
	// Soft-RoCE asks its netdev for the speed when the program asks for the port.
	release := card.Hang(t, guest.SpeedCall)
	p := newPoller(t, monitor.Options{}, only("verbs"), func(cfg *monitor.Config) {
		cfg.Timeout, cfg.SlowInterval = option.Duration(2*time.Second), option.Duration(time.Second)
		cfg.DeviceInclude = []string{"rxe0"}
	})
	calls := card.CallsDuring(t, func() {
		for range 2 {
			result, err := p.collector.Poll(t.Context(), guest.Patience)
			require.NoError(t, err)
			assert.Contains(t, fmt.Sprint(result.AllProblems()), "ibv_devinfo: not finished within 2s")
		}
	})
	assert.Equal(t, 1, calls[guest.SpeedCall])
	assert.True(t, p.pollSick(t).isUp(t, "rxe0"))
	status := guest.Shell(t, "cat $(grep -ls '^Name:.ibv_devinfo' /proc/[0-9]*/status)")
	assert.Equal(t, 1, strings.Count(status, "ibv_devinfo"))
	assert.Contains(t, status, "ShdPnd:\t0000000000000100\n", "SIGKILL waits for the driver")

	release()
	guest.Await(t, "the limits", func() bool { return len(p.pollSick(t).where("rdma_limits")) == 1 })
	assert.Empty(t, rdma(t, "resource show ctx"))
}
