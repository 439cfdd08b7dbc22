//go:build linux

package identity_test

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

const withoutNetlink = `backends = ["sysfs", "ethtool"]` + "\n"

func withAndWithoutNetlink(t *testing.T, test func(t *testing.T, h *fakehost.Host, config string)) {
	for name, config := range map[string]string{"netlink": "", "sysfs": withoutNetlink} {
		t.Run(name, func(t *testing.T) { test(t, fakehost.New(t.TempDir()), config) })
	}
}

// roles lists the port_role of each rdma_port point.
func roles(poll polltest.Poll, device string) (all []string) {
	for _, p := range poll.All("rdma_port device=" + device) {
		all = append(all, p.Tag("port_role"))
	}
	return all
}

// setOnEveryPort stages a counter that all ports repeat.
func setOnEveryPort(d *fakehost.Device, counter string, value int) {
	for port := 1; port <= d.Ports; port++ {
		d.Set(fmt.Sprintf("ports/%d/counters/%s", port, counter), value)
	}
}

const rep = "representor"

func TestSwitchdevCountsOnItsUplink(t *testing.T) {
	withAndWithoutNetlink(t, func(t *testing.T, h *fakehost.Host, config string) {
		d := h.AddSwitchdev("mlx5_0", "", "pf0vf0", "p0")
		setOnEveryPort(d, "port_rcv_data", 1000)
		d.Set("hw_counters/out_of_buffer", 888)
		h.SetEthtool("p0", map[string]uint64{"rx_prio3_pause": 7})
		poll := polltest.New(t, h, config).Next()

		assert.Equal(t, []string{rep, rep, ""}, roles(poll, "mlx5_0"))
		assert.Len(t, poll.All("rdma_traffic"), 2)
		assert.Equal(t, 4000, poll.Fields("rdma_traffic port=3")["rx_bytes"])
		assert.Equal(t, 888, poll.Fields("rdma_traffic port=")["out_of_buffer"])
		assert.Equal(t, 7, poll.Fields("rdma_pause port=3 netdev=p0")["rx_frames"])
		assert.Equal(t, 200_000_000_000, poll.Fields("rdma_port netdev=p0")["rate_bits_per_second"])
		assert.NotContains(t, poll.Fields("rdma_port port=2"), "rate_bits_per_second")
		assert.Len(t, poll.All("rdma_hw_counters port_role=representor"), 2)

		calls := h.Calls()
		assert.Len(t, polltest.Matching(calls, "ethtool p0"), 1)
		assert.Equal(t, polltest.Matching(calls, "ethtool ", " p0"), polltest.Matching(calls, "ethtool "))
		assert.Len(t, polltest.Matching(calls, "read ", "/port_rcv_data"), 1)
	})
}

func TestAFunctionWithOneNetdevDoesNotGiveItToPort1(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.AddSwitchdev("mlx5_0", "", "p0")
	assert.Equal(t, "2", polltest.New(t, h, "").Next().Tags("rdma_port netdev=p0")["port"])
}

func TestRepresentorsCanBeLeftUnread(t *testing.T) {
	withAndWithoutNetlink(t, func(t *testing.T, h *fakehost.Host, config string) {
		setOnEveryPort(h.AddSwitchdev("mlx5_0", "", "pf0vf0", "p0"), "port_rcv_data", 1000)
		p := polltest.New(t, h, config+"representors = false")
		poll := p.Next()
		assert.Equal(t, []string{""}, roles(poll, "mlx5_0"))
		assert.Equal(t, 3, poll.Fields("rdma_device")["ports"])
		assert.Equal(t, 4000, poll.Fields("rdma_traffic port=3")["rx_bytes"])
		calls := h.Calls()
		assert.Empty(t, polltest.Matching(calls, "ports/1"))
		assert.Empty(t, polltest.Matching(calls, "ports/2"))

		h.Advance(time.Minute)
		p.Next()
		h.Calls()
		h.Advance(time.Minute)
		p.Next()
		calls = h.Calls()
		assert.LessOrEqual(t, len(polltest.Matching(calls, "PORT_GET")), 1)
		assert.Empty(t, polltest.Matching(calls, "phys_port_name"), "it takes the RTNL lock")
	})
}

