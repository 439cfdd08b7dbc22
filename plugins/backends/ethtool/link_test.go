package ethtool_test

import (
	"bytes"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const (
	withModules    = "backend.ethtool.modules = true\n"
	withInfiniBand = "backend.ethtool.infiniband = true\n"

	fecNone, fecRS, fecBaseR = 49, 50, 51
)

// cabled is a host with one 400G port.
type cabled struct {
	*fakehost.Host
	phy *fakehost.PHY
}

func newCabled(t *testing.T) cabled {
	h := cabled{fakehost.New(t.TempDir()), &fakehost.PHY{FEC: fecRS, Module: fakehost.OSFP()}}
	h.Add("mlx5_0", fakehost.MLX5RoCE("eth0"))
	h.Write("/sys/class/net/eth0/speed", 400000)
	h.Write("/sys/class/net/eth0/carrier_changes", 1)
	h.SetPHYs(map[string]*fakehost.PHY{"eth0": h.phy})
	h.correct(1000)
	return h
}

func (h cabled) correct(bits uint64) { h.SetEthtool("eth0", stats{"rx_corrected_bits_phy": bits}) }

// explained returns what doctor would add to the problems of one poll.
func explained(t *testing.T, h *fakehost.Host, config string) (lines []string) {
	p := polltest.NewWith(t, monitor.Options{Host: h}, config)
	settings, devices := p.Explain(p.Next().Frame)
	for _, gap := range append(settings, devices["mlx5_0"]...) {
		lines = append(lines, string(gap.Code)+": "+gap.What+"; "+gap.Remedy)
	}
	return lines
}

func TestPHYCountersHaveOneNameOnEveryDriver(t *testing.T) {
	all := fields{
		"corrected_bits": 1, "corrected_blocks": 2, "uncorrectable_blocks": 3, "symbol_errors": 4, "crc_errors": 5, "link_downs": 6,
	}
	for driver, tc := range map[string]struct {
		stats stats
		fec   []uint64
		want  fields
	}{
		"mlx5": {
			stats{"rx_corrected_bits_phy": 1, "rx_pcs_symbol_err_phy": 4, "rx_crc_errors_phy": 5, "link_down_events_phy": 6},
			[]uint64{2, 3, 99}, all,
		},
		"bnxt": {stats{
			"rx_corrected_bits": 1, "rx_fec_corrected_blocks": 2, "rx_fec_uncorrectable_blocks": 3, "rx_pcs_symbol_err": 4,
			"rx_fcs_err_frames": 5, "link_down_events": 6,
		}, nil, all},
		"ice":       {stats{"rx_crc_errors.nic": 5}, []uint64{2, 3}, fields{"corrected_blocks": 2, "uncorrectable_blocks": 3, "crc_errors": 5}},
		"i40e":      {stats{"rx_crc_errors": 99, "port.rx_crc_errors": 5}, nil, fields{"crc_errors": 5}},
		"too large": {nil, []uint64{1 << 63, 3}, fields{"uncorrectable_blocks": 3}},
	} {
		h := newCabled(t)
		h.SetEthtool("eth0", tc.stats)
		h.phy.FECCounters = tc.fec
		poll := polltest.New(t, h, "").Next()
		assert.Equal(t, tc.want, poll.Fields("rdma_phy port=1 netdev=eth0"), driver)
		assert.Equal(t, metric.Counter, poll.All("rdma_phy")[0].Kind)
		assert.Equal(t, fields{"fec": "rs"}, poll.Fields("rdma_link port=1 netdev=eth0"), driver)
		assert.Len(t, polltest.Matching(h.Calls(), "ethtool eth0"), 1, "the poll's statistics serve")
	}
}

func TestNoUncorrectableBlockIsLostToAFailedReading(t *testing.T) {
	h := newCabled(t)
	p := polltest.NewWith(t, monitor.Options{Host: h}, "")
	h.phy.FECCounters = []uint64{0, 1}
	p.Next()
	h.Advance(time.Minute)
	h.Intercept(polltest.Fail("query ethtool 29", syscall.EIO))
	require.Equal(t, fields{"corrected_bits": 1000}, p.Next().Fields("rdma_phy"))

	h.Advance(time.Minute)
	h.Intercept(nil)
	h.phy.FECCounters = []uint64{0, 241}
	var deltas []any
	for _, detail := range p.Next().Frame.Devices[0].Details {
		if v, ok := detail.Find(metric.UncorrectedErrors); ok {
			deltas = append(deltas, v.Delta.Value, v.PerSecond.Value)
		}
	}
	assert.Equal(t, []any{int64(240), 2.0}, deltas)
}

func TestWhyALinkIsDown(t *testing.T) {
	for want, reason := range map[string][]uint8{
		"autoneg":                                {0},
		"bad signal integrity, unsupported rate": {3, 2},
		"overheat, substate 7":                   {9, 7},
		"state 11, substate 1":                   {11, 1},
	} {
		h := newCabled(t)
		h.phy.Down, h.phy.Reason = true, reason
		assert.Equal(t, want, polltest.New(t, h, "").Next().Fields("rdma_link")["down_reason"])
	}
}

func TestTheBitErrorRateWaitsForEnoughBits(t *testing.T) {
	for megabits, seconds := range map[int]int{400000: 10, 25000: 40} {
		h := newCabled(t)
		h.Write("/sys/class/net/eth0/speed", megabits)
		p := polltest.New(t, h, "slow_interval = '5s'")
		for now := 0; now <= 3*seconds; now += 5 {
			h.correct(uint64(1000 + now*megabits)) // one bit in a million
			ber, given := p.Next().Fields("rdma_link")["raw_ber"]
			require.Equal(t, now >= seconds, given, "%d Mb/s after %d s", megabits, now)
			if given {
				assert.InEpsilon(t, 1e-6, ber, 1e-9)
			}
			h.Advance(5 * time.Second)
		}
	}
}

func TestNoBitErrorRateSpansADisturbance(t *testing.T) {
	const perMinute = 24_000 // of 2.4e13 bits
	for name, tc := range map[string]struct {
		disturb func(cabled)
		// absent is how many readings go without, from that of the disturbance on.
		absent int
	}{
		"nothing":       {func(cabled) {}, 0},
		"a flap":        {func(h cabled) { h.Write("/sys/class/net/eth0/carrier_changes", 3) }, 1},
		"another FEC":   {func(h cabled) { h.phy.FEC = fecBaseR }, 1},
		"a reset":       {func(h cabled) { h.correct(3) }, 1},
		"a passing 0":   {func(h cabled) { h.correct(0) }, 1},
		"a failed read": {func(h cabled) { h.SetEthtool("eth0", nil) }, 2},
		"another rate":  {func(h cabled) { h.Write("/sys/class/net/eth0/speed", 200000) }, 1},
		"no known rate": {func(h cabled) { h.Write("/sys/class/net/eth0/speed", -1) }, 3},
		"no link":       {func(h cabled) { h.phy.Down = true }, 3},
		"no correction": {func(h cabled) { h.phy.FEC = fecNone }, 3},
		"nonsense":      {func(h cabled) { h.correct(1 << 60) }, 1},
	} {
		h := newCabled(t)
		p := polltest.New(t, h, "")
		for minute := range 5 {
			h.correct(uint64(1000 + minute*perMinute))
			if minute == 2 {
				tc.disturb(h)
			}
			ber, given := p.Next().Fields("rdma_link")["raw_ber"]
			assert.Equal(t, minute == 1 || minute >= 2+tc.absent, given, "%s, minute %d", name, minute)
			if minute == 1 {
				assert.InEpsilon(t, 1e-9, ber, 1e-9)
			}
			h.Advance(time.Minute)
		}
	}
}

func TestTheBitErrorRateThroughZerosAndClears(t *testing.T) {
	const absent = -1
	// A minute has 2.4e13 bits, so 24,000 corrected ones are a rate of 1e-9.
	for name, tc := range map[string]struct {
		corrected, downs []uint64
		want             []float64
	}{
		"a passing 0 counts nothing": {
			[]uint64{9e9, 9e9, 0, 9e9, 9e9}, []uint64{4, 4, 0, 4, 4}, []float64{absent, 0, absent, 0, 0},
		},
		"what is counted meanwhile is spread over both minutes": {
			[]uint64{9e9, 0, 9e9 + 48_000}, []uint64{4, 0, 4}, []float64{absent, absent, 1e-9},
		},
		"zeros for minutes count nothing": {
			[]uint64{9e9, 0, 0, 0, 0, 9e9 + 120_000}, nil, []float64{absent, absent, absent, 0, 0, 1e-9},
		},
		"what is counted after a clear counts": {
			[]uint64{9e9, 9e9, 0, 24_000, 72_000}, []uint64{4, 4, 0, 0, 0}, []float64{absent, 0, absent, 1e-9, 2e-9},
		},
		"a clear between two readings begins anew": {
			[]uint64{9e9, 9e9, 500, 24_500}, nil, []float64{absent, 0, absent, 1e-9},
		},
		"a first reading of 0 may have failed": {
			[]uint64{0, 9e9, 9e9 + 24_000}, nil, []float64{absent, absent, 1e-9},
		},
		"a flap during a passing 0 is not spanned": {
			[]uint64{9e9, 0, 10e9, 10e9}, []uint64{4, 0, 5, 5}, []float64{absent, absent, absent, 0},
		},
	} {
		h := newCabled(t)
		p := polltest.New(t, h, "")
		for minute, want := range tc.want {
			counters := stats{"rx_corrected_bits_phy": tc.corrected[minute]}
			if tc.downs != nil {
				counters["link_down_events_phy"] = tc.downs[minute]
			}
			h.SetEthtool("eth0", counters)
			ber, given := p.Next().Fields("rdma_link")["raw_ber"]
			if !given {
				ber = absent
			}
			assert.InDelta(t, want, ber, 1e-15, "%s, minute %d", name, minute)
			h.Advance(time.Minute)
		}
	}
}

func TestEachMemberOfABondIsMeasuredAtItsOwnRate(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_bond_0", fakehost.MLX5RoCE("eth0")).Set("ports/1/gid_attrs/ndevs/0", "bond0")
	h.SetPHYs(map[string]*fakehost.PHY{"eth0": {}, "eth1": {}})
	for name, megabits := range map[string]int{"eth0": 100000, "eth1": 200000} {
		h.Link("/sys/class/net/bond0/lower_"+name, "../"+name)
		h.Write("/sys/class/net/"+name+"/speed", megabits)
		h.SetEthtool(name, stats{"rx_corrected_bits_phy": 1})
	}
	p := polltest.New(t, h, "")
	p.Next()
	h.Advance(100 * time.Second)
	h.SetEthtool("eth0", stats{"rx_corrected_bits_phy": 101})
	h.SetEthtool("eth1", stats{"rx_corrected_bits_phy": 101})
	poll := p.Next()
	assert.Equal(t, fields{"raw_ber": 1e-11}, poll.Fields("rdma_link netdev=eth0"))
	assert.Equal(t, fields{"raw_ber": 5e-12}, poll.Fields("rdma_link netdev=eth1"))
}

func withIPoIB(t *testing.T) *fakehost.Host {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5()).Set("device/net/ib0/dev_port", 0)
	h.SetEthtool("ib0", stats{"rx_corrected_bits_phy": 0, "rx_crc_errors_phy": 0, "link_down_events_phy": 2})
	return h
}

