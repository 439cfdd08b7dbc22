package burst_test

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

func readsOf(port string) (calls []string) {
	for _, name := range []string{"rcv_data", "rcv_packets", "xmit_data", "xmit_packets"} {
		calls = append(calls, "read "+port+"/counters/port_"+name)
	}
	return calls
}

func (s *scene) sampled() []string { return slices.Sorted(maps.Keys(s.callsDuring(100 * ms))) }

func TestItIsOffByDefault(t *testing.T) {
	stage(t, training, func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5())
		w := s.watch("backend.burst.period = '1ms'")
		assert.Empty(t, s.sampled())
		assert.Empty(t, w.Next().All("rdma_burst"))
	})
}

func TestOnlyBytesAndPacketsAreReadBetweenPolls(t *testing.T) {
	stage(t, steady(0.5), func(t *testing.T, s *scene) {
		s.Add("roce0", fakehost.MLX5RoCE("eth0"))
		s.watch(on)
		time.Sleep(105 * ms)
		want := map[string]int{}
		for _, call := range readsOf("roce0/ports/1") {
			want[call] = 100
		}
		assert.Equal(t, want, s.callsDuring(time.Second))
	})
}

func TestOnlyActiveLinksAreSampled(t *testing.T) {
	stage(t, training, func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5()).AddSMI("smi0", 2)
		s.Add("manager", fakehost.MLX5()).Set("device/vpd", "SMDL=SW_MNG")
		s.AddSwitchdev("switch", "pf0vf0", "p0")
		down := s.Add("down", fakehost.MLX5())
		down.SetDown(1)
		w := s.watch(on)
		links := slices.Concat(readsOf("ib0/ports/1"), readsOf("switch/ports/2"))
		assert.Equal(t, links, s.sampled())
		assert.Empty(t, gaps(w.first))

		down.Set("ports/1/state", "4: ACTIVE")
		assert.Len(t, w.Next().All("rdma_burst"), 2)
		assert.Equal(t, slices.Concat(readsOf("down/ports/1"), links), s.sampled())

		down.SetDown(1)
		w.Next()
		time.Sleep(ms)
		assert.Equal(t, links, s.sampled())
	})
}

func TestHardwareCountersGoRoundTheCache(t *testing.T) {
	for _, c := range []struct {
		driver string
		// The bytes sent are split among the first of these.
		sent, others []string
	}{
		{"efa", []string{"tx_bytes"}, []string{"rx_bytes", "rx_pkts", "tx_pkts"}},
		{"ice", []string{"ip4OutOctets", "ip6OutOctets"}, nil},
		{"erdma", []string{"hw_tx_bytes_cnt"}, nil},
	} {
		stage(t, steady(0.1), func(t *testing.T, s *scene) {
			d := s.Add("rdma0", fakehost.Generic(c.driver, slices.Concat(c.sent, c.others)...))
			s.Intercept(func(call string) error {
				if strings.HasPrefix(call, "STAT_GET") {
					time.Sleep(20 * time.Microsecond)
					for _, name := range c.sent {
						d.Set("ports/1/hw_counters/"+name, int(s.traffic(s.Uptime()))/len(c.sent))
					}
				}
				return nil
			})
			w := s.watch("backends = ['sysfs', 'burst']")
			assert.Equal(t, []string{"STAT_GET rdma0"}, s.sampled(), c.driver)
			got := w.after(5 * ms).Fields("rdma_burst")
			assert.InEpsilon(t, 0.1*lineRate, got["tx_peak_bytes_per_second"], 0.01, c.driver)
			assert.Equal(t, c.others != nil, got["rx_peak_packets_per_second"] != nil, "absent is not zero")
		})
	}
}

func TestBroadcomIsSampledNoFasterThanItWrites(t *testing.T) {
	stage(t, steady(0.1).writtenEvery(time.Second), func(t *testing.T, s *scene) {
		d := s.Add("bnxt_re0", fakehost.Generic("bnxt_en", "tx_bytes"))
		s.Intercept(func(call string) error {
			if strings.HasPrefix(call, "STAT_GET") {
				d.Set("ports/1/hw_counters/tx_bytes", int(s.traffic(s.Uptime())))
			}
			return nil
		})
		w := s.watch("backends = ['sysfs', 'burst']\nbackend.burst.period = '1ms'")
		assert.Equal(t, map[string]int{"STAT_GET bnxt_re0": 30}, s.callsDuring(30500*ms))
		assert.InEpsilon(t, 0.1*lineRate, w.Next().Fields("rdma_burst")["tx_peak_bytes_per_second"], 0.1)
	})
}

