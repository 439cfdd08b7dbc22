//go:build linux

package kernel_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

func withoutNetlink(cfg *monitor.Config) { cfg.Backends = []string{"sysfs", "ethtool"} }

func withNetlink(*monitor.Config) {}

// judgeOnce gives the verdict of check on one poll.
func judgeOnce(t *testing.T, adjust func(*monitor.Config)) health.Report {
	t.Helper()
	result, err := newPoller(t, monitor.Options{NoSurveys: true}, adjust).collector.Poll(t.Context(), 0)
	require.NoError(t, err)
	engine, err := health.New(health.DefaultConfig(), health.Options{Check: true})
	require.NoError(t, err)
	result.Verdict = engine.Judge(result)
	return health.NewReport(result)
}

// setLink waits for the kernel to act on the change, which it puts off for up to a second.
func setLink(t *testing.T, n guest.Netdev, on bool) {
	t.Helper()
	n.SetCarrier(t, on)
	awaitLink(t, n.Name, on)
}

func awaitLink(t *testing.T, netdev string, on bool) {
	t.Helper()
	guest.Await(t, "the state of "+netdev, func() bool {
		return (guest.ReadText(t, "/sys/class/net/"+netdev+"/operstate") != "down") == on
	})
}

func TestSwitchdevIsItsUplink(t *testing.T) {
	card := guest.AddCard(t, guest.MLX5("sw", guest.Switchdev))
	card.Port(1).Counters.Set(t, "port_xmit_data", 1000)
	uplink := card.Netdev(4)
	uplink.SetSpeed(t, 800_000)
	uplink.Statistics.Set(t, "rx_prio3_pause", 7)
	for _, backends := range []func(*monitor.Config){withNetlink, withoutNetlink} {
		all := newPoller(t, monitor.Options{NoSurveys: true}, backends).poll(t)
		assert.Equal(t, []string{"1", "2", "3"}, all.where("rdma_port", "port_role=representor").values("port"))
		assert.EqualValues(t, 4000, all.where("rdma_traffic").sum("tx_bytes"))
		assert.EqualValues(t, 4000, all.one(t, "rdma_traffic", "port=4").Fields["tx_bytes"])
		assert.EqualValues(t, 7, all.one(t, "rdma_pause", "port=4", "netdev="+uplink.Name).Fields["rx_frames"])
		assert.EqualValues(t, 800e9, all.one(t, "rdma_port", "port=4").Fields["rate_bits_per_second"])
		report := judgeOnce(t, backends)
		assert.Equal(t, health.OK, report.Status, "%v", report.Findings)
		assert.Equal(t, 1, *report.ActivePorts)
	}
	setLink(t, uplink, false)
	assert.Equal(t, health.Critical, judgeOnce(t, withNetlink).Status)
}

func TestNetlinkFindsSeveralUplinks(t *testing.T) {
	options := guest.MLX5("sw", guest.Switchdev)
	options.PortNames = []string{"", "p0", "pf1vf0", "p1", "pf1vf1"}
	guest.AddCard(t, options).Port(1).Counters.Set(t, "port_xmit_data", 1000)
	all := newPoller(t, monitor.Options{NoSurveys: true}).poll(t)
	assert.Equal(t, []string{"2", "4"}, all.where("rdma_port", "port_role=").values("port"))
	assert.EqualValues(t, 4000, all.where("rdma_traffic").sum("tx_bytes"))
	assert.EqualValues(t, 4000, all.one(t, "rdma_traffic", "port=").Fields["tx_bytes"])
	assert.Equal(t, health.Unknown, judgeOnce(t, withoutNetlink).Status)
}

func TestAnSMIDeviceAddsNoLink(t *testing.T) {
	guest.OnlyOn(t, vm.Newest) // 6.1 has no sub-devices
	options := guest.MLX5("cx8", guest.InfiniBand)
	options.Planes = 4
	guest.AddCard(t, options).Port(1).Counters.Set(t, "port_xmit_data", 4000)
	for _, backends := range []func(*monitor.Config){withNetlink, withoutNetlink} {
		all := newPoller(t, monitor.Options{NoSurveys: true}, backends).poll(t)
		assert.Len(t, all.where("rdma_port", "device=cx8_smi", "port_role=plane"), 4)
		assert.Equal(t, "cx8", all.one(t, "rdma_device", "device=cx8_smi").Tags["parent"])
		assert.EqualValues(t, 16000, all.one(t, "rdma_traffic").Fields["tx_bytes"])
		assert.Equal(t, 1, *judgeOnce(t, backends).ActivePorts)
	}
}