func TestIPoIBIsReadSlowlyAndItsZerosGiveNoRate(t *testing.T) {
	h := withIPoIB(t)
	p := polltest.New(t, h, withInfiniBand+withModules)
	for range 13 {
		poll := p.Next()
		assert.Empty(t, poll.All("rdma_link"))
		assert.Equal(t, "ok", poll.Fields("rdma_collector backend=ethtool")["status"])
		h.Advance(10 * time.Second)
	}
	assert.Equal(t, []string{"ethtool ib0", "ethtool ib0", "ethtool ib0"}, polltest.Matching(h.Calls(), "ethtool "))

	var poll polltest.Poll
	for _, bits := range []uint64{1000, 25000} {
		h.SetEthtool("ib0", stats{"rx_corrected_bits_phy": bits, "rx_crc_errors_phy": 0})
		h.Advance(time.Minute)
		poll = p.Next()
	}
	assert.Equal(t, fields{"corrected_bits": 25000}, poll.Fields("rdma_phy port=1 netdev=ib0"))
	assert.Equal(t, fields{"raw_ber": 1e-9}, poll.Fields("rdma_link"))
}

func TestARecordingHoldsBackWhatIsOffAndReplaysTheRest(t *testing.T) {
	for config, asks := range map[string]bool{
		"": false, "backends = ['sysfs']\n" + withModules + withInfiniBand: false, withModules + withInfiniBand: true,
	} {
		h := newCabled(t)
		h.Add("mlx5_1", fakehost.MLX5()).Set("device/net/ib0/dev_port", 0)
		h.SetEthtool("ib0", stats{"link_down_events_phy": 2})
		var file bytes.Buffer
		recorder := recording.NewRecorder(h, &file)
		live := polltest.New(t, recorder, config)
		first := live.Next()
		h.Advance(time.Minute)
		h.correct(25000)
		live.Next()
		require.NoError(t, recorder.Close())
		calls := h.Calls()
		assert.Equal(t, asks, len(polltest.Matching(calls, "query ethtool 31")) > 0, config)
		assert.Equal(t, asks, len(polltest.Matching(calls, "ethtool ib0")) > 0, config)

		player, err := recording.Read(&file)
		require.NoError(t, err)
		replay := polltest.New(t, player, withModules+withInfiniBand)
		poll := replay.Next()
		assert.Equal(t, first.All("rdma_module"), poll.All("rdma_module"))
		assert.Equal(t, first.All("rdma_phy"), poll.All("rdma_phy"))
		assert.Equal(t, fields{"fec": "rs", "raw_ber": 1e-9}, replay.Next().Fields("rdma_link"))
	}
}

