//go:build linux

package kernel_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/serializers/influx"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

// sickTimeout is short, since these tests wait for it, but far above what a healthy card needs.
const sickTimeout = time.Second

func shortTimeout(cfg *monitor.Config) { cfg.Timeout = option.Duration(sickTimeout) }

// pollSick is poll for a host on which something may fail.
func (p *poller) pollSick(t *testing.T) points {
	t.Helper()
	result, err := p.collector.Poll(t.Context(), 25*time.Millisecond)
	require.NoError(t, err)
	batch, _ := p.collector.Points(result)
	text, err := influx.Append(nil, batch.Points)
	require.NoError(t, err)
	return parse(t, text)
}

func (p *poller) awaitUp(t *testing.T) {
	t.Helper()
	guest.Await(t, "both cards to be up", func() bool { return p.pollSick(t).where("rdma_device").sum("up") == 2 })
}

func (ps points) isUp(t *testing.T, device string) bool {
	t.Helper()
	return ps.one(t, "rdma_device", "device="+device).Fields["up"] == int64(1)
}

// sickBesideHealthy adds two cards, of which the sick one is read first, and returns a check that the other is whole.
func sickBesideHealthy(t *testing.T, link guest.Link) (sick *guest.Card, assertHealthy func(points)) {
	t.Helper()
	sick = guest.AddCard(t, guest.MLX5("sick", link))
	well := guest.AddCard(t, guest.MLX5("well", guest.InfiniBand)).Port(1)
	standard, hardware := staged(well.Counters.Fill(t, 1)), staged(well.HWCounters.Fill(t, 100))
	return sick, func(all points) {
		t.Helper()
		assert.True(t, all.isUp(t, "well"))
		assert.Equal(t, standard, all.one(t, "rdma_counters", "device=well").Fields)
		assert.Equal(t, hardware, all.one(t, "rdma_hw_counters", "device=well").Fields)
		assert.Equal(t, "ACTIVE", all.one(t, "rdma_port", "device=well").Fields["state"])
	}
}

// It runs on both kernels, since it depends on the locks that they hold around these calls.
func TestAHungCardCostsOnlyItself(t *testing.T) {
	for _, call := range []guest.Call{guest.PMACall, guest.StatsCall, guest.PortCall, guest.EthtoolCall} {
		t.Run(string(call), func(t *testing.T) {
			sick, assertHealthy := sickBesideHealthy(t, guest.RoCE)
			p := newPoller(t, monitor.Options{}, shortTimeout)
			p.awaitUp(t)
			before := sick.Calls(t, call)
			release := sick.Hang(t, call)

			for range 3 {
				all := p.pollSick(t)
				assert.False(t, all.isUp(t, "sick"))
				assertHealthy(all)
			}
			assert.Equal(t, 1, sick.Calls(t, call)-before, "one call is in flight")

			release()
			p.awaitUp(t)
		})
	}
}

func TestAHungDumpCostsNoCounters(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	sick, assertHealthy := sickBesideHealthy(t, guest.InfiniBand)
	sick.Hang(t, guest.QPCall)
	p := newPoller(t, monitor.Options{}, shortTimeout)
	guest.Await(t, "the dump to hang", func() bool {
		p.pollSick(t)
		return sick.Calls(t, guest.QPCall) > 0
	})

	all := p.pollSick(t)

	assertHealthy(all)
	assert.True(t, all.isUp(t, "sick"))
	assert.Equal(t, rdmaStatistics(t, "sick"), all.one(t, "rdma_hw_counters", "device=sick").Fields)
	assert.Empty(t, all.where("rdma_owner", "device=sick"))
}

func TestReloadsStrandNoFurtherThread(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	sick, assertHealthy := sickBesideHealthy(t, guest.InfiniBand)
	sick.Hang(t, guest.PMACall)
	dir := t.TempDir()
	config, output := filepath.Join(dir, "rdmastat.toml"), filepath.Join(dir, "points")
	configure := func(revision int) {
		require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `
			agent.interval = "200ms"
			global_tags.rev = "%d"
			[[inputs.rdmastat]]
			timeout = "%v"
			[[outputs.file]]
			files = [%q]`, revision, sickTimeout, output), 0o600))
	}
	awaitPoll := func(revision int) {
		guest.Await(t, "a poll with the new tag", func() bool {
			text, _ := os.ReadFile(output)
			return strings.Contains(string(text), fmt.Sprintf(",rev=%d,", revision))
		})
	}
	configure(0)
	daemon := testenv.Command(t, "-config", config)
	require.NoError(t, daemon.Start())
	t.Cleanup(func() {
		_ = daemon.Process.Kill()
		_ = daemon.Wait()
	})
	awaitPoll(0)

	const reloads = 3
	for revision := 1; revision <= reloads; revision++ {
		configure(revision)
		require.NoError(t, daemon.Process.Signal(syscall.SIGHUP))
		awaitPoll(revision)
	}

	assert.Equal(t, 1, sick.Calls(t, guest.PMACall), "each hung call is a thread")
	awaitGrowth(t, output)
	text := testenv.Read(t, output)
	all := parse(t, []byte(text[:strings.LastIndex(text, "\n")+1]))
	first := all.where("rdma_device", fmt.Sprint("rev=", reloads))[0].Time
	poll := slices.DeleteFunc(all, func(p point) bool { return !p.Time.Equal(first) })
	assert.False(t, poll.isUp(t, "sick"))
	assertHealthy(poll)
}
