//go:build linux

package nldev_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	. "github.com/rdmastat/rdmastat/internal/testing/fakehost" //nolint:revive // replies read as the kernel's tables do
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// costlyCard is a port whose hardware counters take some time, for no reason that a dump shows.
// It sends 4,000 bytes a second all along.
type costlyCard struct {
	*Host
	card *Device
	// starved is how long each reading also waits for a CPU, and waited the sum of that.
	cost, starved, waited time.Duration
	sent                  int64
}

func newCostlyCard(t *testing.T, cost time.Duration) *costlyCard {
	c := &costlyCard{Host: New(t.TempDir()), cost: cost}
	c.card = c.Add("mlx5_0", MLX5())
	c.Intercept(func(call string) error {
		if asksForHardware(call) {
			c.pass(c.cost + c.starved)
			c.waited += c.starved
			c.Write("/proc/thread-self/schedstat", fmt.Sprintf("5000 %d 7", c.waited))
		}
		return nil
	})
	return c
}

func asksForHardware(call string) bool {
	return call == "STAT_GET mlx5_0" || strings.HasSuffix(call, "hw_counters/rx_write_requests")
}

func (c *costlyCard) pass(d time.Duration) {
	c.Advance(d)
	c.sent += d.Milliseconds()
	c.card.Set("ports/1/counters/port_xmit_data", c.sent)
}

// readings counts those of the hardware counters in some polls, ten seconds apart.
func (c *costlyCard) readings(p *polltest.Poller, polls int, each func(polltest.Poll)) int {
	c.Calls()
	for range polls {
		c.pass(10 * time.Second)
		each(p.Next())
	}
	return len(slices.DeleteFunc(c.Calls(), func(call string) bool { return !asksForHardware(call) }))
}

var withAndWithoutNetlink = []string{"backends = ['nldev', 'sysfs']\n", "backends = ['sysfs']\n"}

func TestHardwareCountersAreSlowWhileTheyAreCostly(t *testing.T) {
	for _, backends := range withAndWithoutNetlink {
		c := newCostlyCard(t, 10*time.Millisecond)
		p := polltest.New(t, c, backends)
		whole := func(poll polltest.Poll) {
			poll.Points = append(poll.Points, poll.Standing...)
			assert.Len(t, poll.Fields("rdma_hw_counters"), 25, "a scrape has them all along")
		}
		assert.Equal(t, 6, c.readings(p, 6, whole), "cheap enough")
		c.cost = time.Second
		c.readings(p, 2, whole)
		c.cost = time.Millisecond
		assert.Equal(t, 4, c.readings(p, 4, whole), "two stalls say nothing of the cost")
		assert.Empty(t, p.Log())

		c.cost = 11 * time.Millisecond
		assert.Equal(t, 3, c.readings(p, 6, whole))
		assert.Equal(t, 2, c.readings(p, 12, whole))
		assert.Len(t, polltest.Matching(p.Log(), "port 1", "take over 10ms, so they are read every 1m0s"), 1)

		c.cost = time.Millisecond
		assert.Equal(t, 6, c.readings(p, 6, whole))
	}
}

func TestWaitingForACPUIsNoCost(t *testing.T) {
	for _, backends := range withAndWithoutNetlink {
		c := newCostlyCard(t, time.Millisecond)
		c.starved = 50 * time.Millisecond
		p := polltest.New(t, c, backends)
		assert.Equal(t, 12, c.readings(p, 12, func(polltest.Poll) {}), backends)
		assert.Empty(t, p.Log())

		c.cost = 11 * time.Millisecond
		assert.Equal(t, 3, c.readings(p, 6, func(polltest.Poll) {}), "a real cost still shows")
	}
}

func TestACostlyReadingBendsNoRate(t *testing.T) {
	for _, backends := range withAndWithoutNetlink {
		c := newCostlyCard(t, 200*time.Millisecond)
		p := polltest.New(t, c, backends+"rates = true")
		c.readings(p, 3, func(polltest.Poll) {})
		assert.Equal(t, 2, c.readings(p, 12, func(poll polltest.Poll) {
			assert.InDelta(t, 4000, poll.Fields("rdma_rates")["tx_bytes_per_second"], 1e-6, backends)
		}))
	}
}

func TestHardwareCountersThatOutlastTheTimeoutLeaveTheOtherPollsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCostlyCard(t, 0)
		c.Intercept(func(call string) error {
			if asksForHardware(call) {
				c.Advance(2 * time.Second)
				time.Sleep(2 * time.Second)
			}
			return nil
		})
		p := polltest.New(t, c, "timeout = '1s'\nslow_interval = '1h'")
		var up []any
		c.readings(p, 8, func(poll polltest.Poll) {
			up = append(up, poll.Fields("rdma_device")["up"])
			time.Sleep(10 * time.Second)
		})
		assert.Equal(t, []any{0, 0, 0, 0, 1, 1, 1, 1}, up)
	})
}

func TestAReplayHasCostlyCountersInEveryPoll(t *testing.T) {
	const polls = 6
	c := newCostlyCard(t, time.Second)
	var file bytes.Buffer
	recorder := recording.NewRecorder(c, &file)
	c.readings(polltest.New(t, recorder, ""), polls, func(polltest.Poll) {})
	require.NoError(t, recorder.Close())

	player, err := recording.Read(&file)
	require.NoError(t, err)
	replay := polltest.New(t, player, "")
	for range polls {
		assert.Len(t, replay.Next().Fields("rdma_hw_counters"), 25)
	}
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