func TestVirtualFunctionsAreAskedNothing(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Link(h.Add("mlx5_0", fakehost.MLX5RoCE("eth0")).PCIPath+"/physfn", "../0000:99:00.0")
	lines := explained(t, h, withModules)
	assert.Empty(t, polltest.Matching(h.Calls(), "ethtool "))
	assert.Len(t, polltest.Matching(lines, "rdma_phy", "a virtual function is not asked"), 1)
}

func TestAFailingCallIsSpacedOutUntilTheLinkChanges(t *testing.T) {
	h := newCabled(t)
	h.phy.Down = true
	h.Intercept(polltest.Fail("query ethtool 29", syscall.EIO))
	p := polltest.New(t, h, "")
	for range 30 {
		poll := p.Next()
		assert.Equal(t, fields{"corrected_bits": 1000}, poll.Fields("rdma_phy"))
		assert.Subset(t, poll.Fields("rdma_collector backend=ethtool"), fields{"status": "ok", "unreadable": 1})
		h.Advance(time.Minute)
	}
	assert.Less(t, len(polltest.Matching(h.Calls(), "query ethtool 29")), 8)

	h.Intercept(nil)
	h.phy.Down = false
	assert.Equal(t, fields{"fec": "rs"}, p.Next().Fields("rdma_link"))
}

