//go:build linux

package health_test

import (
	"fmt"
	"math"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

// These are the cases that other health checkers have rules for, and those that they got wrong.

// bootedAgo must come before the first poll.
func (s *scene) bootedAgo(age time.Duration) {
	s.Write("/proc/sys/kernel/random/boot_id", "6f1c1b52-0000-4000-8000-000000000001")
	s.Write("/proc/uptime", fmt.Sprintf("%.2f 0.00", age.Seconds()))
}

func TestPublishedLimitsOnCounters(t *testing.T) {
	const ib, efa = "WARNING errors ib0/1: ", "WARNING errors efa_0/1: "
	for _, test := range []struct {
		rule, file string
		// The counter rises so many times, by so much, at this pace.
		times, by int
		every     time.Duration
		want      string
	}{
		{"NVSentinel, fatal", "counters/link_downed", 1, 1, time.Second, "WARNING flaps ib0/1"},
		{"NVSentinel, fatal", "counters/excessive_buffer_overrun_errors", 1, 1, time.Second, ib},
		{"NVSentinel, fatal", "counters/local_link_integrity_errors", 1, 1, time.Second, ib},
		{"NVSentinel, degraded", "counters/port_rcv_errors", 1, 10, time.Second, ib},
		{"NVSentinel, degraded", "counters/link_error_recovery", 5, 1, 12 * time.Second, ib},
		{"NVSentinel, degraded", "counters/port_xmit_discards", 2, 100, time.Second, ib},
		{"NVSentinel's limit, which EKS passes", "hw_counters/local_ack_timeout_err", 2, 3600, time.Hour, ""},
		{"twice that, on an idle link", "hw_counters/local_ack_timeout_err", 2, 1200, 10 * time.Minute, ib},

		// UFM's limit is 14.4 an hour at 400 Gb/s.
		{"UFM, below 1e-14", "counters/symbol_error", 6, 14, time.Hour, ""},
		{"UFM, above 1e-14", "counters/symbol_error", 6, 16, time.Hour, ib},
		{"UFM's 3 in 12 minutes, once", "counters/symbol_error", 1, 3, 12 * time.Minute, ""},
		{"UFM's 1e-15, which is not taken", "counters/symbol_error", 3, 4, 7500 * time.Second, ""},
		{"the 120 an hour that are often passed", "counters/symbol_error", 1, 119, time.Hour, ib},
		{"RNR NAKs within the retry limit", "hw_counters/rnr_nak_retry_err", 2, 1e6, time.Second, ""},
		{"a receiver without buffers", "hw_counters/out_of_buffer", 2, 1e6, time.Second, ""},

		{"EKS, a full bucket", "efa rx_drops", 1, 101, time.Second, ""},
		{"EKS, one more", "efa rx_drops", 1, 102, time.Second, efa},
		{"EKS, as fast as it refills", "efa rx_drops", 3, 600, 10 * time.Minute, ""},
		{"EKS, a full bucket", "efa retrans_pkts", 1, 1001, time.Second, ""},
		{"EKS, one more", "efa retrans_pkts", 1, 1002, time.Second, efa},
		{"EKS finds these, and we from 1,000", "efa retrans_timeout_events", 1, 102, time.Second, ""},
		{"EKS passes 100", "efa rdma_write_wr_err", 1, 100, time.Second, ""},
		{"EKS, one more", "efa rdma_read_wr_err", 1, 101, time.Second, efa},
		{"EKS, one more", "efa unresponsive_remote_events", 1, 101, time.Second, efa},
	} {
		t.Run(test.rule+"/"+test.file, func(t *testing.T) {
			s := newDaemonScene(t)
			d, file := s.ib, test.file
			if name, ok := strings.CutPrefix(file, "efa "); ok {
				d, file = s.Add("efa_0", fakehost.Generic("efa", "tx_pkts", "rx_pkts", "rx_drops", "retrans_pkts",
					"retrans_timeout_events", "rdma_write_wr_err", "rdma_read_wr_err", "unresponsive_remote_events")), "hw_counters/"+name
			}
			report := s.poll()
			for i := range test.times {
				d.Set("ports/1/"+file, (i+1)*test.by)
				report = s.after(test.every)
			}
			s.finds(report, test.want)
		})
	}
}

func TestBitErrorsScaleWithTheRate(t *testing.T) {
	for rate, want := range map[string]string{"800 Gb/sec (4X XDR)": "", "100 Gb/sec (4X EDR)": "WARNING errors ib0/1: symbol_errors +20"} {
		s := newDaemonScene(t)
		s.ib.Set("ports/1/rate", rate)
		s.poll()
		count(s.ib, "symbol_error", 20)
		s.finds(s.after(time.Hour), want)
	}
}

func TestAzuresFiveLostCarriersInADay(t *testing.T) {
	s := newDaemonScene(t)
	s.roce()
	s.poll()
	for i, want := range []string{"WARNING", "WARNING", "CRITICAL", "CRITICAL", "CRITICAL"} {
		s.Write("/sys/class/net/eth_r0/carrier_down_count", i+1)
		s.finds(s.after(4*time.Hour), want+" flaps r0/1")
	}
	s.finds(s.after(16*time.Hour-time.Second), "CRITICAL flaps r0/1: the link went down 3 times")
	s.finds(s.after(time.Second))
}

// mlx5e_switch_priv_channels takes the carrier away for each change of the MTU, the rings or the channels.
func TestTuningANetdevIsNoFlap(t *testing.T) {
	s := newDaemonScene(t)
	s.roce()
	s.SetEthtool("eth_r0", map[string]uint64{"link_down_events_phy": 0})
	s.poll()
	s.Write("/sys/class/net/eth_r0/carrier_down_count", 3)
	s.finds(s.after(time.Second))

	s.SetEthtool("eth_r0", map[string]uint64{"link_down_events_phy": 3})
	s.Write("/sys/class/net/eth_r0/carrier_down_count", 6)
	s.finds(s.after(time.Second), "CRITICAL flaps r0/1")
}

func TestAzuresManifest(t *testing.T) {
	s := newScene(t)
	s.cfg.Expect = []health.Expect{{Name: "rails", Model: "MT4129", Ports: 2, RateGbps: 400}}
	s.ib.Set("ports/1/rate", "200 Gb/sec (2X NDR)")
	s.finds(s.judge(), "CRITICAL rate ib0/1", "CRITICAL ports rails: 1 active port, expected 2")
}

// Oracle's holds a flap for 6 hours, and passes the first 30 minutes of a boot.
func TestOraclesLinkDownExceptAfterABoot(t *testing.T) {
	s := newDaemonScene(t)
	s.bootedAgo(time.Minute)
	s.poll()
	count(s.ib, "link_downed", 1)
	s.finds(s.after(9 * time.Minute))
	count(s.ib, "link_downed", 2)
	s.finds(s.after(time.Second), "WARNING flaps ib0/1: the link went down between")
	s.finds(s.after(time.Hour-time.Second), "WARNING flaps ib0/1")
	s.finds(s.after(time.Second))
}

func TestGpudsLongAndRepeatedDowns(t *testing.T) {
	s := newDaemonScene(t)
	s.Remove(s.ib.Path("ports/1/counters/link_downed"))
	s.poll()
	for _, want := range []string{"WARNING", "WARNING", "CRITICAL"} {
		unplug(s.ib) // and no counter tells
		assert.Equal(t, health.Critical, s.after(time.Minute).Status)
		plug(s.ib)
		s.finds(s.after(25*time.Second), want+" flaps ib0/1")
	}

	s = newDaemonScene(t)
	unplug(s.ib)
	s.poll()
	s.finds(s.after(4*time.Minute), "CRITICAL state ib0/1")
}

func TestNVSentinelsMissingDevice(t *testing.T) {
	s := newDaemonScene(t)
	s.cfg.Expect = []health.Expect{{Name: "rails", Ports: 2}}
	d := s.Add("ib1", fakehost.MLX5())
	s.poll()
	d.Unregister()
	s.finds(s.after(time.Second)) // as in the poll that a rename falls into
	s.finds(s.after(time.Second), "CRITICAL answer ib1: is gone", "CRITICAL ports rails: 1 active port")
}

// UFM and sichek have fixed limits. This module is made for 75 C, and its alarm is at 80.
func TestAModuleIsHeldToItsOwnTemperatures(t *testing.T) {
	for celsius, want := range map[uint16]string{65: "", 71: "", 75: "WARNING heat r0/1"} {
		s := newScene(t)
		phy := s.cable()
		phy.Module = fakehost.OSFP()
		phy.Module.SetWords(0, 14, celsius<<8)
		s.finds(s.poll(), want)
	}
}

func TestAFindingClearsAfterAQuietPeriodAndIsFoundAgain(t *testing.T) {
	s := newDaemonScene(t)
	s.poll()
	for i := 1; i <= 3; i++ {
		count(s.ib, "local_link_integrity_errors", i)
		s.finds(s.after(time.Second), "WARNING errors ib0/1: local_link_integrity_errors +1 in 1s")
		s.finds(s.after(15*time.Minute-time.Second), "WARNING errors ib0/1")
		s.finds(s.after(time.Second))
	}
}

func TestAReadErrorIsNoRemovedCard(t *testing.T) {
	for _, call := range []string{"list /sys/class/infiniband", "/ports/1/state", "/counters/link_downed"} {
		s := newDaemonScene(t)
		s.config += "\nbackends = ['sysfs']" // or netlink would give the state
		s.cfg.Expect = []health.Expect{{LinkLayer: "InfiniBand", Ports: 1}}
		count(s.ib, "link_downed", 9)
		s.finds(s.poll())
		s.Calls()
		s.Intercept(polltest.Fail(call, syscall.EIO))
		for range 3 {
			assert.NotEqual(t, health.Critical, s.after(time.Second).Status, call)
		}
		assert.NotEmpty(t, polltest.Matching(s.Calls(), call), call)
		s.Intercept(nil)
		s.finds(s.after(time.Minute))
	}
}

func TestAFindingFollowsARename(t *testing.T) {
	s := newDaemonScene(t)
	s.poll()
	count(s.ib, "link_downed", 3)
	s.finds(s.after(time.Second), "CRITICAL flaps ib0/1")
	s.ib.Rename("rail0")
	for range 3 {
		s.finds(s.after(time.Second), "CRITICAL flaps rail0/1: the link went down 3 times")
	}
	s.finds(s.after(24 * time.Hour))
}

func TestAManagementNICIsNotJudged(t *testing.T) {
	s := newDaemonScene(t)
	bridge, frontEnd := s.bridge(), s.roce()
	s.ignore("r0")
	s.finds(s.poll())
	for _, d := range []*fakehost.Device{bridge, frontEnd} {
		count(d, "link_downed", 9)
		count(d, "symbol_error", math.MaxUint16)
		unplug(d)
	}
	s.finds(s.after(time.Second))
}

func TestABadLimitIsRefusedAndNotReplaced(t *testing.T) {
	for key, value := range map[string]any{
		"critical_flaps": int64(0), "critical_flap": int64(5), "quiet": "soon", "resend_share": 2.0,
		"raw_ber": math.NaN(), "memlock_used": "90%", "discard_burst": math.Inf(1),
	} {
		cfg := health.DefaultConfig()
		err := option.Decode(map[string]any{"limits": map[string]any{key: value}}, &cfg)
		if err == nil {
			_, err = health.New(cfg, health.Options{})
		}
		assert.ErrorContains(t, err, key)
	}
}

func TestFlapsDuringBringUpAreNotHeldAgainstALink(t *testing.T) {
	flapped := func(s *scene, times int, wait time.Duration) health.Report {
		plug(s.ib)
		count(s.ib, "link_downed", times)
		count(s.ib, "symbol_error", 100*times)
		return s.after(wait)
	}
	t.Run("of a boot, that the first poll after boot_grace sees", func(t *testing.T) {
		s := newDaemonScene(t)
		s.bootedAgo(6 * time.Minute)
		unplug(s.ib)
		s.finds(s.poll(), "UNKNOWN state ib0/1")
		s.finds(flapped(s, 4, 5*time.Minute))
		assert.Equal(t, health.Critical, flapped(s, 7, 5*time.Minute).Status)
	})
	t.Run("after a reset of the firmware", func(t *testing.T) {
		s := newDaemonScene(t)
		s.poll()
		s.reregister(s.ib)
		unplug(s.ib)
		s.finds(s.after(time.Minute), "CRITICAL state ib0/1")
		s.finds(flapped(s, 1, time.Minute))
		s.finds(flapped(s, 4, 2*time.Minute))
		assert.Equal(t, health.Critical, flapped(s, 7, time.Second).Status)
	})
}

func TestAnUnusedPortIsNoFault(t *testing.T) {
	inBothViews(t, func(_ *testing.T, s *scene) {
		setState(s.Add("mlx4_0", fakehost.MLX4()), 2, "1: DOWN", "2: Polling")
		disable(s.roce())
		s.finds(s.poll())
		s.finds(s.after(48 * time.Hour))
	})
}

func TestAFrontEndNICDoesNotFillTheCountOfRails(t *testing.T) {
	s := newScene(t)
	s.cfg.Expect = []health.Expect{{Name: "rails", LinkLayer: "InfiniBand", Ports: 2}}
	s.roce()
	s.finds(s.judge(), "CRITICAL ports rails: 1 active port, expected 2")
}
