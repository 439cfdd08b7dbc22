package collector_test

import (
	"fmt"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

// Each test here is an input that broke some RDMA collector on a real host.

type fields = polltest.Fields

func TestNoDevicesIsOneNoticeAndWeKeepLooking(t *testing.T) {
	h := fakehost.New(t.TempDir())
	p := polltest.New(t, h, "")
	for range 3 {
		poll := p.Next()
		assert.False(t, poll.Failed())
		assert.Len(t, poll.Points, 7)
		assert.Len(t, poll.All("rdma_collector"), 7)
		assert.Equal(t, "absent", poll.Fields("rdma_collector backend=sysfs")["status"])
	}
	require.Len(t, p.Log(), 1)
	assert.Contains(t, p.Log()[0], "no RDMA device")
	assert.NotContains(t, h.Calls(), "dial", "the socket would load ib_core")
	require.Error(t, p.Probe())

	h.Add("mlx5_0", fakehost.MLX5())
	poll := p.Next()
	assert.Equal(t, 1, poll.Fields("rdma_device device=mlx5_0")["up"])
	assert.Equal(t, "ok", poll.Fields("rdma_collector backend=nldev")["status"])
	require.NoError(t, p.Probe())
}

func TestCounterWithoutANumberIsAbsent(t *testing.T) {
	for _, content := range []string{"N/A (no PMA)", "", "-1", "12abc", "0x10", "1.5", "1 2", "+1", "18446744073709551615", "99999999999999999999"} {
		t.Run(content, func(t *testing.T) {
			h := fakehost.New(t.TempDir())
			h.Add("mlx4_0", fakehost.MLX4()).Set("ports/1/counters/port_rcv_data", content)
			poll := polltest.New(t, h, "").Next()
			assert.Len(t, poll.Fields("rdma_counters port=1"), 16)
			assert.NotContains(t, poll.Fields("rdma_counters port=1"), "port_rcv_data")
			assert.NotContains(t, poll.Fields("rdma_traffic port=1"), "rx_bytes")
			assert.Subset(t, poll.Fields("rdma_collector backend=sysfs"), fields{"status": "ok", "unreadable": 1})
			assert.False(t, poll.Failed())
		})
	}
}

func TestMissingIdentityFilesLeaveTheirTagsOff(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("hfi1_0", fakehost.Generic("hfi1"))
	d.Set("fw_ver", "")
	tags := polltest.New(t, h, `vendor_tags = ["*"]`).Next().Tags("rdma_port")
	assert.Equal(t, "intel", tags["vendor"])
	for _, key := range []string{"model", "board_id", "fw_version"} {
		assert.NotContains(t, tags, key)
	}
}

func TestEachCounterFolderStandsAlone(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("efa_0", fakehost.Generic("efa", "rx_bytes")).Set("ports/1/hw_counters/rx_bytes", 7)
	h.Add("qib0", fakehost.Generic("ib_qib").WithStandard())
	poll := polltest.New(t, h, `backends = ["sysfs"]`).Next()
	assert.Equal(t, fields{"rx_bytes": 7}, poll.Fields("rdma_hw_counters"))
	assert.Equal(t, "qib0", poll.Tags("rdma_counters")["device"])
	assert.Empty(t, poll.Problems)
}

func TestFailingFilesAreBackedOffAndLoggedOnce(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5())
	h.Intercept(polltest.Fail("read /sys/class/infiniband/mlx5_0/ports/1/counters/", syscall.EINVAL))
	p := polltest.New(t, h, "")
	const hour = 360
	for range hour {
		poll := p.Next()
		require.Equal(t, 21, poll.Fields("rdma_collector backend=sysfs")["unreadable"])
		require.Len(t, poll.Fields("rdma_hw_counters"), 25)
		require.NotContains(t, poll.Fields("rdma_port"), "saturated_counters")
		h.Advance(10 * time.Second)
	}
	assert.InDelta(t, 12, len(polltest.Matching(h.Calls(), "read ", "/symbol_error")), 3)
	require.Len(t, p.Log(), 1)
	assert.Contains(t, p.Log()[0], "and 20 more")

	h.Intercept(nil)
	h.Advance(10 * time.Minute)
	assert.Len(t, p.Next().Fields("rdma_counters"), 21)
}

