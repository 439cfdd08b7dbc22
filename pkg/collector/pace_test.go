//go:build linux

package collector_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

const minor = "slow_counters = 'minor'\n"

// pacedCard is one mlx5 port that has had its first poll, and is then polled every ten seconds.
type pacedCard struct {
	*fakehost.Device
	host   *fakehost.Host
	poller *polltest.Poller
	first  polltest.Poll
}

func newPacedCard(t *testing.T, opts monitor.Options, config string) pacedCard {
	h := fakehost.New(t.TempDir())
	opts.Host = h
	c := pacedCard{Device: h.Add("mlx5_0", fakehost.MLX5()), host: h, poller: polltest.NewWith(t, opts, config)}
	c.first = c.poller.Next()
	return c
}

func (c pacedCard) next() polltest.Poll {
	c.host.Calls()
	c.host.Advance(10 * time.Second)
	return c.poller.Next()
}

// read returns the files of one of the port's directories that the last poll read.
func (c pacedCard) read(directory string) (names []string) {
	for _, call := range c.host.Calls() {
		if name, ok := strings.CutPrefix(call, "read "+c.Path("ports/1/"+directory)); ok {
			names = append(names, name)
		}
	}
	return names
}

func standing(p polltest.Poll) polltest.Poll {
	p.Points = p.Standing
	return p
}

func TestMinorCountersComeEachSlowIntervalAndStandMeanwhile(t *testing.T) {
	c := newPacedCard(t, monitor.Options{}, minor+"rates = true")
	major := []string{"link_downed", "port_rcv_data", "port_rcv_packets", "port_xmit_data", "port_xmit_packets"}
	c.Set("ports/1/counters/symbol_error", 120)
	for range 5 {
		poll := c.next()
		assert.Equal(t, major, c.read("counters/"))
		assert.Equal(t, major, slices.Sorted(maps.Keys(poll.Fields("rdma_counters"))))
		assert.Len(t, poll.Fields("rdma_hw_counters"), 25)
		assert.NotContains(t, poll.Fields("rdma_traffic"), "symbol_errors")
		assert.NotContains(t, poll.Fields("rdma_rates"), "symbol_errors_per_second")
		assert.Equal(t, 0, standing(poll).Fields("rdma_traffic")["symbol_errors"])
		assert.Equal(t, c.first.Time, standing(poll).All("rdma_counters")[0].Time)
	}

	due := c.next()
	assert.Len(t, due.Fields("rdma_counters"), 21)
	assert.Equal(t, 2.0, due.Fields("rdma_rates")["symbol_errors_per_second"], "120 in a minute")
	assert.Empty(t, standing(due).All("rdma_counters"))
	after := standing(c.next())
	assert.Equal(t, 2.0, after.Fields("rdma_rates")["symbol_errors_per_second"])
	assert.Equal(t, due.Time, after.All("rdma_rates")[0].Time)
	assert.Empty(t, c.poller.Log())
}

// Whatever is slow, a scrape has the series of a collector that reads everything, and each value is
// the one that this had at the value's own time.
func TestEveryValueIsTrueOfItsTime(t *testing.T) {
	card := fakehost.MLX5()
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		var slow []string
		for _, name := range slices.Concat(card.Standard, card.Hardware) {
			if random.Uint64N(6) <= seed/2 {
				slow = append(slow, "'"+name+"'")
			}
		}
		backends := []string{"backends = ['nldev', 'sysfs']\n", "backends = ['sysfs']\n"}[seed%2]
		c := newPacedCard(t, monitor.Options{}, backends+"slow_interval = '30s'\nslow_counters = ["+strings.Join(slow, ",")+"]")
		eager := polltest.New(t, c.host, backends)
		truths := map[time.Time]polltest.Poll{c.first.Time: eager.Next()}
		for i := 1; i <= 7; i++ {
			for _, file := range []string{"counters/port_rcv_data", "counters/symbol_error", "hw_counters/req_cqe_error"} {
				c.Set("ports/1/"+file, 100*i+random.IntN(50))
			}
			c.Set("ports/1/hw_counters/req_cqe_flush_error", 10*i)
			poll := c.next()
			truths[poll.Time] = eager.Next()
			for _, name := range []string{"rdma_counters", "rdma_hw_counters", "rdma_traffic"} {
				var keys []string
				for _, p := range slices.Concat(poll.All(name), standing(poll).All(name)) {
					require.Less(t, poll.Time.Sub(p.Time), 30*time.Second)
					for _, f := range p.Fields {
						keys = append(keys, f.Key)
						require.EqualValues(t, truths[p.Time].Fields(name)[f.Key], f.Int(), "seed %d: %s", seed, f.Key)
					}
				}
				require.ElementsMatch(t, slices.Collect(maps.Keys(truths[poll.Time].Fields(name))), keys, seed)
			}
		}
	}
}

func TestSlowHardwareCounters(t *testing.T) {
	all := newPacedCard(t, monitor.Options{}, "slow_counters = ['*']")
	assert.Empty(t, all.next().All("rdma_hw_counters"))
	calls := all.host.Calls()
	assert.Empty(t, polltest.Matching(calls, "STAT_GET"))
	assert.Empty(t, polltest.Matching(calls, "read ", "counters/"))

	some := newPacedCard(t, monitor.Options{}, "backends = ['sysfs']\nslow_counters = ['r*']")
	assert.NotContains(t, some.next().Fields("rdma_hw_counters"), "rx_write_requests")
	assert.Equal(t, []string{"rx_write_requests", "duplicate_request"}, some.read("hw_counters/")[:2],
		"only the first renews the kernel's cache")
}