func TestAWordIsAsWideAsTheDriverHasIt(t *testing.T) {
	stage(t, steady(0.1), func(t *testing.T, s *scene) {
		s.Add("opa0", fakehost.Generic("hfi1").WithStandard())
		assert.InEpsilon(t, 0.2*lineRate, s.watch(on).after(time.Second).Fields("rdma_burst")["tx_peak_bytes_per_second"], 0.01)
	})
}

func TestTheWideCountersOfOldOFEDComeFirst(t *testing.T) {
	stage(t, training, func(t *testing.T, s *scene) {
		d := s.Add("ib0", fakehost.MLX5())
		d.Set("ports/1/counters/port_rcv_data", math.MaxUint32)
		d.Set("ports/1/counters_ext/port_rcv_data_64", 1<<40)
		s.watch(on)
		assert.Contains(t, s.sampled(), "read ib0/ports/1/counters_ext/port_rcv_data_64")
	})
}

func TestFilteredCountersAreNotSampled(t *testing.T) {
	stage(t, training, func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5())
		w := s.watch(on + "counter_exclude = ['*_packets']")
		assert.Len(t, s.sampled(), 2)
		assert.NotContains(t, w.Next().Fields("rdma_burst"), "tx_peak_packets_per_second")
	})
}

func TestAPortWithoutBurstsSaysWhy(t *testing.T) {
	const noNetlink = "only netlink gives its hardware counters without the kernel's cache: "
	efa := func(s *scene) *fakehost.Device { return s.Add("efa0", fakehost.Generic("efa", "tx_bytes")) }
	for why, c := range map[string]struct {
		config string
		stage  func(*scene)
	}{
		noNetlink + "no socket":             {on, func(s *scene) { efa(s); s.Intercept(polltest.Fail("dial", syscall.EPERM)) }},
		noNetlink + "netlink does not show": {on, func(s *scene) { efa(s).HideFromNetlink() }},
		noNetlink + "STAT_GET":              {on, func(s *scene) { efa(s); s.Intercept(polltest.Fail("STAT_GET", syscall.EMSGSIZE)) }},
		"no counter of bytes or packets":    {on, func(s *scene) { s.Add("usnic_0", fakehost.USNIC("eth0")) }},
		"do not tell its uplinks apart":     {on, func(s *scene) { s.AddSwitchdev("switch", "p0", "p1") }},
		"gave no state":                     {"backends = ['burst']", func(s *scene) { s.Add("ib0", fakehost.MLX5()) }},
		"stuck at its maximum":              {on, func(s *scene) { s.Add("ib0", fakehost.MLX5()).Set("ports/1/counters/port_rcv_data", math.MaxUint32) }},
		`contains "N/A (no PMA)"`:           {on, func(s *scene) { s.Add("ib0", fakehost.MLX5()).Set("ports/1/counters/port_rcv_data", "N/A (no PMA)") }},
	} {
		stage(t, training, func(t *testing.T, s *scene) {
			c.stage(s)
			w := s.watch(c.config)
			assert.NotEmpty(t, polltest.Matching(gaps(w.first), "rdma_burst of port 1: ", why), "%s in %q", why, gaps(w.first))
			assert.Empty(t, s.sampled(), why)
			poll := w.Next()
			assert.Empty(t, poll.All("rdma_burst"), why)
			assert.Equal(t, "ok", poll.Fields("rdma_collector backend=burst")["status"], why)
		})
	}
}

func TestARecordingHasNoBursts(t *testing.T) {
	stage(t, training, func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5())
		var file bytes.Buffer
		recorder := recording.NewRecorder(s, &file)
		p := polltest.New(t, recorder, on)
		for range 2 {
			p.Next()
			assert.Empty(t, s.sampled())
		}
		require.NoError(t, recorder.Close())

		player, err := recording.Read(&file)
		require.NoError(t, err)
		replay := watcher{Poller: polltest.New(t, player, on)}
		for range 2 {
			poll := replay.after(time.Second)
			assert.Empty(t, poll.All("rdma_burst"))
			assert.Equal(t, "absent", poll.Fields("rdma_collector backend=burst")["status"])
			assert.Len(t, polltest.Matching(gaps(poll), "a recording has nothing"), 1)
		}
	})
}

func TestWrongOptionsAreRefused(t *testing.T) {
	for option, want := range map[string]string{
		"period = '999us'": "period: 999µs is not from 1ms to 1s", "period = 10": "period: 10s is not", "period = 'soon'": "period",
		"max_busy = 0": "max_busy: 0 is not from", "max_busy = 10": "max_busy: 10 is not", "max_busy = nan": "max_busy", "pace = 1": "pace",
	} {
		cfg, err := polltest.Config(on + "backend.burst." + option)
		require.NoError(t, err)
		_, err = monitor.New(cfg, monitor.Options{Host: fakehost.New(t.TempDir())})
		assert.ErrorContains(t, err, "backend.burst."+want)
	}
}
