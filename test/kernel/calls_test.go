//go:build linux

package kernel_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

// On a real card each of the calls that these tests count is one or more firmware commands.

type calls = map[guest.Call]int

// firmwareCommand is the time that we give a simulated card for one.
const firmwareCommand = 100 * time.Microsecond

// meteredPoller polls a second apart, by a clock that skips the wait.
type meteredPoller struct {
	*poller
	card  *guest.Card
	clock *guest.Hurried
	last  points
}

func newMeteredPoller(t *testing.T, card *guest.Card, adjust ...func(*monitor.Config)) *meteredPoller {
	t.Helper()
	p := &meteredPoller{card: card, clock: guest.Hurry()}
	p.poller = newPoller(t, monitor.Options{Host: p.clock}, adjust...)
	p.last = p.poll(t)
	return p
}

// count returns what the kernel counts in some polls, and holds rdma_load to the same number.
func (p *meteredPoller) count(t *testing.T, polls int) (made calls, total int) {
	t.Helper()
	before := p.last.where("rdma_load").sum("driver_calls")
	made = p.card.CallsDuring(t, func() {
		for range polls {
			p.clock.Tick(time.Second)
			p.last = p.poll(t)
		}
	})
	for _, n := range made {
		total += n
	}
	assert.EqualValues(t, total, p.last.where("rdma_load").sum("driver_calls")-before, "rdma_load, of %v", made)
	return made, total
}

func TestDriverCallsOfASteadyPoll(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	card := guest.AddCard(t, guest.MLX5("ib0", guest.InfiniBand))
	standard := staged(card.Port(1).Counters.Fill(t, 1))
	require.Len(t, standard, 21)

	p := newMeteredPoller(t, card)
	made, _ := p.count(t, 1)
	assert.Equal(t, calls{guest.PMACall: 21, guest.StatsCall: 1, guest.PortCall: 1}, made)
	assert.Equal(t, standard, p.last.one(t, "rdma_counters").Fields)

	// The link goes down and comes back slower, all between two polls.
	card.Port(1).Counters.Set(t, "link_downed", 100)
	card.Port(1).SetRate(t, 1, 128)
	made, _ = p.count(t, 1)
	assert.Equal(t, 2, made[guest.PortCall])
	assert.Equal(t, int64(100e9), p.last.one(t, "rdma_port").Fields["rate_bits_per_second"])

	p = newMeteredPoller(t, card, func(cfg *monitor.Config) { cfg.SlowCounters = []string{"minor"} })
	made, _ = p.count(t, 1)
	assert.Equal(t, calls{guest.PMACall: 5, guest.StatsCall: 1, guest.PortCall: 1}, made)

	const delay = 20 * time.Millisecond
	card.Slow(t, delay, guest.PMACall, guest.StatsCall, guest.PortCall)
	seconds := func() float64 { return p.last.one(t, "rdma_load").Fields["driver_seconds"].(float64) }
	before, began := seconds(), time.Now()
	p.count(t, 1)
	assert.GreaterOrEqual(t, seconds()-before, 7*delay.Seconds())
	assert.LessOrEqual(t, seconds()-before, time.Since(began).Seconds())
}

func TestLoadOfAnEthernetPortAndOfSysfsAlone(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	card := guest.AddCard(t, guest.MLX5("roce0", guest.RoCE))

	made, _ := newMeteredPoller(t, card).count(t, 1)
	assert.Equal(t, 1, made[guest.EthtoolCall])

	// How often the kernel's cache of hardware counters runs out depends on the machine's speed.
	p := newMeteredPoller(t, card, onlyBackend("sysfs"))
	before := p.last.where("rdma_load").sum("driver_calls")
	made = card.CallsDuring(t, func() { p.last = p.poll(t) })
	assert.EqualValues(t, made[guest.PMACall]+made[guest.PortCall]+1, p.last.where("rdma_load").sum("driver_calls")-before)
}

func TestDriverCallsWithBoundSets(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	const sets, polls = 16, 60
	options := guest.MLX5("ib0", guest.InfiniBand)
	card := guest.AddCard(t, options)
	guest.BindSets(t, card, sets)
	card.Slow(t, firmwareCommand, guest.BoundCall)

	p := newMeteredPoller(t, card, func(cfg *monitor.Config) {
		cfg.Backend = map[string]map[string]any{"nldev": {"usage": true}}
	})
	p.count(t, 2) // three readings show the cost
	made, total := p.count(t, polls)

	assert.Equal(t, 1, made[guest.StatsCall])
	assert.GreaterOrEqual(t, made[guest.BoundCall], sets*len(options.HWCounters))
	assert.Less(t, made[guest.BoundCall], sets*polls, "sets that count no bytes are not dumped in every poll")
	assert.LessOrEqual(t, total, 45*polls)
	assert.Contains(t, p.log.String(), "the hardware counters take over 10ms (401 driver calls)")
}

func TestBoundSetsThatNoDumpShows(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	const sets = 16
	options := guest.MLX5("ib0", guest.InfiniBand)
	card := guest.AddCard(t, options)
	guest.BindSets(t, card, sets)
	card.Slow(t, firmwareCommand, guest.BoundCall)
	hideTheFix(t)

	for _, backends := range []string{"'nldev', 'sysfs'", "'sysfs'"} {
		made := card.CallsDuring(t, func() {
			d := startDaemon(t, "100ms", "slow_interval = '1h'\nbackends = ["+backends+"]")
			for range 10 {
				d.await(t, "rdma_counters,")
			}
			assert.Contains(t, d.stop(t), "so they are read every 1h", backends)
		})
		assert.Equal(t, 3*sets*len(options.HWCounters), made[guest.BoundCall], backends)
	}
}