func TestVFLAGHasItsUplinkInTheMiddle(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.AddSwitchdev("mlx5_bond_0", "", "pf0vf0", "p0", "", "pf1vf0")
	h.AddNetdev(d.Function(1), "p1", 200_000)
	h.AddBond("bond0", "802.3ad 4", 400_000, "p0", "p1")
	h.SetEthtool("p0", map[string]uint64{"rx_prio3_pause": 1})
	h.SetEthtool("p1", map[string]uint64{"rx_prio3_pause": 2})
	setOnEveryPort(d, "port_rcv_data", 1000)

	poll := polltest.New(t, h, "").Next()
	assert.Equal(t, []string{rep, rep, "", rep, rep}, roles(poll, d.Name))
	assert.Subset(t, poll.Fields("rdma_port port=3 netdev=bond0"),
		fields{"rate_bits_per_second": 400_000_000_000, "members": 2, "members_up": 2})
	assert.Equal(t, 4000, poll.Fields("rdma_traffic port=3")["rx_bytes"])
	assert.Len(t, poll.All("rdma_pause port=3"), 2)

	poll = polltest.New(t, h, withoutNetlink).Next()
	assert.Equal(t, []string{rep, rep, rep, rep, rep}, roles(poll, d.Name), "sysfs cannot tell")
	assert.Equal(t, 4000, poll.Fields("rdma_traffic")["rx_bytes"])
	assert.NotContains(t, poll.Tags("rdma_traffic"), "port")
}

func TestSeveralUplinksCountOnTheDevice(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.AddSwitchdev("mlx5_0", "", "p0", "", "p1")
	setOnEveryPort(d, "port_rcv_data", 1000)
	poll := polltest.New(t, h, "").Next()
	assert.Equal(t, []string{rep, "", rep, ""}, roles(poll, d.Name))
	assert.Equal(t, 4000, poll.Fields("rdma_traffic port=")["rx_bytes"])
	assert.Equal(t, fields{"carrier_downs": 0, "state_changes": 0}, poll.Fields("rdma_traffic port=4"))
}

func TestSwitchdevThroughAnotherNamespacesSysfs(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.AddSwitchdev("mlx5_0", "", "pf0vf0", "p0")
	h.Remove(d.Path("hw_counters"))
	h.Remove(d.Path("device/net"))
	assert.Equal(t, []string{rep, rep, ""}, roles(polltest.New(t, h, "").Next(), d.Name))
}

func TestTwoPortsAreTwoLinks(t *testing.T) {
	withAndWithoutNetlink(t, func(t *testing.T, h *fakehost.Host, config string) {
		for name, card := range map[string]fakehost.Card{"ib": fakehost.MLX5(), "roce": fakehost.MLX5RoCE("eth0")} {
			card.Ports = 2
			h.Add(name, card)
		}
		h.Add("mlx4_0", fakehost.MLX4())
		poll := polltest.New(t, h, config).Next()
		assert.Len(t, poll.All("rdma_port port_role="), 6)
	})
}

func TestAUsersPortRoleYields(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.AddSwitchdev("mlx5_0", "", "p0")
	p := polltest.NewWith(t, monitor.Options{Host: h, Tags: map[string]string{"port_role": "storage"}}, "")
	assert.Subset(t, p.Next().Tags("rdma_port port=1"), map[string]string{"port_role_": "storage", "port_role": rep})
}

func TestPlanesAreNoLinks(t *testing.T) {
	withAndWithoutNetlink(t, func(t *testing.T, h *fakehost.Host, config string) {
		d := h.Add("mlx5_0", fakehost.MLX5())
		h.AddNetdev(d.PCIPath, "ib0", 800_000)
		d.Set("ports/1/counters/port_xmit_data", 4000)
		smi := d.AddSMI("a_smi", 4)
		setOnEveryPort(smi, "port_xmit_data", 1000)
		setOnEveryPort(smi, "symbol_error", 65535)
		poll := polltest.New(t, h, config).Next()

		assert.Equal(t, []string{"plane", "plane", "plane", "plane"}, roles(poll, "a_smi"))
		assert.Equal(t, 16000, poll.Fields("rdma_traffic")["tx_bytes"])
		assert.Equal(t, 1000, poll.Fields("rdma_counters port=4 port_role=plane")["port_xmit_data"])
		assert.NotContains(t, poll.Fields("rdma_port port=4"), "saturated_counters")
		assert.Equal(t, "mlx5_0", poll.Tags("rdma_port netdev=ib0")["device"])
		assert.Equal(t, "mlx5_0", poll.Tags("rdma_device device=a_smi")["parent"])

		h.Remove(d.PCIPath + "/infiniband/mlx5_0") // as when it is in another namespace
		if config != withoutNetlink {
			assert.Empty(t, polltest.New(t, h, config).Next().All("rdma_traffic device=a_smi"))
		}
	})
}

