//go:build linux

package nldev_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	. "github.com/rdmastat/rdmastat/internal/testing/fakehost" //nolint:revive // replies read as the kernel's tables do
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func TestBoundSetsSlowTheHardwareCountersWhileTheyLast(t *testing.T) {
	c := newCluster(t)
	c.start(1, 2)
	c.bind(1)
	p := polltest.New(t, c, usageByJob)
	queries := func(polls int) int {
		c.Calls()
		for range polls {
			assert.Len(t, c.next(p).Fields("rdma_hw_counters"), 25, "a scrape has them all along")
		}
		return len(polltest.Matching(c.Calls(), "STAT_GET mlx5_0"))
	}
	assert.Equal(t, 6, queries(6), "one set is cheap enough")
	assert.Empty(t, p.Log())

	c.bind(2)
	queries(6)
	assert.Equal(t, 1, queries(6))
	assert.Len(t, polltest.Matching(p.Log(), "port 1", "take 51 driver calls, so they are read every 1m0s"), 1)

	c.end(2)
	queries(1)
	assert.Equal(t, 4, queries(4))
}

func TestACostlyReadingBendsNoRate(t *testing.T) {
	c := newCluster(t)
	c.start(1, 2)
	c.bind(1)
	c.bind(2)
	p := polltest.New(t, c, "rates = true\nslow_interval = '3s'")
	p.Next()
	p.Next()
	// The port sends 4,000 bytes a second, also during the fifth of a second that the request takes.
	pass := func(d time.Duration) {
		c.Advance(d)
		c.sent += uint64(4 * d.Milliseconds())
		c.card.Set("ports/1/counters/port_xmit_data", c.sent/4)
	}
	c.Intercept(func(call string) error {
		if call == "STAT_GET mlx5_0" {
			pass(200 * time.Millisecond)
		}
		return nil
	})
	var poll polltest.Poll
	for range 7 {
		pass(time.Second)
		poll = p.Next()
		assert.InDelta(t, 4000, poll.Fields("rdma_rates")["tx_bytes_per_second"], 1e-6)
	}
	assert.InDelta(t, 0.4, poll.Fields("rdma_load")["driver_seconds"], 1e-9)
}

func TestUsageAtTheSlowPaceAddsUp(t *testing.T) {
	c := newCluster(t)
	c.start(1, 2)
	c.bind(1)
	p := polltest.New(t, c, usageByJob+"slow_counters = ['port_xmit_data']")
	sent := func(poll polltest.Poll, selector string) (total int64, series int) {
		for _, point := range poll.All(selector) {
			if f, ok := point.Field("tx_bytes"); ok {
				total, series = total+f.Int(), series+1
			}
		}
		return total, series
	}
	var poll polltest.Poll
	for i := range 13 {
		switch i {
		case 2:
			c.send(1, 400)
			c.send(2, 40)
		case 3: // job 2 gets the id of job 1's set, long before the port's counter is read again
			c.end(1)
			c.card.SetObjects(Counters, boundSet(1, "rdma_tx_bytes", 0).With(Thread(20)))
		case 8:
			c.send(2, 4000)
		}
		poll = c.next(p)
		used, _ := sent(poll, "rdma_usage")
		counted, _ := sent(poll, "rdma_traffic")
		assert.Equal(t, counted, used, i)
		if i < 6 {
			continue // until the second reading, rdma_usage covers no time of that counter
		}
		_, series := sent(poll, shared)
		assert.Equal(t, 1, series, i)
		fresh := slices.ContainsFunc(poll.All(shared), func(p metric.Point) bool {
			_, ok := p.Field("tx_bytes")
			return ok && p.Time.Equal(poll.Time)
		})
		assert.Equal(t, i%6 == 0, fresh, i)
	}
	for selector, want := range map[string]int64{exact(1): 400, shared: 40, sole(2): 4000} {
		got, _ := sent(poll, selector)
		assert.Equal(t, want, got, selector)
	}
}

func TestAnOwnerOutlastsALongSlowInterval(t *testing.T) {
	c := newCluster(t)
	c.start(1, 2)
	c.bind(1)
	p := polltest.New(t, c, usageByJob+"slow_counters = ['*']\nslow_interval = '10m'")
	c.next(p)
	c.next(p)
	for round := 1; round <= 2; round++ {
		c.send(1, 400)
		c.Advance(10 * time.Minute)
		assert.Equal(t, []any{400 * round}, sentBy(c.next(p), exact(1)))
		c.Advance(6 * time.Minute)
		assert.Len(t, c.next(p).All(exact(1)), 1)
	}
}