// mlx5 asks the card for any file of hw_counters/, and only for its first does the kernel cache the answer.
func TestWithoutTheCacheKeyEachHardwareCounterIsACall(t *testing.T) {
	calls := func(config string) int {
		c := newPacedCard(t, monitor.Options{}, "backends = ['sysfs']\n"+config)
		c.Set("ports/1/hw_counters/out_of_buffer", 9)
		poll := c.next()
		assert.Equal(t, 9, poll.Fields("rdma_hw_counters")["out_of_buffer"])
		return poll.Fields("rdma_load")["driver_calls"].(int) - c.first.Fields("rdma_load")["driver_calls"].(int)
	}
	cached := calls("")
	assert.Equal(t, cached, calls("counter_exclude = ['rx_read_requests']"))
	assert.Equal(t, cached, calls("slow_counters = ['rx_write_requests']"))
	assert.Equal(t, cached-1+24, calls("counter_exclude = ['rx_write_requests']"))
}

func TestARepresentorsCacheKeyIsReadFirst(t *testing.T) {
	c := newPacedCard(t, monitor.Options{}, "backends = ['sysfs']\ncounter_include = ['vport_*']")
	c.Set("ports/1/hw_counters/vport_out_of_buffer", 0)
	c.Set("ports/1/hw_counters/vport_rx_write_requests", 0)
	c.next()
	assert.Equal(t, []string{"vport_rx_write_requests", "vport_out_of_buffer"}, c.read("hw_counters/"))
}

func TestWhatShowsTheHostToAPersonReadsEverything(t *testing.T) {
	c := newPacedCard(t, monitor.Options{Unabridged: true}, minor)
	assert.Len(t, c.next().Fields("rdma_counters"), 21)
	assert.Len(t, c.read("rate"), 1)
}

func TestASlowCounterThatFailsIsReportedInEveryPoll(t *testing.T) {
	c := newPacedCard(t, monitor.Options{}, minor+"slow_interval = '30s'")
	c.host.Intercept(polltest.Fail("symbol_error", syscall.EIO))
	c.next()
	c.next()
	for range 2 {
		poll := c.next()
		assert.Equal(t, 1, poll.Fields("rdma_collector backend=sysfs")["unreadable"])
		assert.Empty(t, polltest.Matching([]string{fmt.Sprint(poll.Points, poll.Standing)}, "symbol_error"))
	}
}

func TestUpDoesNotFollowThePace(t *testing.T) {
	c := newPacedCard(t, monitor.Options{}, "backends = ['sysfs']\nslow_counters = ['*']")
	c.host.Intercept(polltest.Fail("/state", syscall.EIO))
	for range 8 {
		assert.Equal(t, 1, c.next().Fields("rdma_device")["up"], "its counters answer")
	}
	c.host.Intercept(polltest.Fail("read "+c.Path("ports/1/"), syscall.EIO))
	c.next()
	for range 8 {
		assert.Equal(t, 0, c.next().Fields("rdma_device")["up"])
	}
}

func TestANewRegistrationInheritsNoSlowValue(t *testing.T) {
	c := newPacedCard(t, monitor.Options{}, minor)
	c.Unregister()
	c.host.Add("mlx5_0", fakehost.MLX5()).Set("ports/1/counters/symbol_error", 7)
	assert.Equal(t, 7, c.next().Fields("rdma_counters")["symbol_error"])
}

func TestALinkThatComesBackSlowerShowsAtOnce(t *testing.T) {
	const flaps = "ports/1/counters/link_downed"
	for name, test := range map[string]struct {
		config        string
		before, shows [2]string // a file and its content
		polls         int
	}{
		"a flap between polls":      {shows: [2]string{flaps, "1"}, polls: 1},
		"a flap, with minor":        {config: minor, shows: [2]string{flaps, "1"}, polls: 1},
		"a recovery":                {shows: [2]string{"ports/1/counters/link_error_recovery", "1"}, polls: 1},
		"another state":             {shows: [2]string{"ports/1/state", "2: INIT"}, polls: 1},
		"flaps are not read":        {config: "counter_exclude = ['link_downed']", polls: 1},
		"flaps are slow":            {config: "slow_counters = ['link_*']", polls: 1},
		"flaps are saturated":       {before: [2]string{flaps, "255"}, polls: 1},
		"recoveries are saturated":  {before: [2]string{"ports/1/counters/link_error_recovery", "255"}, polls: 1},
		"no sign, by slow_interval": {config: "slow_interval = '40s'", polls: 3},
	} {
		c := newPacedCard(t, monitor.Options{}, test.config)
		rateAfter := func(change [2]string) any {
			if change[0] != "" {
				c.Set(change[0], change[1])
			}
			return c.next().Fields("rdma_port")["rate_bits_per_second"]
		}
		assert.Equal(t, int(400e9), rateAfter(test.before), name)
		c.Set("ports/1/rate", "100 Gb/sec (1X NDR)")
		for range test.polls - 1 {
			assert.Equal(t, int(400e9), rateAfter(test.shows), name)
		}
		assert.Equal(t, int(100e9), rateAfter(test.shows), name)
	}
}

func TestWrongSlowCounters(t *testing.T) {
	for _, value := range []string{"'major'", "true", "[1]", "{ a = 1 }"} {
		_, err := polltest.Config("slow_counters = " + value)
		assert.ErrorContains(t, err, `slow_counters: write "minor", or a list`, value)
	}
	cfg, err := polltest.Config("slow_counters = ['minor', '[']")
	require.NoError(t, err)
	_, err = monitor.New(cfg, monitor.Options{Host: fakehost.New(t.TempDir())})
	assert.ErrorContains(t, err, "slow_counters: bad pattern")
}