func TestManagementFunctionsAreNeverAskedForCounters(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5()).Set("device/vpd", "\x82\x10\x00NVLink\x90VA\x20MLX:MN=MLNX:SMDL=SW_MNG:x")
	p := polltest.New(t, h, "")
	for range 3 {
		poll := p.Next()
		assert.Equal(t, "ACTIVE", poll.Fields("rdma_port")["state"])
		assert.True(t, poll.Frame.Devices[0].Management)
		h.Advance(time.Minute)
	}
	calls := h.Calls()
	assert.Empty(t, polltest.Matching(calls, "counters"))
	assert.Empty(t, polltest.Matching(calls, "STAT_GET"))
	assert.Empty(t, polltest.Matching(calls, "COUNTER_GET"))
	assert.Len(t, polltest.Matching(calls, "vpd"), 1)
}

func TestVitalProductDataIsAskedForAgainAfterAnError(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5()).Set("device/vpd", "SMDL=SW_MNG")
	h.Intercept(polltest.Fail("vpd", syscall.ETIMEDOUT))
	p := polltest.New(t, h, "")
	assert.False(t, p.Next().Frame.Devices[0].Management)
	h.Intercept(nil)
	assert.True(t, p.Next().Frame.Devices[0].Management)
}

func TestARecoveredDeviceIsWholeAgainSoon(t *testing.T) {
	for _, backends := range []string{`["nldev", "sysfs"]`, `["sysfs"]`} {
		h := fakehost.New(t.TempDir())
		h.Add("mlx5_0", fakehost.MLX5())
		p := polltest.New(t, h, "backend.nldev.owners = false\nbackends = "+backends)
		healthy := p.Next()
		h.Intercept(func(call string) error {
			if regexp.MustCompile(`GET mlx5|^read .*(counters/|state|rate|lid)`).MatchString(call) {
				return syscall.EIO
			}
			return nil
		})
		poll := healthy
		for i := range 73 {
			if i == 70 {
				assert.Empty(t, poll.All("rdma_port"))
				h.Intercept(nil)
			}
			h.Advance(10 * time.Second)
			poll = p.Next()
		}
		for _, name := range []string{"rdma_port", "rdma_counters", "rdma_hw_counters"} {
			assert.Equal(t, healthy.Fields(name), poll.Fields(name), backends)
		}
	}
}

func TestBnxtBytesAreUnscaledAndItsGaugesApart(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("bnxt_re0", fakehost.Generic("bnxt_en", "rx_bytes", "active_qps", "watermark_mrs", "db_fifo_register").WithStandard())
	d.Set("ports/1/hw_counters/rx_bytes", 7521781137064)
	d.Set("ports/1/hw_counters/active_qps", 12)
	h.Intercept(polltest.Fail("/counters/port_rcv_data", syscall.EINVAL))
	p := polltest.New(t, h, "rates = true")
	p.Next()
	h.Advance(time.Second)
	poll := p.Next()
	assert.Equal(t, 7521781137064, poll.Fields("rdma_traffic")["rx_bytes"])
	assert.Equal(t, fields{"rx_bytes": 7521781137064}, poll.Fields("rdma_hw_counters"))
	assert.Equal(t, fields{"active_qps": 12, "watermark_mrs": 0, "db_fifo_register": 0}, poll.Fields("rdma_hw_gauges"))
	assert.NotContains(t, poll.Fields("rdma_rates"), "active_qps_per_second")
}

func TestPortWithoutARateKeepsItsStateAndGetsOneWithItsCable(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("mlx5_0", fakehost.MLX5())
	d.Set("ports/1/state", "1: DOWN")
	d.Set("ports/1/phys_state", "3: Disabled")
	h.Intercept(polltest.Fail("/rate", syscall.EINVAL))
	p := polltest.New(t, h, "")
	for range 10 {
		poll := p.Next()
		assert.Subset(t, poll.Fields("rdma_port"), fields{"state": "DOWN", "state_code": 1, "phys_state": "Disabled", "phys_state_code": 3})
		assert.NotContains(t, poll.Fields("rdma_port"), "rate_bits_per_second")
		assert.Equal(t, 1, poll.Fields("rdma_device")["up"], "an unused port is not a failure")
		assert.False(t, poll.Failed())
	}
	h.Intercept(nil)
	d.Set("ports/1/state", "4: ACTIVE")
	assert.Equal(t, 400_000_000_000, p.Next().Fields("rdma_port")["rate_bits_per_second"])
}