// lag stages a RoCE device whose GIDs are those of a netdev above its own, eth0.
func lag(h *fakehost.Host, netdev string) *fakehost.Device {
	d := h.Add("mlx5_bond_0", fakehost.MLX5RoCE("eth0"))
	d.Set("ports/1/rate", "200 Gb/sec (2X NDR)")
	d.Set("ports/1/gid_attrs/ndevs/0", netdev)
	h.AddNetdev(d.PCIPath, "eth0", 200_000)
	h.AddNetdev(d.Function(1), "eth1", 200_000)
	return d
}

func TestABondHasTheRateOfItsMembers(t *testing.T) {
	withAndWithoutNetlink(t, func(t *testing.T, h *fakehost.Host, config string) {
		d := lag(h, "vlan5")
		h.AddBond("bond0", "802.3ad 4", 400_000, "eth0", "eth1")
		h.AddNetdev("", "vlan5", 400_000)
		h.Link("/sys/class/net/vlan5/lower_bond0", "../bond0")
		p := polltest.New(t, h, config+"rates = true")
		p.Next()
		h.Advance(time.Second)
		d.Set("ports/1/counters/port_xmit_data", 200_000_000_000/32)
		poll := p.Next()
		assert.Subset(t, poll.Fields("rdma_port"),
			fields{"rate_bits_per_second": 400_000_000_000, "members": 2, "members_up": 2})
		assert.Equal(t, 0.5, poll.Fields("rdma_rates")["tx_utilization"])

		h.SetLink("eth1", -1)
		h.Write("/sys/class/net/bond0/speed", 200_000)
		assert.Subset(t, p.Next().Fields("rdma_port"),
			fields{"rate_bits_per_second": 200_000_000_000, "members": 2, "members_up": 1})
	})
}

func TestWithoutHardwareLAGAPortHasOneMember(t *testing.T) {
	h := fakehost.New(t.TempDir())
	for i, speed := range []int{100_000, 200_000} {
		d := h.Add(fmt.Sprint("mlx5_", i), fakehost.MLX5RoCE("bond0"))
		h.Remove(d.Path("device/net"))
		h.AddNetdev(d.PCIPath, fmt.Sprint("eth", i), speed)
	}
	h.AddBond("bond0", "802.3ad 4", 300_000, "eth0", "eth1")
	poll := polltest.New(t, h, "").Next()
	assert.Equal(t, 100_000_000_000, poll.Fields("rdma_port device=mlx5_0")["rate_bits_per_second"])
	assert.Equal(t, 200_000_000_000, poll.Fields("rdma_port device=mlx5_1")["rate_bits_per_second"])
	assert.NotContains(t, poll.Fields("rdma_port device=mlx5_1"), "members")
}

// ethernet stages a 400 Gb/s link that its RDMA driver calls 100 Gb/s.
func ethernet(h *fakehost.Host) *fakehost.Device {
	card := fakehost.Generic("bnxt_en", "tx_bytes")
	card.Netdev = "eth0"
	d := h.Add("bnxt_re0", card)
	h.AddNetdev(d.PCIPath, "eth0", 400_000)
	return d
}

func TestEthernetRates(t *testing.T) {
	const speed = "/sys/class/net/eth0/speed"
	for name, test := range map[string]struct {
		stage    func(*fakehost.Host, *fakehost.Device)
		gigabits int
	}{
		"the netdev's":    {func(*fakehost.Host, *fakehost.Device) {}, 400},
		"unknown":         {func(h *fakehost.Host, _ *fakehost.Device) { h.Write(speed, -1) }, 0},
		"unknown, 32 bit": {func(h *fakehost.Host, _ *fakehost.Device) { h.Write(speed, 1<<32-1) }, 0},
		"refused":         {func(h *fakehost.Host, _ *fakehost.Device) { h.Intercept(polltest.Fail(speed, syscall.EINVAL)) }, 0},
		"down":            {func(_ *fakehost.Host, d *fakehost.Device) { d.SetDown(1) }, 0},
		"not recorded": {func(h *fakehost.Host, _ *fakehost.Device) {
			h.Intercept(polltest.Fail("/sys/class/net/eth0", guard.ErrNotAsked))
		}, 100},
		"in a pod": {func(h *fakehost.Host, d *fakehost.Device) { h.Remove(d.PCIPath + "/net/eth0") }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			h := fakehost.New(t.TempDir())
			test.stage(h, ethernet(h))
			poll := polltest.New(t, h, "").Next()
			rate, known := poll.Fields("rdma_port")["rate_bits_per_second"].(int)
			assert.Equal(t, test.gigabits*1e9, rate)
			assert.Equal(t, test.gigabits != 0, known)
			assert.Equal(t, 0, poll.Fields("rdma_collector backend=sysfs")["unreadable"])
		})
	}
}