func TestAHungCallCostsNoDeviceAndNoSecondThread(t *testing.T) {
	for _, call := range []string{"query ethtool 6 eth0", "query ethtool 29 eth0", "query ethtool 31 eth0"} {
		synctest.Test(t, func(t *testing.T) {
			h := newCabled(t)
			hang, release := polltest.Hang(t, call)
			h.Intercept(hang)
			p := polltest.New(t, h, withModules)
			for range 3 {
				poll := p.Next()
				assert.Equal(t, 1, poll.Fields("rdma_device")["up"], call)
				assert.Len(t, poll.All("rdma_traffic"), 1)
				assert.Equal(t, 1, poll.Fields("rdma_collector backend=ethtool")["timeouts"], call)
				h.Advance(time.Minute)
			}
			assert.Len(t, polltest.Matching(h.Calls(), call), 1)

			release()
			time.Sleep(time.Second)
			assert.Len(t, p.Next().All("rdma_module"), 5)
		})
	}
}

// withSlowModules stages eight cards, whose modules take 11 s in all.
func withSlowModules(t *testing.T) *fakehost.Host {
	h, phys, dcb := fakehost.New(t.TempDir()), map[string]*fakehost.PHY{}, map[string][]byte{}
	for _, n := range strings.Split("01234567", "") {
		name := "eth" + n
		h.Add("mlx5_"+n, fakehost.MLX5RoCE(name))
		h.SetEthtool(name, stats{"rx_global_pause": 1})
		phys[name], dcb[name] = &fakehost.PHY{FEC: fecRS, Module: fakehost.OSFP()}, fakehost.DCB(8)
	}
	h.SetPHYs(phys)
	h.SetDCB(dcb)
	h.Intercept(func(call string) error {
		if strings.HasPrefix(call, "query ethtool 31 ") {
			time.Sleep(perPage)
		} else if strings.HasPrefix(call, "ethtool ") || strings.HasPrefix(call, "query ") {
			time.Sleep(5 * time.Millisecond)
		}
		return nil
	})
	return h
}

