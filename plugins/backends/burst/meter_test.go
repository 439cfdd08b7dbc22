package burst_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func TestThePeakShowsWhatTheMeanHides(t *testing.T) {
	stage(t, training, func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5())
		w := s.watch(on)
		assert.Empty(t, w.first.All("rdma_burst"))
		for range 2 {
			poll := w.after(2 * time.Second)
			assert.InEpsilon(t, 0.05, poll.Fields("rdma_rates")["tx_utilization"], 0.01)
			got := poll.Fields("rdma_burst device=ib0 port=1")
			assert.Len(t, got, 9)
			assert.InEpsilon(t, lineRate, got["tx_peak_bytes_per_second"], 0.01)
			assert.InEpsilon(t, lineRate/packetSize, got["tx_peak_packets_per_second"], 0.01)
			assert.InDelta(t, 0.04, got["tx_busy"], 0.001, "four samples lie wholly within a burst")
			assert.InDelta(t, 0.94, got["longest_idle_seconds"], 0.001)
			assert.InDelta(t, 200, got["samples"], 2)
			assert.InEpsilon(t, 0.01, got["period_seconds"], 0.01)
			for _, field := range []string{"rx_peak_bytes_per_second", "rx_peak_packets_per_second", "rx_busy"} {
				assert.Equal(t, 0.0, got[field], field)
			}
			port := poll.Frame.Devices[0].Ports[0]
			assert.Equal(t, got["tx_peak_bytes_per_second"], port.Gauge(metric.PeakBytesOut).Value)
		}
	})
}

func TestEachPollHasItsOwnPeak(t *testing.T) {
	stage(t, func(at time.Duration) float64 { return training(min(at, time.Second)) }, func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5())
		w := s.watch(on)
		assert.InEpsilon(t, lineRate, w.after(time.Second).Fields("rdma_burst")["tx_peak_bytes_per_second"], 0.01)
		idle := w.after(time.Second).Fields("rdma_burst")
		assert.Equal(t, 0.0, idle["tx_peak_bytes_per_second"])
		assert.InDelta(t, 1, idle["longest_idle_seconds"], 0.011)
	})
}

func TestLooseTimingMakesNoPeak(t *testing.T) {
	for _, share := range []float64{0.3, 1} {
		stage(t, steady(share), func(t *testing.T, s *scene) {
			s.Add("ib0", fakehost.MLX5())
			random := rand.New(rand.NewPCG(1, 2))
			sometimesLong := func() time.Duration {
				if random.IntN(40) == 0 {
					return time.Duration(random.Int64N(int64(30 * ms)))
				}
				return 10 * time.Microsecond
			}
			s.delay(func(string) (before, after time.Duration) { return sometimesLong(), sometimesLong() })
			w := s.watch(on + "backend.burst.max_busy = 1")
			for range 5 {
				got := w.after(2 * time.Second).Fields("rdma_burst")
				assert.LessOrEqual(t, got["tx_peak_bytes_per_second"], share*lineRate)
				assert.Greater(t, got["tx_peak_bytes_per_second"], 0.99*share*lineRate)
				assert.Less(t, got["samples"], 180)
				assert.Equal(t, float64(int(share)), got["tx_busy"], "no sample that counts is a tenth too low")
			}
		})
	}
}

func TestACounterThatIsWrittenSeldomIsNoBurst(t *testing.T) {
	for _, step := range []time.Duration{ms / 4, ms, 4 * ms, 7 * ms, 10 * ms, 15 * ms, 100 * ms, time.Second} {
		for _, share := range []float64{0.005, 0.3} {
			t.Run(fmt.Sprint(step, " at ", share), func(t *testing.T) {
				stage(t, steady(share).writtenEvery(step), func(t *testing.T, s *scene) {
					s.Add("ib0", fakehost.MLX5())
					w := s.watch(on)
					points := 0
					for points < 3 && s.Uptime() < 40*time.Second {
						poll := w.after(max(time.Second, 2*step))
						if len(poll.All("rdma_burst")) == 0 {
							continue
						}
						points++
						got := poll.Fields("rdma_burst")
						assert.InEpsilon(t, share*lineRate, got["tx_peak_bytes_per_second"], 0.1)
						assert.GreaterOrEqual(t, got["period_seconds"], 9*step.Seconds())
						assert.LessOrEqual(t, got["longest_idle_seconds"], 0.01)
					}
					assert.Equal(t, 3, points)
				})
			})
		}
	}
}

func TestLateWritesSpoilNoLaterPeak(t *testing.T) {
	for name, c := range map[string]struct {
		// written returns the time at which the counter was last written.
		written func(at time.Duration) time.Duration
		from    time.Duration
	}{
		"one comes just before the next": {func(at time.Duration) time.Duration {
			switch {
			case at < 3*time.Second || at >= 4*time.Second:
				return at.Truncate(time.Second)
			case at < 3975*ms:
				return 2 * time.Second
			}
			return 3975 * ms
		}, 0},
		"many come in a row": {func(at time.Duration) time.Duration {
			if at.Truncate(time.Second) == 3*time.Second {
				return at.Truncate(20 * ms)
			}
			return at.Truncate(time.Second)
		}, 125 * time.Second},
	} {
		stage(t, func(at time.Duration) float64 { return steady(0.04)(c.written(at)) }, func(t *testing.T, s *scene) {
			s.Add("ib0", fakehost.MLX5())
			w := s.watch(on)
			for s.Uptime() <= c.from {
				w.after(5 * time.Second)
			}
			for range 3 {
				got := w.after(15 * time.Second).Fields("rdma_burst")
				assert.InEpsilon(t, 0.04*lineRate, got["tx_peak_bytes_per_second"], 0.1, name)
			}
		})
	}
}