func TestExcludedDeviceIsNeverOpened(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mana_0", fakehost.Generic("mana", "rx_bytes").WithStandard())
	h.Add("cxgb4_0", fakehost.CXGB4("eth0"))
	h.Add("mlx5_0", fakehost.MLX5())
	poll := polltest.New(t, h, "device_include = [\"{cxgb4,mana}_?\"]\ndevice_exclude = [\"mana*\"]").Next()
	assert.Equal(t, []string{"mana_0", "mlx5_0"}, poll.Frame.Excluded)
	assert.Equal(t, "cxgb4_0", poll.Tags("rdma_device")["device"])
	calls := h.Calls()
	assert.Empty(t, polltest.Matching(calls, "mana_0"))
	assert.Empty(t, polltest.Matching(calls, "mlx5_0"))
}

func TestRatesAndLanes(t *testing.T) {
	for text, want := range map[string]int{
		"2.5 Gb/sec (1X SDR)": 2_500_000_000, "100 Gb/sec (2X HDR)": 100_000_000_000, "56 Gb/sec (4X FDR)": 56_000_000_000,
		"40 Gb/sec (4X FDR10)": 40_000_000_000, "10 Gb/sec (4X)": 10_000_000_000, "800 Gb/sec (4X XDR)": 800_000_000_000,
	} {
		h := fakehost.New(t.TempDir())
		d := h.Add("mlx5_0", fakehost.MLX5())
		d.Set("ports/1/rate", text)
		d.Set("ports/1/counters/port_xmit_data", 1000)
		poll := polltest.New(t, h, "").Next()
		assert.Equal(t, want, poll.Fields("rdma_port")["rate_bits_per_second"], text)
		assert.Equal(t, 4000, poll.Fields("rdma_traffic")["tx_bytes"], text)
		assert.Equal(t, 1000, poll.Fields("rdma_counters")["port_xmit_data"], text)
	}
}

func TestOldOFEDsWideCountersWin(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("mlx4_0", fakehost.MLX4())
	for _, name := range []string{"port_xmit_data", "port_rcv_packets"} {
		d.Set("ports/1/counters/"+name, 4294967295)
		d.Set("ports/1/counters_ext/"+name+"_64", 5_000_000_000)
	}
	d.Set("ports/2/counters/port_xmit_data", 4294967295)
	poll := polltest.New(t, h, "").Next()
	assert.Subset(t, poll.Fields("rdma_traffic port=1"), fields{"tx_bytes": 20_000_000_000, "rx_packets": 5_000_000_000})
	assert.Equal(t, 0, poll.Fields("rdma_port port=1")["saturated_counters"])
	assert.NotContains(t, poll.Fields("rdma_traffic port=2"), "tx_bytes")
	assert.Equal(t, 1, poll.Fields("rdma_port port=2")["saturated_counters"])
}

func TestSaturatedCountersAreFlaggedAndFlapsStillShow(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("mlx5_0", fakehost.MLX5())
	stuck := fields{"link_downed": 255, "port_xmit_discards": 65535, "excessive_buffer_overrun_errors": 15, "port_xmit_wait": 4294967295}
	// These are no maximum for counters of their widths.
	moving := fields{"symbol_error": 255, "link_error_recovery": 15, "port_rcv_data": 4294967295}
	for _, values := range []fields{stuck, moving} {
		for name, value := range values {
			d.Set("ports/1/counters/"+name, value)
		}
	}
	d.Set("device/net/ib0/dev_port", 0)
	h.Write("/sys/class/net/ib0/carrier_down_count", 300)
	p := polltest.New(t, h, "")
	poll := p.Next()
	assert.Equal(t, 4, poll.Fields("rdma_port netdev=ib0")["saturated_counters"])
	assert.Subset(t, poll.Fields("rdma_counters"), stuck)
	for _, name := range []string{"link_downs", "tx_discards", "tx_wait"} {
		assert.NotContains(t, poll.Fields("rdma_traffic"), name)
	}

	d.Set("ports/1/state", "1: DOWN")
	p.Next()
	d.Set("ports/1/state", "4: ACTIVE")
	h.Write("/sys/class/net/ib0/carrier_down_count", 301)
	assert.Subset(t, p.Next().Fields("rdma_traffic"), fields{"carrier_downs": 301, "state_changes": 2, "symbol_errors": 255, "rx_bytes": 4 * 4294967295})
	assert.Len(t, polltest.Matching(p.Log(), "link_downed: saturated"), 1)

	h.Intercept(polltest.Fail("link_downed", syscall.EINVAL))
	assert.NotContains(t, p.Next().Fields("rdma_port"), "saturated_counters", "it has not healed")
}