func TestSpeedIsReadWhenTheLinkChanges(t *testing.T) {
	h := fakehost.New(t.TempDir())
	ethernet(h)
	p := polltest.New(t, h, "")
	rate := func() any { return p.Next().Fields("rdma_port")["rate_bits_per_second"] }
	for range 3 {
		assert.Equal(t, 400_000_000_000, rate())
	}
	assert.Len(t, polltest.Matching(h.Calls(), "eth0/speed"), 1, "it takes the RTNL lock")
	h.SetLink("eth0", 200_000)
	assert.Equal(t, 200_000_000_000, rate())
	h.Write("/sys/class/net/eth0/speed", 25_000)
	h.Advance(time.Minute)
	assert.Equal(t, 25_000_000_000, rate())
}

// queryWatcher returns a check of the next poll: the port's state, and whether the driver was asked for it.
func queryWatcher(t *testing.T, h *fakehost.Host, p *polltest.Poller) func(state string, asked bool, when string) {
	return func(state string, asked bool, when string) {
		t.Helper()
		h.Calls()
		h.Advance(time.Minute)
		assert.Equal(t, state, p.Next().Fields("rdma_port")["state"], when)
		query := regexp.MustCompile(`PORT_GET|ports/1/(state|phys_state|rate)`)
		assert.Equal(t, asked, slices.ContainsFunc(h.Calls(), query.MatchString), when)
	}
}

func TestAPortThatMirrorsANetdevWithoutASpeedIsLeftAlone(t *testing.T) {
	withAndWithoutNetlink(t, func(t *testing.T, h *fakehost.Host, config string) {
		card := fakehost.Generic("erdma", "tx_bytes_cnt")
		card.Netdev = "eth0"
		d := h.Add("erdma_0", card)
		h.AddNetdev(d.PCIPath, "eth0", 0)
		expect := queryWatcher(t, h, polltest.New(t, h, config))
		for range 3 {
			expect("ACTIVE", true, "until the answer has settled")
		}
		expect("ACTIVE", false, "from then on")

		h.SetLink("eth0", -1)
		d.SetDown(1)
		expect("DOWN", true, "without a link")
		h.SetLink("eth0", 0)
		expect("DOWN", true, "before the driver has followed")
		d.Set("ports/1/state", "4: ACTIVE")
		expect("ACTIVE", true, "after it has")

		h.SetLink("eth0", 100_000)
		for range 4 {
			expect("ACTIVE", true, "with a speed")
		}
	})
}

func TestAPortWithAStateOfItsOwnIsAskedWhileItHasALink(t *testing.T) {
	h := fakehost.New(t.TempDir())
	ethernet(h)
	h.SetLink("eth0", 0)
	expect := queryWatcher(t, h, polltest.New(t, h, ""))
	for range 5 {
		expect("ACTIVE", true, "without a speed")
	}
}

func TestAPortWithoutALinkIsLeftAlone(t *testing.T) {
	withAndWithoutNetlink(t, func(t *testing.T, h *fakehost.Host, config string) {
		d := ethernet(h)
		p := polltest.New(t, h, config)
		expect := queryWatcher(t, h, p)
		expect("ACTIVE", true, "with a link")
		h.SetLink("eth0", -1)
		expect("ACTIVE", true, "before the driver has followed")
		d.SetDown(1)
		expect("DOWN", true, "after it has")
		expect("DOWN", false, "from then on")
		h.Write("/sys/class/net/eth0/flags", "0x1002")
		expect("DOWN", true, "switched off")
		expect("DOWN", false, "still off")

		h.Intercept(polltest.Fail("ports/1/", syscall.EIO))
		if config == withoutNetlink {
			assert.Equal(t, 0, p.Next().Fields("rdma_device")["up"], "an old answer must not hide a failing card")
		}
		h.Intercept(nil)
		h.SetLink("eth0", 400_000)
		d.Set("ports/1/state", "4: ACTIVE")
		expect("ACTIVE", true, "with a link again")
	})
}

