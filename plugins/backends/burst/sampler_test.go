package burst_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func TestThePeriodStretchesToStayWithinMaxBusy(t *testing.T) {
	for _, c := range []struct {
		ports   int
		maxBusy float64
		period  time.Duration // for four reads of 1 ms on each port
	}{{1, 0.1, 40 * ms}, {1, 0.02, 200 * ms}, {4, 0.1, 160 * ms}} {
		stage(t, steady(0.5), func(t *testing.T, s *scene) {
			for i := range c.ports {
				s.Add(fmt.Sprint("ib", i), fakehost.MLX5())
			}
			s.takes(ms)
			w := s.watch(on + fmt.Sprint("backend.burst.max_busy = ", c.maxBusy))
			w.after(2 * time.Second)
			s.busy()
			time.Sleep(10 * time.Second)
			assert.InEpsilon(t, c.maxBusy, s.busy().Seconds()/10, 0.02)
			got := w.Next().Fields("rdma_burst device=ib0")
			assert.InEpsilon(t, c.period.Seconds(), got["period_seconds"], 0.02)
			assert.InEpsilon(t, 0.5*lineRate, got["tx_peak_bytes_per_second"], 0.03)
		})
	}
}

func TestASlowCardStretchesOnlyItsOwnPeriod(t *testing.T) {
	stage(t, steady(0.5), func(t *testing.T, s *scene) {
		s.Add("slow", fakehost.MLX5())
		s.Add("well", fakehost.MLX5())
		s.delay(func(file string) (before, after time.Duration) {
			if strings.Contains(file, "/slow/") {
				return ms, 0
			}
			return 20 * time.Microsecond, 0
		})
		poll := s.watch(on).after(2 * time.Second)
		assert.InEpsilon(t, 0.08, poll.Fields("rdma_burst device=slow")["period_seconds"], 0.1)
		assert.InEpsilon(t, 0.01, poll.Fields("rdma_burst device=well")["period_seconds"], 0.01)
	})
}

// hang blocks the calls that hold part, and counts them.
func (s *scene) hang(part string) (hung *atomic.Int32, release func()) {
	hung = new(atomic.Int32)
	block, release := polltest.Hang(s.t, part)
	s.Intercept(func(call string) error {
		if strings.Contains(call, part) {
			hung.Add(1)
		}
		return block(call)
	})
	return hung, release
}

func TestAHungCardStopsOnlyItsOwnSamplingAndHoldsOneThread(t *testing.T) {
	stage(t, training, func(t *testing.T, s *scene) {
		twoPorts := fakehost.MLX5()
		twoPorts.Ports = 2
		s.Add("sick", twoPorts)
		s.Add("well", fakehost.MLX5())
		w := s.watch(on)
		hung, release := s.hang("/sick/ports/")
		time.Sleep(time.Second)
		assert.EqualValues(t, 1, hung.Load(), "for both ports")

		// The card answers all later calls, so that only the sampler's call hangs.
		s.Intercept(nil)
		for reload := range 3 {
			poll := w.after(2 * time.Second)
			assert.InEpsilon(t, lineRate, poll.Fields("rdma_burst device=well")["tx_peak_bytes_per_second"], 0.01)
			assert.Empty(t, poll.All("rdma_burst device=sick"))
			assert.Len(t, polltest.Matching(gaps(poll), "has not answered"), 2)
			assert.False(t, poll.Failed())
			for call := range s.callsDuring(time.Second) {
				assert.NotContains(t, call, "sick", "after %d reloads", reload)
			}
			w.Close()
			w = s.watch(on)
		}

		release()
		assert.Len(t, w.after(time.Second).All("rdma_burst"), 3)
	})
}

func TestSamplingResumesSoonAfterALongHang(t *testing.T) {
	stage(t, training, func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5())
		w := s.watch(on)
		_, release := s.hang("port_xmit_data")
		assert.True(t, w.after(time.Second).Failed())
		time.Sleep(30 * time.Second)
		release()
		w.after(59 * time.Second)
		assert.InEpsilon(t, lineRate, w.after(3 * time.Second).Fields("rdma_burst")["tx_peak_bytes_per_second"], 0.01)
	})
}

func TestAFailingCounterIsLeftAlone(t *testing.T) {
	stage(t, training, func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5())
		w := s.watch(on)
		s.Intercept(polltest.Fail("counters/port_xmit_data", syscall.EINVAL))
		assert.Equal(t, 3, s.callsDuring(time.Second)["read ib0/ports/1/counters/port_xmit_data"])
		for range 5 {
			poll := w.after(time.Second)
			assert.Empty(t, poll.All("rdma_burst"))
			assert.Contains(t, gaps(poll), "rdma_burst of port 1: counters/port_xmit_data: invalid argument")
			assert.Empty(t, s.callsDuring(100*ms))
		}
		assert.Len(t, polltest.Matching(w.Log(), "rdma_burst"), 1)

		s.Intercept(nil)
		w.after(5 * time.Second)
		assert.Len(t, w.after(time.Second).All("rdma_burst"), 1)
	})
}