func TestOddCounterNamesAreKept(t *testing.T) {
	names := []string{"Pio Reserved 30", "SwLinkUp,32", "a=b", "time", "port", "port_", "new\nline", "new%0Aline", "slash\\"}
	for i := range 200 { // more than a netlink reply holds
		names = append(names, fmt.Sprint("RxFiller", i))
	}
	h := fakehost.New(t.TempDir())
	d := h.Add("hfi1_0", fakehost.Generic("hfi1", names...))
	for i, name := range names {
		d.Set("ports/1/hw_counters/"+name, i)
	}
	poll := polltest.New(t, h, "").Next()
	assert.Subset(t, poll.Fields("rdma_hw_counters"), fields{
		"Pio Reserved 30": 0, "SwLinkUp,32": 1, "a=b": 2, "time_": 3, "port__": 4, "port_": 5, "new%0Aline_": 6, "new%0Aline": 7, "slash%5C": 8,
	})
	assert.Len(t, poll.Fields("rdma_hw_counters"), len(names))
	assert.Subset(t, poll.Fields("rdma_collector backend=nldev"), fields{"status": "ok", "unreadable": 0})
}

func TestEFADevicesAreToldApartByName(t *testing.T) {
	h := fakehost.New(t.TempDir())
	card := fakehost.Generic("efa", "tx_bytes")
	card.LinkLayer, card.NodeType = "Unknown", "7: unspecified"
	for i, name := range []string{"rdmap0s6", "rdmap0s7"} {
		d := h.Add(name, card)
		d.Set("node_guid", "0000:0000:0000:0000")
		d.Set("ports/1/hw_counters/tx_bytes", i+1)
	}
	poll := polltest.New(t, h, `backends = ["nldev"]`).Next()
	assert.Equal(t, 1, poll.Fields("rdma_traffic device=rdmap0s6 vendor=amazon")["tx_bytes"])
	assert.Equal(t, 2, poll.Fields("rdma_traffic device=rdmap0s7 vendor=amazon")["tx_bytes"])
	assert.Len(t, poll.All("rdma_device node_guid= protocol="), 2)
	assert.NotContains(t, poll.Fields("rdma_port device=rdmap0s6 link_layer=Unknown"), "lid")
}

func TestDeviceCountersAreReadOnlyThroughTheOwnMount(t *testing.T) {
	foreign := fakehost.MLX4()
	foreign.Standard, foreign.Hardware = nil, nil
	for _, tc := range []struct {
		name, setting string
		cards         []fakehost.Card
		read          bool
	}{
		{"another namespace's mount", "auto", []fakehost.Card{foreign}, false},
		{"the operator says so", "always", []fakehost.Card{foreign}, true},
		{"its own port proves it", "auto", []fakehost.Card{fakehost.MLX4()}, true},
		{"another device's port proves it", "auto", []fakehost.Card{fakehost.CXGB4("eth0"), fakehost.MLX5()}, true},
		{"cxgb4 alone cannot", "auto", []fakehost.Card{fakehost.CXGB4("eth0")}, false},
		{"switched off", "never", []fakehost.Card{fakehost.MLX4()}, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := fakehost.New(t.TempDir())
			for i, card := range tc.cards {
				h.Add(fmt.Sprint("dev", i), card)
			}
			poll := polltest.New(t, h, fmt.Sprintf("backend.sysfs.device_hw_counters = %q", tc.setting)).Next()
			assert.Equal(t, tc.read, len(polltest.Matching(h.Calls(), "read /sys/class/infiniband/dev0/hw_counters/")) > 0)
			assert.Equal(t, tc.read, len(poll.All("rdma_hw_counters device=dev0 port=")) == 1)
		})
	}
}

func TestFirstGIDNeedNotBeZero(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("mlx5_0", fakehost.MLX5RoCE("net1"))
	for _, index := range []string{"1", "2", "3", "10"} {
		d.Set("ports/1/gid_attrs/ndevs/"+index, "other")
	}
	d.Set("ports/1/gid_attrs/ndevs/4", "net1")
	d.Set("ports/1/gids/4", "fe80:0000:0000:0000:0a00:27ff:fe00:0001")
	h.Intercept(func(call string) error {
		if regexp.MustCompile(`ndevs/[0-3]$`).MatchString(call) {
			return syscall.EINVAL
		}
		return nil
	})
	poll := polltest.New(t, h, "").Next()
	assert.Subset(t, poll.Tags("rdma_port"), map[string]string{"netdev": "net1", "port_guid": "0a00:27ff:fe00:0001"})
	assert.Equal(t, 0, poll.Fields("rdma_collector backend=sysfs")["unreadable"])
}
