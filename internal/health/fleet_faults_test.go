package health_test

import (
	"time"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/node"
)

// fleetFault is something that goes wrong with a rail.
type fleetFault struct {
	name string
	// The finding that it calls for has at least this status, and these words.
	status health.Status
	words  string
	// slow says that its evidence is the card's next slow reading. If it lasts, the host must stay CRITICAL.
	slow, lasts bool
	// only is the link layer that can have it, unless both can.
	only string
	// plant returns how long it takes until all of it has happened.
	plant func(*fleetHost, *fleetCard) time.Duration
}

func atOnce(change func(*fleetCard)) func(*fleetHost, *fleetCard) time.Duration {
	return func(_ *fleetHost, c *fleetCard) time.Duration {
		change(c)
		return 0
	}
}

// withRecovery is as in mlx5, which removes the RDMA device, resets the card, and registers a new one.
func withRecovery(fault func(*fleetCard)) func(*fleetHost, *fleetCard) time.Duration {
	return func(h *fleetHost, c *fleetCard) time.Duration {
		fault(c)
		c.registration, c.counters = 0, [fleetCounters]tally{}
		outage := h.seconds(3, 30)
		h.in(outage, func() { h.register(c) })
		return outage
	}
}

var fleetFaults = []fleetFault{
	{name: "a pulled cable", status: health.Critical, words: "is DOWN", lasts: true, plant: atOnce(func(c *fleetCard) { c.loseLink(); c.cut = true })},
	{name: "a pulled module", status: health.Critical, words: "Disabled", lasts: true, plant: atOnce(func(c *fleetCard) { c.loseLink(); c.pulled = true })},
	{name: "a dying cable", status: health.Critical, words: "symbol_errors", lasts: true, plant: atOnce(func(c *fleetCard) { c.symbolErrorRatio = 4e-9 })},
	{name: "a flap counter that fills", status: health.Critical, words: "which is full", only: node.InfiniBand, plant: atOnce(func(c *fleetCard) { c.counters[linkDowns].value = 255 })},
	{name: "a crawling link", status: health.Critical, words: "runs at 2.5", lasts: true, plant: atOnce(func(c *fleetCard) { c.bestRate = 2.5e9 })},
	{name: "one PCIe lane", status: health.Critical, words: "x1 ", lasts: true, plant: atOnce(func(c *fleetCard) { c.lanes = 1 })},
	{name: "no RDMA device", status: health.Critical, words: "is gone", lasts: true, plant: atOnce(func(c *fleetCard) { c.deviceless = true })},
	{name: "a lost address", status: health.Critical, words: "no IP address", slow: true, lasts: true, only: node.Ethernet, plant: atOnce(func(c *fleetCard) { c.gids = node.DefaultGIDs })},
	{name: "no GID", status: health.Critical, words: "no GID", slow: true, lasts: true, only: node.Ethernet, plant: atOnce(func(c *fleetCard) { c.gids = node.NoGIDs })},
	{name: "a pause storm", status: health.Warning, words: "pause storm", only: node.Ethernet, plant: atOnce(func(c *fleetCard) { c.counters[pauseStorms].value++ })},
	{name: "a slow receiver", status: health.Warning, words: "paused its switch", only: node.Ethernet, plant: func(h *fleetHost, c *fleetCard) time.Duration {
		h.load, c.paused = 1, 0.9
		return 20 * time.Second
	}},
	{name: "a small memory lock limit", status: health.Warning, words: "may lock only", plant: atOnce(func(c *fleetCard) { c.memlockLimit = 8 << 20 })},
	{name: "one flap", status: health.Warning, words: "went down", plant: atOnce((*fleetCard).flap)},
	{name: "three flaps, around a reboot", status: health.Critical, words: "went down", plant: func(h *fleetHost, c *fleetCard) time.Duration {
		c.flap()
		h.in(time.Minute, c.flap)
		h.in(2*time.Minute, h.reboot)
		h.in(30*time.Minute, c.flap)
		return 30 * time.Minute
	}},
	{name: "five flaps that no daemon saw", status: health.Critical, words: "went down", plant: func(h *fleetHost, c *fleetCard) time.Duration {
		h.running = false
		for range 5 {
			h.in(h.seconds(1, 300), c.flap)
		}
		h.in(5*time.Minute, h.startDaemon)
		return 5 * time.Minute
	}},
	{name: "a rail at half rate", status: health.Warning, words: "runs at 200", plant: atOnce(func(c *fleetCard) { c.rate /= 2 })},
	{name: "all rails at half rate", status: health.Warning, words: "runs at 200", plant: func(h *fleetHost, _ *fleetCard) time.Duration {
		for _, c := range h.rails {
			c.rate /= 2
		}
		return 0
	}},
	{name: "symbol errors", status: health.Warning, words: "symbol_errors", plant: atOnce(func(c *fleetCard) { c.symbolErrorRatio = 1e-11 })},
	{name: "a lossy path", status: health.Warning, words: "timeouts", plant: func(h *fleetHost, c *fleetCard) time.Duration {
		h.load, c.resendShare = 0.5, 0.01
		return 0
	}},
	{name: "drops", status: health.Warning, words: "tx_discards", plant: atOnce(func(c *fleetCard) { c.counters[txDiscards].value += 5000 })},
	{name: "off the bus", status: health.Critical, words: "is gone", lasts: true, plant: atOnce(func(c *fleetCard) { c.offBus = true })},
	{name: "a hung card", status: health.Critical, words: "did not answer", lasts: true, plant: atOnce(func(c *fleetCard) { c.hung = true })},
	{name: "no driver", status: health.Warning, words: "has no driver", plant: atOnce(func(c *fleetCard) { c.registration, c.unbound = 0, true })},
	{name: "no uverbs", status: health.Critical, words: "no program can open", lasts: true, plant: atOnce(func(c *fleetCard) { c.lacksUverbs = true })},
	{name: "a narrow PCIe link", status: health.Warning, words: "x8", plant: atOnce(func(c *fleetCard) { c.lanes = 8 })},
	{name: "little memory left to pin", status: health.Warning, words: "memory lock", plant: atOnce(func(c *fleetCard) { c.memlockUsed = 0.97 })},
	{name: "a firmware crash", status: health.Warning, words: "fw_fatal", slow: true, plant: withRecovery(func(c *fleetCard) { c.firmwareFaults.value++ })},
	{name: "a fatal PCIe error", status: health.Critical, words: "fatal_errors", slow: true, plant: withRecovery(func(c *fleetCard) { c.fatalBusErrors.value++ })},
	{name: "a bad riser", status: health.Warning, words: "correctable_errors", slow: true, plant: atOnce(func(c *fleetCard) { c.busErrorsPerSecond = 200 })},
	{name: "a dead fan", status: health.Critical, words: "is at 108 C", slow: true, lasts: true, plant: atOnce(func(c *fleetCard) { c.celsius = 108 })},
	{name: "a fading optic", status: health.Warning, words: "-8.5 dBm", slow: true, only: node.Ethernet, plant: atOnce(func(c *fleetCard) { c.rxPower = -8.5 })},
	{name: "a dirty fibre", status: health.Warning, words: "corrects", slow: true, only: node.Ethernet, plant: atOnce(func(c *fleetCard) { c.rawBER = 1e-4 })},
	{name: "a lost MTU", status: health.Warning, words: "has mtu 1024", slow: true, only: node.Ethernet, plant: atOnce(func(c *fleetCard) { c.mtu = 1024 })},
}