func TestOnlyInfiniBandIsAskedForVPD(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("ib", fakehost.MLX5()).AddSMI("smi", 2)
	h.Add("roce", fakehost.MLX5RoCE("eth0"))
	polltest.New(t, h, "").Next()
	assert.Equal(t, []string{"read /sys/class/infiniband/ib/device/vpd"}, polltest.Matching(h.Calls(), "/vpd"))
}

func TestASharedBridgeIsReadOnceAPoll(t *testing.T) {
	h := fakehost.New(t.TempDir())
	var bridges []string
	for i := range 2 {
		d := h.Add(fmt.Sprint("mlx5_", i), fakehost.MLX5())
		bridges = d.SetBridges("0000:00:01.0", "0000:01:00.0", fmt.Sprintf("0000:02:0%d.0", i))
	}
	p := polltest.New(t, h, "")
	for _, width := range []int{16, 4, 8} {
		h.Write(bridges[1]+"/current_link_width", width)
		poll := p.Next()
		for _, name := range []string{"mlx5_0", "mlx5_1"} {
			assert.Subset(t, poll.Fields("rdma_device device="+name),
				fields{"pcie_width": 16, "pcie_path_width": width, "pcie_path_speed_gts": 32.0})
		}
		assert.Len(t, polltest.Matching(h.Calls(), bridges[1]+"/current_link_width"), 1)
	}
}

func TestAPathThatIsNotWhollySeenHasNoSlowestLink(t *testing.T) {
	for name, stage := range map[string]func(*fakehost.Host, *fakehost.Device){
		"no bridge": func(*fakehost.Host, *fakehost.Device) {},
		"unreadable": func(h *fakehost.Host, d *fakehost.Device) {
			uplink := d.SetBridges("0000:00:01.0", "0000:01:00.0", "0000:02:00.0")[1]
			h.Intercept(polltest.Fail(uplink+"/current_link_speed", syscall.EINVAL))
		},
		"made up by a hypervisor": func(h *fakehost.Host, d *fakehost.Device) {
			h.Write(d.SetBridges("0000:00:01.0")[0]+"/max_link_width", 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := fakehost.New(t.TempDir())
			stage(h, h.Add("mlx5_0", fakehost.MLX5()))
			device := polltest.New(t, h, "").Next().Fields("rdma_device")
			assert.Equal(t, 16, device["pcie_width"])
			assert.NotContains(t, device, "pcie_path_width")
		})
	}
}

func TestLayoutsReplay(t *testing.T) {
	h := fakehost.New(t.TempDir())
	setOnEveryPort(h.AddSwitchdev("switchdev", "", "p0", "", "p1"), "port_rcv_data", 1000)
	card := h.Add("ib", fakehost.MLX5())
	card.SetBridges("0000:00:01.0")
	card.AddSMI("smi", 4)
	lag(h, "bond0")
	h.AddBond("bond0", "802.3ad 4", 400_000, "eth0", "eth1")

	var saved bytes.Buffer
	recorder := recording.NewRecorder(h, &saved)
	polltest.New(t, recorder, "").Next()
	require.NoError(t, recorder.Close())
	player, err := recording.Read(&saved)
	require.NoError(t, err)
	assert.Equal(t, polltest.New(t, h, "").Next().Readings("*"), polltest.New(t, player, "").Next().Points)
}

func TestSpeedIsNotReadBehindAHungEthtoolCall(t *testing.T) {
	h := fakehost.New(t.TempDir())
	ethernet(h)
	h.Add("sick", fakehost.MLX5RoCE("eth9"))
	p := polltest.New(t, h, `timeout = "500ms"`)
	p.Next()
	hang, _ := polltest.Hang(t, "ethtool eth9")
	h.Intercept(hang)
	p.Next()
	h.Calls()
	h.Advance(time.Minute)
	poll := p.Next()
	assert.Empty(t, polltest.Matching(h.Calls(), "eth0/speed"), "it would spin on the RTNL lock")
	assert.Equal(t, 400_000_000_000, poll.Fields("rdma_port device=bnxt_re0")["rate_bits_per_second"])
	assert.Equal(t, 1, poll.Fields("rdma_device device=bnxt_re0")["up"])
}
