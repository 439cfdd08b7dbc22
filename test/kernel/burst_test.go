//go:build linux

package kernel_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

// simulatedLineRate is 100 Gb/s in bytes.
const simulatedLineRate = 100e9 / 8

const erdmaSent = "hw_tx_bytes_cnt"

// withBursts lifts max_busy, which the emulated CPU would reach.
func withBursts(cfg *monitor.Config) {
	cfg.Backends, cfg.Rates = []string{"nldev", "sysfs", "burst"}, true
	cfg.Backend = map[string]map[string]any{"burst": {"max_busy": 1.0}}
}

func TestBurstsAtLineRate(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	pace := guest.Pace{PerSecond: simulatedLineRate, Burst: 50 * time.Millisecond, Period: time.Second}
	standard := guest.AddCard(t, guest.MLX5("standard", guest.RoCE))
	standard.Port(1).Send(t, pace)
	// Its bytes are a hardware counter, whose file the kernel is told to cache for ten seconds.
	hardware := guest.AddCard(t, guest.CardOptions{
		Name: "hardware", Link: guest.RoCE, Driver: "erdma", Quirks: []guest.Quirk{guest.NoPMA}, HWCounters: []string{erdmaSent},
	})
	guest.Shell(t, "echo 10000 >/sys/class/infiniband/hardware/ports/1/hw_counters/lifespan")
	hardware.Port(1).HWCounters.Run(t, erdmaSent, pace)
	p := newPoller(t, monitor.Options{NoSurveys: true}, withBursts)

	// A busy machine can stop the guest for a whole burst, so each card has many seconds to show one.
	// No second may show too much.
	shown := map[string]bool{}
	last := time.Now()
	p.poll(t)
	for try := 0; len(shown) < 2; try++ {
		require.Less(t, try, 40, "only %v showed a burst", shown)
		for _, card := range []*guest.Card{standard, hardware} {
			calls := card.CallsDuring(t, func() { time.Sleep(200 * time.Millisecond) })
			delete(calls, map[*guest.Card]guest.Call{standard: guest.PMACall, hardware: guest.StatsCall}[card])
			assert.Empty(t, calls, "between polls, %s is asked for its counters only", card.Name)
		}
		time.Sleep(time.Until(last.Add(time.Second)))
		last = time.Now()
		all := p.poll(t)
		for _, burst := range all.where("rdma_burst") {
			device := burst.Tags["device"]
			peak := burst.Fields["tx_peak_bytes_per_second"].(float64) / simulatedLineRate
			var mean float64 // a reading that was held up gives none
			for _, rates := range all.where("rdma_rates", "device="+device) {
				mean, _ = rates.Fields["tx_utilization"].(float64)
			}
			t.Logf("%s: mean %.3f, peak %.3f, %v", device, mean, peak, burst.Fields)
			assert.Less(t, peak, 1.0, "a peak at 1 was cut to the link's rate")
			if peak >= 0.9 && mean > 0.045 && mean < 0.055 {
				shown[device] = true
			}
		}
	}
}

func TestSamplingGoesOnWhileRTNLIsHeld(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	options := guest.MLX5("sampled", guest.RoCE)
	options.Quirks = []guest.Quirk{guest.RateFromNetdev}
	standard := guest.AddCard(t, options)
	hardware := guest.AddCard(t, guest.CardOptions{
		Name: "hardware", Link: guest.RoCE, Driver: "erdma", Quirks: options.Quirks, HWCounters: []string{erdmaSent},
	})
	newPoller(t, monitor.Options{NoSurveys: true}, withBursts).poll(t)

	before := standard.Calls(t, guest.SpeedCall)
	release := standard.Hang(t, guest.SpeedCall)
	defer release()
	go func() { _, _ = os.ReadFile("/sys/class/net/" + standard.Netdev(1).Name + "/speed") }()
	guest.Await(t, "RTNL to be held", func() bool { return standard.Calls(t, guest.SpeedCall) > before })

	files, stats := standard.Calls(t, guest.PMACall), hardware.Calls(t, guest.StatsCall)
	guest.Await(t, "five more rounds", func() bool {
		return standard.Calls(t, guest.PMACall) >= files+5*4 && hardware.Calls(t, guest.StatsCall) >= stats+5
	})
}

func TestBroadcomIsSampledOnceASecond(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	card := guest.AddCard(t, guest.CardOptions{
		Name: "bnxt_re0", Link: guest.RoCE, Driver: "bnxt_en", Quirks: []guest.Quirk{guest.NoPMA}, HWCounters: []string{"tx_bytes"},
	})
	card.Port(1).HWCounters.Run(t, "tx_bytes", guest.Pace{PerSecond: 1e9})
	startDaemon(t, "1h", "backends = ['nldev', 'sysfs', 'burst']").await(t, "rdma_device,")

	began, before := time.Now(), card.Calls(t, guest.StatsCall)
	guest.Await(t, "four samples", func() bool { return card.Calls(t, guest.StatsCall) >= before+4 })
	assert.GreaterOrEqual(t, time.Since(began), 2*time.Second)
}
