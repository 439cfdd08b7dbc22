//go:build linux

package kernel_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

// staged turns what a table was filled with into fields.
func staged(values map[string]int64) fields {
	out := fields{}
	for name, value := range values {
		out[name] = value
	}
	return out
}

func onlyBackend(name string) func(*monitor.Config) {
	return func(cfg *monitor.Config) { cfg.Backends = []string{name} }
}

func TestInfiniBandCardEqualsTheKernel(t *testing.T) {
	options := guest.MLX5("ib0", guest.InfiniBand)
	options.Ports = 2
	card := guest.AddCard(t, options)
	standard := map[string]fields{"1": staged(card.Port(1).Counters.Fill(t, 1)), "2": staged(card.Port(2).Counters.Fill(t, 3))}
	hardware := map[string]fields{"1": staged(card.Port(1).HWCounters.Fill(t, 1<<40)), "2": staged(card.Port(2).HWCounters.Fill(t, 500))}
	card.Port(1).SetRate(t, 2, 128)
	card.Port(2).SetState(t, 2, 4)

	all := newPoller(t, monitor.Options{}).poll(t)
	netlink := newPoller(t, monitor.Options{}, onlyBackend("nldev")).poll(t)
	sysfs := newPoller(t, monitor.Options{}, onlyBackend("sysfs")).poll(t)

	assert.Subset(t, all.one(t, "rdma_device").Tags, tags{
		"vendor": "mellanox", "driver": "mlx5", "protocol": "ib", "node_type": "ca", "function": "pf", "pci_address": card.PCI,
		"model":      guest.ReadText(t, devicePath("ib0", "hca_type")),
		"board_id":   guest.ReadText(t, devicePath("ib0", "board_id")),
		"fw_version": rdma(t, "dev show")[0]["fw"].(string),
	})
	assert.Equal(t, int64(400e9), all.one(t, "rdma_port", "port=1").Fields["rate_bits_per_second"])
	links := rdma(t, "link show")
	for i, port := range []string{"1", "2"} {
		require.Equal(t, standard[port], counterFiles(t, "ib0", "ports/"+port+"/counters"))
		assert.Equal(t, standard[port], all.one(t, "rdma_counters", "port="+port).Fields)
		assert.Subset(t, all.one(t, "rdma_traffic", "port="+port).Fields, fields{
			"rx_bytes": 4 * standard[port]["port_rcv_data"].(int64), "tx_bytes": 4 * standard[port]["port_xmit_data"].(int64),
			"rx_packets": standard[port]["port_rcv_packets"], "symbol_errors": standard[port]["symbol_error"],
			"link_downs": standard[port]["link_downed"], "out_of_buffer": hardware[port]["out_of_buffer"],
		})
		_, physical := sysfsEnum(t, devicePath("ib0", "ports/"+port+"/phys_state"))
		for _, found := range []points{all, netlink, sysfs} {
			assert.Equal(t, hardware[port], found.one(t, "rdma_hw_counters", "port="+port).Fields)
			assert.Subset(t, found.one(t, "rdma_port", "port="+port, "link_layer=InfiniBand").Fields, fields{
				"state": links[i]["state"], "phys_state": physical, "lid": links[i]["lid"], "sm_lid": links[i]["sm_lid"],
			})
		}
	}
}

func TestSaturatedCountersFeedNothing(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	wide := guest.AddCard(t, guest.MLX5("wide", guest.InfiniBand)).Port(1).Counters
	narrow := guest.AddCard(t, guest.CardOptions{Name: "narrow", Driver: "mlx4_core", Quirks: []guest.Quirk{guest.NarrowPMA}})
	for _, name := range []string{"link_downed", "port_xmit_discards", "excessive_buffer_overrun_errors", "port_xmit_wait"} {
		wide.Set(t, name, 1<<40)
	}
	// These are the maxima of other widths.
	wide.Set(t, "symbol_error", 255)
	wide.Set(t, "link_error_recovery", 15)
	wide.Set(t, "port_rcv_data", 1<<32-1)
	narrow.Port(1).Counters.Set(t, "port_rcv_data", 1<<40)
	narrow.Port(1).Counters.Set(t, "port_xmit_data", 1<<32-2)

	all := newPoller(t, monitor.Options{}).poll(t)

	for device, stuck := range map[string]int64{"wide": 4, "narrow": 1} {
		assert.Equal(t, counterFiles(t, device, "ports/1/counters"), all.one(t, "rdma_counters", "device="+device).Fields)
		assert.Equal(t, stuck, all.one(t, "rdma_port", "device="+device).Fields["saturated_counters"], device)
	}
	traffic := all.one(t, "rdma_traffic", "device=wide").Fields
	assert.Subset(t, traffic, fields{"symbol_errors": int64(255), "rx_bytes": int64(4 * (1<<32 - 1))})
	assert.NotContains(t, traffic, "link_downs")
	assert.NotContains(t, traffic, "tx_discards")
	assert.NotContains(t, traffic, "tx_wait")
	traffic = all.one(t, "rdma_traffic", "device=narrow").Fields
	assert.Equal(t, int64(4*(1<<32-2)), traffic["tx_bytes"])
	assert.NotContains(t, traffic, "rx_bytes")
}