func TestBondsHaveTheRateOfTheMembersThatSend(t *testing.T) {
	for mode, whole := range map[string]float64{"balance-xor": 400e9, "active-backup": 200e9} {
		t.Run(mode, func(t *testing.T) {
			options := guest.MLX5("lag", guest.RoCE)
			options.SpareNetdevs = 1
			card := guest.AddCard(t, options)
			guest.Run(t, "ip link add bond9 up type bond miimon 20 mode "+mode)
			t.Cleanup(func() { guest.Run(t, "ip link delete bond9") })
			for n := 1; n <= 2; n++ {
				card.Netdev(n).SetSpeed(t, 200_000)
				guest.Shell(t, fmt.Sprintf("ip link set %s down; ip link set %[1]s master bond9", card.Netdev(n).Name))
			}
			p := newPoller(t, monitor.Options{NoSurveys: true})
			awaitPort := func(membersUp int64, rate float64) {
				var port point
				guest.Await(t, fmt.Sprint(membersUp, " members to be up"), func() bool {
					port = p.poll(t).one(t, "rdma_port")
					speed := float64(guest.ReadInt(t, "/sys/class/net/bond9/speed")) * 1e6
					return port.Fields["members_up"] == membersUp && speed == rate
				})
				port = p.poll(t).one(t, "rdma_port")
				assert.EqualValues(t, 2, port.Fields["members"])
				assert.EqualValues(t, rate, port.Fields["rate_bits_per_second"])
			}
			guest.Await(t, "the bond's GID", func() bool {
				return strings.Contains(guest.Shell(t, "cat "+devicePath("lag", "ports/1/gid_attrs/ndevs/0")+" || true"), "bond9")
			})
			awaitPort(2, whole)
			card.Netdev(2).SetCarrier(t, false)
			awaitPort(1, 200e9)
			assert.Equal(t, health.Warning, judgeOnce(t, withNetlink).Status)
		})
	}
}

func speedWarnings(t *testing.T, netdev string) int {
	t.Helper()
	log, err := exec.Command("dmesg").Output()
	require.NoError(t, err)
	return strings.Count(string(log), netdev+" speed is unknown")
}

func TestANetdevWithoutASpeedKeepsTheLogQuiet(t *testing.T) {
	guest.RXE(t, 1)
	p := newPoller(t, monitor.Options{NoSurveys: true})
	state := func() any { return p.poll(t).one(t, "rdma_port").Fields["state"] }
	guest.Await(t, "a poll that logs nothing", func() bool {
		before := speedWarnings(t, "net0")
		return state() == "ACTIVE" && speedWarnings(t, "net0") == before
	})
	before := speedWarnings(t, "net0")
	for range 10 {
		assert.Equal(t, "ACTIVE", state())
	}
	assert.Equal(t, "4: ACTIVE", guest.ReadText(t, devicePath("rxe0", "ports/1/state")))
	assert.Equal(t, before+1, speedWarnings(t, "net0"), "only our own query logs")

	guest.Run(t, "ip link set net0 down")
	assert.Equal(t, "DOWN", state())
	guest.Run(t, "ip link set net0 up")
	assert.Equal(t, "ACTIVE", state())
}

func TestAnEthernetPortHasItsTrueRateAndKeepsTheLogQuiet(t *testing.T) {
	card := guest.AddCard(t, guest.CardOptions{
		Name: "eth", Link: guest.RoCE, Driver: "bnxt_en", Quirks: []guest.Quirk{guest.RateFromNetdev},
	})
	netdev := card.Netdev(1)
	netdev.SetSpeed(t, 400_000)
	logged := func() int { return speedWarnings(t, netdev.Name) }
	for _, backends := range []func(*monitor.Config){withNetlink, withoutNetlink} {
		p := newPoller(t, monitor.Options{NoSurveys: true}, backends)
		assert.EqualValues(t, 400e9, p.poll(t).one(t, "rdma_port").Fields["rate_bits_per_second"])

		setLink(t, netdev, false)
		time.Sleep(100 * time.Millisecond) // the kernel's own answer to the event queries the port too
		p.poll(t)
		before := logged()
		for range 10 {
			all := p.poll(t)
			port := all.one(t, "rdma_port").Fields
			assert.Equal(t, "DOWN", port["state"])
			assert.NotContains(t, port, "rate_bits_per_second")
			assert.Zero(t, all.where("rdma_collector").sum("unreadable"))
		}
		assert.Equal(t, before, logged())
		if guest.Kernel(t) == "6.1" {
			assert.Equal(t, "1: DOWN", guest.ReadText(t, devicePath("eth", "ports/1/state")))
			assert.Equal(t, before+1, logged(), "a query does log")
		}
		setLink(t, netdev, true)
		assert.Equal(t, "ACTIVE", p.poll(t).one(t, "rdma_port").Fields["state"])
	}
}

func TestThePCIePathEndsAtTheRootPort(t *testing.T) {
	// Once an error has been injected there, the first slot's root port shows no width.
	first := guest.AddCard(t, guest.MLX5("first", guest.InfiniBand))
	card := guest.AddCard(t, guest.MLX5("ib", guest.InfiniBand))
	first.Remove(t)
	p := newPoller(t, monitor.Options{NoSurveys: true})
	result, err := p.collector.Poll(t.Context(), 0)
	require.NoError(t, err)
	hops := result.Devices[0].PCIePath
	require.Len(t, hops, 1)

	function := "/sys/bus/pci/devices/" + card.PCI
	assert.Equal(t, strings.TrimSpace(guest.Shell(t, "basename $(realpath "+function+"/..)")), hops[0].Upper)
	assert.EqualValues(t, guest.ReadInt(t, function+"/../max_link_width"), hops[0].UpperMaxWidth)
	assert.Equal(t, guest.ReadInt(t, function+"/current_link_width"),
		p.poll(t).one(t, "rdma_device").Fields["pcie_path_width"])
}
