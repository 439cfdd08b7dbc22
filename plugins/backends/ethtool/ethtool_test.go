package ethtool_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

type (
	fields = polltest.Fields
	stats  = map[string]uint64
)

func TestPauseAndDefaultCountersOfEachDriver(t *testing.T) {
	both := fields{"rx_frames": 1, "tx_frames": 2}
	for driver, tc := range map[string]struct {
		stats                 stats
		three, global, chosen fields
	}{
		"mlx5": {
			stats{
				"rx_prio3_pause": 1, "tx_prio3_pause": 2, "rx_prio3_pause_duration": 3, "tx_prio3_pause_duration": 4, "rx_prio3_pause_transition": 99,
				"rx_global_pause": 1, "tx_global_pause": 2, "rx_prio3_discards": 5, "tx_pause_storm_error_events": 6, "rx_crc_errors_phy": 7,
				"outbound_pci_stalled_rd_events": 8, "outbound_pci_stalled_rd": 99, "rx12_packets": 99,
			},
			fields{"rx_frames": 1, "tx_frames": 2, "rx_duration_us": 3, "tx_duration_us": 4}, both,
			fields{"rx_prio3_discards": 5, "tx_pause_storm_error_events": 6, "rx_crc_errors_phy": 7, "outbound_pci_stalled_rd_events": 8},
		},
		"bnxt": {
			stats{
				"rx_pfc_ena_frames_pri3": 1, "tx_pfc_ena_frames_pri3": 2, "pfc_pri3_rx_duration_us": 3, "pfc_pri3_tx_duration_us": 4,
				"rx_pause_frames": 1, "tx_pause_frames": 2, "rx_fcs_err_frames": 5, "[0]: rx_discards": 99,
			},
			fields{"rx_frames": 1, "tx_frames": 2, "rx_duration_us": 3, "tx_duration_us": 4}, both, fields{"rx_fcs_err_frames": 5},
		},
		"ice": {
			stats{
				"rx_priority_3_xoff.nic": 1, "tx_priority_3_xoff.nic": 2, "rx_priority_3_xon.nic": 99,
				"link_xoff_rx.nic": 1, "link_xoff_tx.nic": 2, "rx_crc_errors.nic": 5,
			},
			both, both, fields{"rx_crc_errors.nic": 5},
		},
		"i40e": {
			stats{
				"port.rx_priority_3_xoff_rx": 1, "port.tx_priority_3_xoff_tx": 2, "port.rx_priority_3_xon_2_xoff": 99,
				"port.link_xoff_rx": 1, "port.link_xoff_tx": 2, "port.rx_discards": 5,
			},
			both, both, fields{"port.rx_discards": 5},
		},
	} {
		t.Run(driver, func(t *testing.T) {
			h := fakehost.New(t.TempDir())
			h.Add("dev0", fakehost.MLX5RoCE("eth0"))
			h.SetEthtool("eth0", tc.stats)
			poll := polltest.New(t, h, "").Next()
			assert.Len(t, poll.All("rdma_pause"), 2)
			assert.Equal(t, tc.three, poll.Fields("rdma_pause port=1 netdev=eth0 priority=3"))
			assert.Equal(t, tc.global, poll.Fields("rdma_pause priority=global"))
			assert.Equal(t, tc.chosen, poll.Fields("rdma_ethtool port=1 netdev=eth0"))
			assert.Equal(t, "ok", poll.Fields("rdma_collector backend=ethtool")["status"])
		})
	}
}

func TestGlobsAndAListThatChanges(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5RoCE("eth0"))
	h.SetEthtool("eth0", stats{"rx0_packets": 1, "rx0_bytes": 2, "rx_discards_phy": 3})
	p := polltest.New(t, h, "counter_exclude = ['*_bytes']\nbackend.ethtool.counters = ['rx0_*']")
	assert.Equal(t, fields{"rx0_packets": 1}, p.Next().Fields("rdma_ethtool"))
	h.SetEthtool("eth0", stats{"rx_prio5_pause": 9})
	assert.Equal(t, fields{"rx_frames": 9}, p.Next().Fields("rdma_pause priority=5"))
}