func TestUtilizationOfTrafficAtASetRate(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	port := guest.AddCard(t, guest.MLX5("ib0", guest.InfiniBand)).Port(1)
	port.Send(t, guest.Pace{PerSecond: 100e9 / 8 / 2})
	port.Receive(t, guest.Pace{PerSecond: 100e9 / 8, Burst: time.Millisecond, Period: 10 * time.Millisecond})
	p := newPoller(t, monitor.Options{}, onlyBackend("sysfs"), func(cfg *monitor.Config) { cfg.Rates = true })
	p.poll(t)

	// On a loaded machine, a reading can be held up between the clock and the counter.
	near := func(got any, want float64) bool {
		share, _ := got.(float64)
		return share > 0.95*want && share < 1.05*want
	}
	guest.Await(t, "half of the link one way, and a tenth the other", func() bool {
		time.Sleep(300 * time.Millisecond)
		rates := p.poll(t).where("rdma_rates")
		return len(rates) == 1 && near(rates[0].Fields["tx_utilization"], 0.5) && near(rates[0].Fields["rx_utilization"], 0.1)
	})
}

func TestIWARPCard(t *testing.T) {
	card := guest.AddCard(t, guest.CardOptions{Name: "iw0", Link: guest.IWARP, Driver: "cxgb4", DeviceCounters: []string{
		"ip4InSegs", "ip4OutSegs", "ip4RetransSegs", "ip4OutRsts", "ip6InSegs", "ip6OutSegs", "ip6RetransSegs", "ip6OutRsts",
	}})
	values := card.Device().Fill(t, 100)
	guest.Hold(t, guest.Load{Device: "iw0", QPs: 1})
	const settings = nldevTable + "details = ['qp']\n[inputs.rdmastat.backend.sysfs]\ndevice_hw_counters = 'always'"

	all := once(t, settings)

	assert.Subset(t, all.one(t, "rdma_device").Tags, tags{"vendor": "chelsio", "driver": "cxgb4", "protocol": "iw", "node_type": "rnic"})
	assert.Equal(t, staged(values), all.one(t, "rdma_hw_counters", "port=").Fields)
	assert.Equal(t, fields{
		"rx_packets":  values["ip4InSegs"] + values["ip6InSegs"],
		"tx_packets":  values["ip4OutSegs"] + values["ip6OutSegs"],
		"retransmits": values["ip4RetransSegs"] + values["ip6RetransSegs"],
	}, all.one(t, "rdma_traffic", "port=").Fields)
	assert.Empty(t, all.where("rdma_counters"))
	qp := rdma(t, "resource show qp")[0]
	assert.Equal(t, fields{"owner_pid": qp["pid"], "type": "RC", "state": "RESET", "state_code": int64(0), "pdn": qp["pdn"]},
		all.one(t, "rdma_qp").Fields, "iWARP has no sequence numbers, peer or path")

	// The kernel counts the port as active only once it has an address.
	p := newPoller(t, monitor.Options{})
	assert.Equal(t, "INIT", p.poll(t).one(t, "rdma_port", "netdev="+card.Netdev(1).Name).Fields["state"])
	guest.Run(t, "ip address add "+guest.Address(0)+"/32 dev "+card.Netdev(1).Name)
	assert.Equal(t, "ACTIVE", p.poll(t).one(t, "rdma_port").Fields["state"])
}

func TestVirtualFunctionsNameTheirParent(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	pf := guest.AddCard(t, guest.MLX5("pf", guest.RoCE))
	options := guest.MLX5("vf", guest.RoCE)
	options.PCI = pf.AddVFs(t, 2)[1]
	vf := guest.AddCard(t, options)
	pauses := pf.Netdev(1).Statistics.Fill(t, 10)
	vf.Port(1).Counters.Set(t, "port_rcv_data", 25)

	all := newPoller(t, monitor.Options{}).poll(t)

	device := all.one(t, "rdma_device", "device=vf", "driver=mlx5", "function=vf", "parent="+pf.PCI, "pci_address="+vf.PCI)
	assert.Equal(t, guest.ReadInt(t, devicePath("pf", "device/current_link_width")), device.Fields["pcie_width"])
	all.one(t, "rdma_device", "device=pf", "function=pf", "parent=")
	assert.Equal(t, int64(100), all.one(t, "rdma_traffic", "device=vf").Fields["rx_bytes"])
	assert.Equal(t, pauses["rx_prio3_pause"], all.one(t, "rdma_pause", "device=pf", "priority=3").Fields["rx_frames"])
	assert.Zero(t, vf.Calls(t, guest.EthtoolCall), "pause frames are the physical port's")
}
