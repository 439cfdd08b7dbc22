//go:build linux

package kernel_test

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

// These tests hold the simulated cards to what they promise, without rdmastat.

func TestSimulatedSwitchdev(t *testing.T) {
	card := guest.AddCard(t, guest.MLX5("sw0", guest.Switchdev))
	card.Port(1).Counters.Set(t, "port_rcv_data", 77)
	card.Device().Set(t, "out_of_buffer", 5)

	links := rdma(t, "link show")
	require.Len(t, links, 4)
	assert.Equal(t, "DOWN", links[0]["state"])
	assert.NotContains(t, links[0], "netdev")
	assert.Equal(t, "ACTIVE", links[3]["state"])
	assert.Equal(t, "p0", guest.ReadText(t, fmt.Sprintf("/sys/class/net/%s/phys_port_name", links[3]["netdev"])))
	assert.NoFileExists(t, devicePath("sw0", "ports/4/gids/0"))
	assert.NoDirExists(t, devicePath("sw0", "ports/4/hw_counters"))
	assert.EqualValues(t, 77, guest.ReadInt(t, devicePath("sw0", "ports/3/counters/port_rcv_data")))
	assert.EqualValues(t, 5, guest.ReadInt(t, devicePath("sw0", "hw_counters/out_of_buffer")))
}

func TestSimulatedPlanes(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	card := guest.AddCard(t, guest.CardOptions{Name: "ib0", Driver: "mlx5_core", Planes: 4})
	card.Port(1).Counters.Set(t, "port_rcv_data", 400)
	card.Port(1).Counters.Set(t, "symbol_error", 3)

	assert.Equal(t, []string{"ib0", "ib0_smi"}, guest.Devices(t))
	assert.EqualValues(t, 100, guest.ReadInt(t, devicePath("ib0_smi", "ports/4/counters/port_rcv_data")))
	assert.EqualValues(t, 3, guest.ReadInt(t, devicePath("ib0_smi", "ports/4/counters/symbol_error")))
	card.Remove(t)
	assert.Empty(t, guest.Devices(t))
}

func TestSimulatedNetdevs(t *testing.T) {
	card := guest.AddCard(t, guest.CardOptions{
		Name: "roce0", Link: guest.RoCE, Driver: "bnxt_en", SpareNetdevs: 1,
		Quirks: []guest.Quirk{guest.RateFromNetdev}, Statistics: []string{"first", "second one"},
	})
	first, second := card.Netdev(1), card.Netdev(2)
	first.SetSpeed(t, 40_000)
	second.SetSpeed(t, 40_000)
	assert.Regexp(t, "^40 Gb/sec", guest.ReadText(t, devicePath("roce0", "ports/1/rate")))

	first.Statistics.Fill(t, 7)
	first.HideStatistics(t, 1)
	assert.Equal(t, "NIC statistics:\n     second one: 8\n", guest.Run(t, "ethtool -S "+first.Name))

	first.HideStatistics(t, 0)
	first.ChangeStatistics(t, 3) // ethtool -S makes three requests
	assert.Contains(t, guest.Run(t, "ethtool -S "+first.Name), "first: 7")
	assert.NotContains(t, guest.Run(t, "ethtool -S "+first.Name), "first")

	guest.Bond(t, "bond1", "balance-xor", first.Name, second.Name)
	first.SetCarrier(t, false)
	guest.Await(t, "the bond to lose a member", func() bool { return guest.ReadInt(t, "/sys/class/net/bond1/speed") == 40_000 })
	assert.Equal(t, "4: ACTIVE", guest.ReadText(t, devicePath("roce0", "ports/1/state")))
}

func TestSimulatedQueuePairs(t *testing.T) {
	guest.AddCard(t, guest.CardOptions{Name: "mana0", Link: guest.RoCE, Quirks: []guest.Quirk{guest.NoQueryQP}})
	guest.RXE(t, 1)
	guest.Hold(t, guest.Load{Device: "mana0", QPs: 1, SRQs: 1, MRs: 1})
	out, _ := exec.Command("rdma", "resource", "show", "qp", "link", "mana0").CombinedOutput()
	assert.NotContains(t, string(out), "lqpn")
	assert.EqualValues(t, 2, rdmaResources(t, "mana0")["qp"], "with the GSI queue pair")

	guest.KernelQP(t, "nvme_rdma", guest.Address(0))
	ids := rdma(t, "resource show cm_id")
	require.Len(t, ids, 1)
	assert.Contains(t, ids[0]["comm"], "nvme_rdma")
	qps := rdma(t, fmt.Sprint("resource show qp link rxe0 lqpn ", ids[0]["lqpn"]))
	require.Len(t, qps, 1)
	assert.Contains(t, qps[0]["comm"], "rdma_cm")
}

func TestSimulatedOptionalCounters(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	card := guest.AddCard(t, guest.CardOptions{
		Name: "ib0", Quirks: []guest.Quirk{guest.NoPMA}, HWCounters: []string{"always"}, OptionalCounters: []string{"asked"},
	})
	card.Port(1).HWCounters.Fill(t, 1)

	assert.NoDirExists(t, devicePath("ib0", "ports/1/counters"))
	assert.Equal(t, fields{"always": int64(1)}, rdmaStatistics(t, "ib0"))
	guest.Run(t, "rdma statistic set link ib0/1 optional-counters asked")
	assert.Equal(t, fields{"always": int64(1), "asked": int64(2)}, rdmaStatistics(t, "ib0"))
}

func TestSimulatedEvent(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	const portError = 10
	card := guest.AddCard(t, guest.CardOptions{Name: "ib0"})
	before := card.Calls(t, guest.PortCall)
	card.Event(t, portError)
	guest.Await(t, "ib_core to ask for the port's state", func() bool { return card.Calls(t, guest.PortCall) > before })
}

func TestSimulatedBursts(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	const burst, period = 20 * time.Millisecond, 100 * time.Millisecond
	clock := func() time.Duration {
		var now unix.Timespec
		require.NoError(t, unix.ClockGettime(unix.CLOCK_MONOTONIC, &now))
		return time.Duration(now.Nano())
	}
	// quiet reads the counter between two bursts, and says in which period.
	quiet := func() (words int64, n time.Duration) {
		for {
			before := clock()
			words = guest.ReadInt(t, devicePath("ib0", "ports/1/counters/port_xmit_data"))
			if before%period > burst && clock()/period == before/period {
				return words, before / period
			}
		}
	}
	card := guest.AddCard(t, guest.CardOptions{Name: "ib0"})
	card.Port(1).Send(t, guest.Pace{PerSecond: 50e9, Burst: burst, Period: period})

	first, from := quiet()
	time.Sleep(2 * period)
	last, to := quiet()
	assert.Equal(t, int64(to-from)*1e9, 4*(last-first), "each burst is a gigabyte")
}
