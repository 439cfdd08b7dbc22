//go:build linux

package kernel_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

// nextLog polls until the log has been read to its end, and joins the parts.
func nextLog(t *testing.T, p *poller) (log node.KernelLog, last *node.Frame) {
	t.Helper()
	for {
		f, err := p.collector.Poll(t.Context(), guest.Patience)
		require.NoError(t, err)
		log.Lines, log.Lost = append(log.Lines, f.KernelLog.Lines...), log.Lost+f.KernelLog.Lost
		require.True(t, f.KernelLog.Seen, "%v", f.Problems)
		if len(f.Problems) == 0 {
			return log, f
		}
	}
}

func TestTheKernelsLog(t *testing.T) {
	const hung = "poll_health:801:(pid 0): device's health compromised - reached miss count"
	card := guest.AddCard(t, guest.MLX5("ib0", guest.InfiniBand))
	p := newPoller(t, monitor.Options{}, onlyBackend("kmsg"))
	nextLog(t, p)

	forged := "<3>NVRM: Xid (PCI:0000:05:00): 79, mlx5_core " + card.PCI + ": " + hung + "\n DEVICE=+pci:" + card.PCI + "\n"
	require.NoError(t, os.WriteFile("/dev/kmsg", []byte(forged), 0))
	card.Log(t, "ACCESS_REG(0x805) op_mod(0x1) failed, status bad operation(0x2), syndrome (0x305684), err(-22)", 1)
	before := time.Now()
	card.Log(t, hung+" \x1b[2J", 1)
	log, f := nextLog(t, p)
	require.Len(t, log.Lines, 1)
	assert.Equal(t, log.Lines[:1], f.Devices[0].FatalLines)
	assert.Equal(t, "mlx5_core "+card.PCI+": "+hung+` \x1b[2J`, log.Lines[0].Text)
	assert.WithinRange(t, log.Lines[0].Time, before.Add(-time.Second), time.Now())
	assert.Zero(t, log.Lost)

	card.Log(t, "health recovery succeeded", 1)
	card.InjectBusError(t)
	guest.Await(t, "the bridge's line", func() bool {
		return len(p.poll(t).where("rdma_kernel_log", "device=ib0", "reason=pcie_uncorrected")) == 1
	})
	_, f = nextLog(t, p)
	assert.Empty(t, f.Devices[0].FatalLines)

	const settings = "backends = ['kmsg']"
	path := filepath.Join(t.TempDir(), "log.rec")
	rdmastat(t, nil, "record", "-o", path, "-count", "1", "-config", configFile(t, settings))
	replayed, _ := rdmastat(t, nil, "-replay", path, "-config", configFile(t, settings))
	assert.Equal(t, fields{"messages": int64(1)}, replayed.one(t, "rdma_kernel_log", "device=ib0", "reason=firmware_hung").Fields)

	guest.Shell(t, "echo 1 >/proc/sys/kernel/dmesg_restrict")
	denied, complaints := rdmastat(t, asNobody, "-once", "-config", configFile(t, settings))
	assert.Equal(t, "denied", denied.one(t, "rdma_collector").Fields["status"])
	assert.NotContains(t, complaints, "kmsg")
}

// The flood also rids the log of what the test above left there.
func TestAFloodOverwritesTheKernelsLog(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	card := guest.AddCard(t, guest.MLX5("ib0", guest.InfiniBand))
	p := newPoller(t, monitor.Options{}, onlyBackend("kmsg"))
	nextLog(t, p)

	const flood = 2000
	card.Log(t, "Port module event: module 0, Cable plugged"+strings.Repeat(".", 200), flood)
	log, _ := nextLog(t, p)
	counted := log.Lost
	for _, l := range log.Lines {
		counted += l.Count
	}
	assert.Positive(t, log.Lost)
	assert.InDelta(t, flood+5, counted, 5, "the kernel may have said a little more")
	assert.Less(t, len(log.Lines), 20)
}