func TestAPanicEndsOnlyTheSampler(t *testing.T) {
	stage(t, training, func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5())
		w := s.watch(on)
		s.Intercept(func(string) error { panic("staged") })
		time.Sleep(time.Second)
		s.Intercept(nil)
		assert.Regexp(t, `^rdma_burst of port 1: panic in \S+, line \d+: staged$`, strings.Join(gaps(w.Next()), "\n"))
		assert.Len(t, w.after(time.Second).All("rdma_burst"), 1)
	})
}

func TestSamplingStopsWhenThePollsDo(t *testing.T) {
	stage(t, steady(0.5), func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5())
		w := s.watch(on + "backend.burst.period = '1s'")
		time.Sleep(110 * time.Second)
		assert.NotEmpty(t, s.callsDuring(10*time.Second))
		time.Sleep(time.Second)
		assert.Empty(t, s.callsDuring(179*time.Second))
		assert.Empty(t, w.Next().All("rdma_burst"), "its samples are minutes old")

		assert.InDelta(t, 300, w.after(5 * time.Minute).Fields("rdma_burst")["samples"], 10, "it has learnt how seldom polls come")
	})
}

func TestSamplingStopsOnClose(t *testing.T) {
	stage(t, training, func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5())
		w := s.watch(on)
		require.NotEmpty(t, s.callsDuring(time.Second))
		w.Close()
		assert.Empty(t, s.callsDuring(time.Second))
		assert.Zero(t, s.openFiles())
	})
}

func TestSamplingStopsOnCloseWhileAPollHangs(t *testing.T) {
	stage(t, training, func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5())
		w := s.watch(on)
		s.hang("PORT_GET")
		require.True(t, w.after(time.Second).Failed())
		require.NotEmpty(t, s.callsDuring(time.Second))
		w.Close()
		time.Sleep(ms)
		assert.Empty(t, s.callsDuring(time.Second))
	})
}

func TestSamplingStopsWithTheDevice(t *testing.T) {
	stage(t, training, func(t *testing.T, s *scene) {
		d := s.Add("ib0", fakehost.MLX5())
		w := s.watch(on)
		d.Rename("rail0")
		w.Next()
		for call := range s.callsDuring(time.Second) {
			assert.Contains(t, call, "rail0/")
		}
		assert.Len(t, w.Next().All("rdma_burst device=rail0"), 1)
	})
}

func TestSamplesCountAsOurLoad(t *testing.T) {
	stage(t, steady(0), func(t *testing.T, s *scene) {
		s.Add("ib0", fakehost.MLX5())
		w := s.watch(on)
		load := func(d time.Duration) (calls int, seconds float64) {
			got := w.after(d).Fields("rdma_load")
			return got["driver_calls"].(int), got["driver_seconds"].(float64)
		}
		calls0, seconds0 := load(5 * ms)
		calls1, seconds1 := load(0)
		calls2, seconds2 := load(time.Second)
		assert.Equal(t, 400, calls2-calls1-(calls1-calls0), "beyond those of a poll")
		assert.InEpsilon(t, 400*20e-6, seconds2-seconds1-(seconds1-seconds0), 1e-6)
	})
}

// Where firmware writes its counters each second, a sample takes ten.
func TestTheLastPointStandsWhileASampleOutlastsThePolls(t *testing.T) {
	stage(t, steady(0.5).writtenEvery(time.Second), func(t *testing.T, s *scene) {
		card := s.Add("ib0", fakehost.MLX5())
		w := s.watch(on)
		last, fresh := w.after(25 * time.Second).All("rdma_burst")[0], 0
		for range 25 {
			poll := w.after(time.Second)
			if points := poll.All("rdma_burst"); len(points) > 0 {
				last, fresh = points[0], fresh+1
				assert.Empty(t, standing(poll))
			} else if assert.Len(t, standing(poll), 1) {
				assert.Equal(t, last, standing(poll)[0])
			}
		}
		assert.InDelta(t, 2.5, fresh, 0.5)

		card.Set("ports/1/rate", "100 Gb/sec (1X NDR)")
		card.Set("ports/1/counters/link_downed", 1)
		poll := w.after(time.Second)
		assert.Empty(t, append(poll.All("rdma_burst"), standing(poll)...), "its peak is above the new link")
	})
}

func TestNoPointStandsForALinkThatIsDown(t *testing.T) {
	stage(t, steady(0.5), func(t *testing.T, s *scene) {
		card := s.Add("ib0", fakehost.MLX5())
		w := s.watch(on)
		assert.Len(t, w.after(time.Second).All("rdma_burst"), 1)
		assert.Len(t, standing(w.Next()), 1)
		card.Set("ports/1/state", "1: DOWN")
		assert.Empty(t, standing(w.Next()))
	})
}

func standing(poll polltest.Poll) []metric.Point {
	return slices.DeleteFunc(slices.Clone(poll.Standing), func(p metric.Point) bool { return p.Name != "rdma_burst" })
}