const perPage = 200 * time.Millisecond

func TestSlowModulesCostNoOtherReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := withSlowModules(t)
		p := polltest.New(t, h, withModules)
		for range 3 {
			poll := p.Next()
			assert.Len(t, poll.All("rdma_link"), 8)
			assert.Len(t, poll.All("rdma_roce"), 8)
			assert.NotEmpty(t, poll.All("rdma_module"))
			time.Sleep(time.Minute)
			h.Advance(time.Minute)
		}
	})
}

func TestSlowModulesDoNotStarveThePolls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := withSlowModules(t)
		p := polltest.New(t, h, withModules+"timeout = '30s'")
		modules := 0
		for range 60 {
			began := time.Now()
			result := p.NextWithin(25 * time.Millisecond)
			assert.Less(t, time.Since(began), 3*perPage, "of the 11 s that the modules take")
			for _, point := range result.Points {
				if _, ok := point.Field("serial"); ok {
					modules++
				}
			}
			assert.Empty(t, polltest.Matching(p.Log(), "ethtool"))
			time.Sleep(250 * time.Millisecond)
		}
		assert.Equal(t, 8, modules)
	})
}

func TestDoctorExplainsWhatALinkLacks(t *testing.T) {
	has := func(lines []string, parts ...string) {
		t.Helper()
		assert.Len(t, polltest.Matching(lines, parts...), 1, "%q among %q", parts, lines)
	}
	h := newCabled(t)
	lines := explained(t, h.Host, "")
	has(lines, "off: rdma_module", "modules = true")
	has(lines, "absent: port 1 raw_ber", "two readings")
	has(lines, "unsupported: ", "does not give corrected_blocks, uncorrectable_blocks, symbol_errors, crc_errors, link_downs;")
	has(explained(t, h.Host, "counter_exclude = ['*_phy']"), "filtered: ", "corrected_bits", "raw_ber")

	assert.Empty(t, polltest.Matching(explained(t, h.Host, withModules), "rdma_module"))
	h.phy.Module[2] = 0x80 // a passive cable
	has(explained(t, h.Host, withModules), "rdma_module", "temperature_celsius", "rx_power_dbm")

	infiniBand := withIPoIB(t)
	has(explained(t, infiniBand, ""), "off: rdma_phy", "infiniband = true")
	has(explained(t, infiniBand, withInfiniBand+withModules), "cannot read an InfiniBand port's module")
	bare := fakehost.New(t.TempDir())
	bare.Add("mlx5_0", fakehost.MLX5())
	has(explained(t, bare, withInfiniBand), "not loaded: ", "modprobe ib_ipoib")
}