func TestBurstsShowThroughRelearningAndAfterALongPause(t *testing.T) {
	paused := func(at time.Duration) float64 {
		return training(min(at, 150*time.Second) + max(at-300*time.Second, 0))
	}
	stage(t, paused, func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5())
		w := s.watch(on)
		for i := range 31 {
			got := w.after(10 * time.Second).Fields("rdma_burst")
			assert.InEpsilon(t, 0.01, got["period_seconds"], 0.01, i)
			if i < 15 || i == 30 {
				assert.InEpsilon(t, lineRate, got["tx_peak_bytes_per_second"], 0.01, i)
			}
		}
	})
}

func TestACounterThatMovesInSmallStepsStillShowsABurst(t *testing.T) {
	stage(t, traffic(training).writtenEvery(ms), func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5())
		w := s.watch(on)
		w.after(3 * time.Second)
		assert.InEpsilon(t, lineRate, w.after(time.Second).Fields("rdma_burst")["tx_peak_bytes_per_second"], 0.1)
	})
}

func TestAJumpBeyondTheLinkIsNoPeak(t *testing.T) {
	jumping := func(at time.Duration) float64 {
		return steady(0.3)(at) + lineRate*float64(min(at/(1500*ms), 1))
	}
	stage(t, jumping, func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5())
		w := s.watch(on)
		w.after(time.Second)
		poll := w.after(time.Second)
		assert.Empty(t, poll.All("rdma_burst"))
		require.Len(t, gaps(poll), 1)
		assert.Contains(t, gaps(poll)[0], "faster than the link")
		assert.InEpsilon(t, 0.3*lineRate, w.after(time.Second).Fields("rdma_burst")["tx_peak_bytes_per_second"], 0.01)
	})
}

func TestAResetIsNoPeak(t *testing.T) {
	stage(t, func(at time.Duration) float64 { return steady(0.3)(at % (333 * ms)) }, func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5())
		got := s.watch(on).after(time.Second).Fields("rdma_burst")
		assert.InEpsilon(t, 0.3*lineRate, got["tx_peak_bytes_per_second"], 0.01)
		assert.InEpsilon(t, 0.3*lineRate/packetSize, got["tx_peak_packets_per_second"], 0.01)
	})
}

// during replaces what a counter shows for some time.
func (f traffic) during(from, to time.Duration, shown float64) traffic {
	return func(at time.Duration) float64 {
		if at >= from && at < to {
			return shown
		}
		return f(at)
	}
}

func TestAPassingValueCountsNothing(t *testing.T) {
	// The port has sent little, so that the link could have carried all of it in one sample.
	const share = 0.002
	for name, shown := range map[string]float64{"zero": 0, "all ones": 1 << 60} {
		for _, length := range []time.Duration{10 * ms, 500 * ms} {
			stage(t, steady(share).during(1305*ms, 1305*ms+length, shown), func(t *testing.T, s *scene) {
				s.Add("ib0", fakehost.MLX5())
				w := s.watch(on)
				w.after(time.Second)
				poll := w.after(time.Second)
				assert.Empty(t, gaps(poll), name)
				got := poll.Fields("rdma_burst")
				assert.InEpsilon(t, share*lineRate, got["tx_peak_bytes_per_second"], 0.1, name)
				assert.InEpsilon(t, share*lineRate/packetSize, got["tx_peak_packets_per_second"], 0.1, name)
				assert.Equal(t, 0.0, got["longest_idle_seconds"], name)
			})
		}
	}
}

func TestWhatIsCountedAfterAClearIsAPeak(t *testing.T) {
	// The counters are cleared at 900 ms. Then there is one burst, which lies within one sample.
	const burst = 0.5 * lineRate * 0.01
	sent := steady(0.3).during(900*ms, 2505*ms, 0).during(2505*ms, time.Hour, burst)
	stage(t, sent, func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5())
		w := s.watch(on)
		w.after(time.Second)

		inDoubt := w.after(time.Second).Fields("rdma_burst")
		assert.NotContains(t, inDoubt, "tx_peak_bytes_per_second", "the zeros may be failed reads")
		assert.NotContains(t, inDoubt, "longest_idle_seconds")
		assert.Equal(t, 0.0, inDoubt["rx_peak_bytes_per_second"], "the other counters go on")

		assert.InEpsilon(t, 0.5*lineRate, w.after(time.Second).Fields("rdma_burst")["tx_peak_bytes_per_second"], 0.01)
	})
}

func TestBusyNeedsTheLinksRate(t *testing.T) {
	stage(t, steady(0.5), func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5())
		got := s.watch("backends = ['nldev', 'burst']").after(time.Second).Fields("rdma_burst")
		assert.InEpsilon(t, 0.5*lineRate, got["tx_peak_bytes_per_second"], 0.01)
		assert.NotContains(t, got, "tx_busy")
	})
}

func TestSamplesAreNotHeldAgainstARateThatHasChanged(t *testing.T) {
	stage(t, steady(0.5), func(t *testing.T, s *scene) {
		d := s.Add("ib0", fakehost.MLX5())
		w := s.watch(on)
		assert.Equal(t, 0.0, w.after(time.Second).Fields("rdma_burst")["tx_busy"])
		d.Set("ports/1/rate", "200 Gb/sec (2X NDR)")
		d.Set("ports/1/counters/link_downed", 1)
		assert.Empty(t, w.after(time.Second).All("rdma_burst"))
		for range 2 {
			assert.Equal(t, 1.0, w.after(time.Second).Fields("rdma_burst")["tx_busy"])
		}
	})
}