func TestVLANOverBondLeadsToTheMembers(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("mlx5_bond_0", fakehost.MLX5RoCE("eth0"))
	d.Set("ports/1/gid_attrs/ndevs/0", "bond0.7")
	h.Link("/sys/class/net/bond0.7/lower_bond0", "../bond0")
	h.Link("/sys/class/net/bond0/lower_eth0", "../eth0")
	h.Mkdir("/sys/class/net/eth1")
	h.SetEthtool("eth0", stats{"rx_prio3_pause": 1})
	h.SetEthtool("eth1", stats{"rx_prio3_pause": 2})
	p := polltest.New(t, h, `vendor_tags = ["netdev"]`)
	assert.Equal(t, "eth0", p.Next().Tags("rdma_pause")["netdev"])

	h.Link("/sys/class/net/bond0/lower_eth1", "../eth1")
	poll := p.Next()
	assert.Equal(t, fields{"rx_frames": 1}, poll.Fields("rdma_pause netdev=eth0"))
	assert.Equal(t, fields{"rx_frames": 2}, poll.Fields("rdma_pause netdev=eth1"))
	assert.Equal(t, "bond0.7", poll.Tags("rdma_port")["netdev"])
	assert.Empty(t, polltest.Matching(h.Calls(), "ethtool bond"))
}

func TestBondOfTwoDevicesBlamesOnlyThePausedOne(t *testing.T) {
	h := fakehost.New(t.TempDir())
	for i, n := range []string{"0", "1"} {
		d := h.Add("mlx5_"+n, fakehost.MLX5RoCE("eth"+n))
		d.Set("ports/1/gid_attrs/ndevs/0", "bond0")
		h.Link("/sys/class/net/bond0/lower_eth"+n, "../eth"+n)
		h.Link("/sys/class/net/eth"+n+"/device", h.Root+d.PCIPath)
		h.SetEthtool("eth"+n, stats{"rx_prio3_pause": uint64(i * 5000)})
	}
	poll := polltest.New(t, h, "").Next()
	assert.Equal(t, fields{"rx_frames": 0}, poll.Fields("rdma_pause device=mlx5_0"))
	assert.Equal(t, fields{"rx_frames": 5000}, poll.Fields("rdma_pause device=mlx5_1"))
}

func TestASlowNetdevGoesLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := fakehost.New(t.TempDir())
		for _, n := range []string{"0", "1", "2"} {
			h.Add("mlx5_"+n, fakehost.MLX5RoCE("eth"+n))
			h.SetEthtool("eth"+n, stats{"rx_global_pause": 1})
		}
		h.Intercept(func(call string) error {
			if call == "ethtool eth0" {
				time.Sleep(2400 * time.Millisecond)
			}
			return nil
		})
		p := polltest.New(t, h, `timeout = "4s"`)
		p.Next()
		assert.Len(t, p.Next().All("rdma_pause"), 3)
	})
}

func TestVirtualFunctionsAreSkipped(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Link(h.Add("mlx5_0", fakehost.MLX5RoCE("eth0")).PCIPath+"/physfn", "../0000:99:00.0")
	soft := fakehost.Generic("", "sent_pkts")
	soft.Netdev = "eth1"
	h.Add("rxe0", soft)
	h.Link("/sys/class/net/eth1/device/physfn", "../0000:99:00.0")
	poll := polltest.New(t, h, "").Next()
	assert.Empty(t, polltest.Matching(h.Calls(), "ethtool "))
	assert.Equal(t, "absent", poll.Fields("rdma_collector backend=ethtool")["status"])
}

func TestOneCallIsInFlightPerHostAndAHungOneMakesNoOtherDeviceLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := fakehost.New(t.TempDir())
		for _, n := range []string{"0", "1", "2"} {
			h.Add("mlx5_"+n, fakehost.MLX5RoCE("eth"+n))
			h.SetEthtool("eth"+n, stats{"rx_global_pause": 1})
		}
		var calls atomic.Int32
		hang, release := polltest.Hang(t, "ethtool ")
		h.Intercept(func(call string) error {
			if strings.HasPrefix(call, "ethtool ") {
				calls.Add(1)
			}
			return hang(call)
		})
		p := polltest.New(t, h, `timeout = "2s"`)
		for range 5 {
			poll, up := p.Next(), 0
			for _, device := range poll.All("rdma_device") {
				f, _ := device.Field("up")
				up += int(f.Int())
			}
			assert.Equal(t, 2, up)
			assert.Len(t, poll.All("rdma_counters"), 3)
			assert.Subset(t, poll.Fields("rdma_collector backend=ethtool"), fields{"status": "failed", "timeouts": 1, "unreadable": 4})
		}
		assert.EqualValues(t, 1, calls.Load())

		release()
		synctest.Wait()
		assert.Len(t, p.Next().All("rdma_pause"), 3)
	})
}
