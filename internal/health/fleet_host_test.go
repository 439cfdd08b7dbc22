package health_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
)

// This file is a host of the made-up fleet, and all that happens to one that is sound.

const (
	fleetWeek  = 7 * 24 * time.Hour
	fleetRails = 4
)

type fleetEvent struct {
	at     time.Duration
	happen func()
}

type fleetHost struct {
	// random makes the story, and chance the counts, so that the story is the same at any pace of polls.
	random, chance *rand.Rand
	now            time.Duration
	events         []fleetEvent
	// hours are those that have no episode yet.
	hours []int

	cards, rails []*fleetCard
	inodes       uint64
	load         float64

	boots          int
	booted, skew   time.Duration
	started        time.Duration // the daemon
	running, isNew bool
	// takenOut counts the rails that a firmware reset or an ifdown has taken out.
	takenOut int
	episodes map[string]int
}

// newFleetHost has four rails. A RoCE host also has a port without a cable, and two virtual functions.
func newFleetHost(seed uint64, number int, linkLayer string, episodes map[string]int) *fleetHost {
	h := &fleetHost{
		random: rand.New(rand.NewPCG(seed, uint64(number))), chance: rand.New(rand.NewPCG(^seed, uint64(number))),
		booted: -30 * 24 * time.Hour, running: true, isNew: true, episodes: episodes,
	}
	h.hours = h.random.Perm(int(fleetWeek / time.Hour))
	for i := range fleetRails + 3 {
		c := &fleetCard{linkLayer: linkLayer, state: node.StateDown, condition: h.soundCondition(), Identity: node.Identity{
			Name: fmt.Sprint("mlx5_", i), Driver: "mlx5", Model: "MT4129", FWVersion: "28.41.1000", Function: "pf",
			NodeGUID: fmt.Sprintf("0200:0000:%04x:%04x", number, i), PCIAddress: fmt.Sprintf("0000:%02x:00.0", 0x10+i),
			Ports: []node.PortIdentity{{Number: 1, LinkLayer: linkLayer}}, PortCount: 1,
		}}
		switch {
		case i < fleetRails:
			h.rails, c.state = append(h.rails, c), node.StateActive
			c.counters[linkDowns].value, c.counters[symbolErrors].value = h.random.Int64N(20), h.random.Int64N(5000)
		case !c.isEthernet():
			return h
		case i > fleetRails:
			c.Function, c.Parent = "vf", h.rails[0].PCIAddress
		}
		h.register(c)
		h.cards = append(h.cards, c)
	}
	return h
}

func (h *fleetHost) soundCondition() condition {
	magnitude := func(least, most float64) float64 { return least * math.Pow(most/least, h.random.Float64()) }
	return condition{
		bestRate: 400e9, paused: magnitude(1e-4, 0.25), gids: node.GIDsWithAddress,
		rate: 400e9, lanes: 16, mtu: 4096, celsius: 50 + 35*h.random.Float64(), rxPower: -4 + 7*h.random.Float64(),
		symbolErrorRatio: magnitude(1e-18, 1e-15), rawBER: magnitude(1e-11, 1e-6), resendShare: magnitude(1e-9, 1e-4),
		busErrorsPerSecond: magnitude(1e-6, 1e-2),
	}
}

func (h *fleetHost) between(least, most time.Duration) time.Duration {
	return least + time.Duration(h.random.Int64N(int64(most-least)))
}

func (h *fleetHost) seconds(least, most int) time.Duration {
	return h.between(time.Duration(least)*time.Second, time.Duration(most)*time.Second)
}

func (h *fleetHost) in(wait time.Duration, happen func()) {
	at := h.now + wait
	i, _ := slices.BinarySearchFunc(h.events, at+1, func(e fleetEvent, at time.Duration) int { return int(e.at - at) })
	h.events = slices.Insert(h.events, i, fleetEvent{at, happen})
}

// episode gives something an hour of its own.
func (h *fleetHost) episode(name string, times int, happen func()) {
	for range times {
		h.in(time.Duration(h.hours[0])*time.Hour+h.seconds(60, 300), happen)
		h.hours = h.hours[1:]
		h.episodes[name]++
	}
}

func (h *fleetHost) runUntil(end time.Duration) {
	for h.events[0].at <= end { // there is always the next job
		next := h.events[0]
		h.events = h.events[1:]
		h.count(next.at)
		next.happen()
	}
	h.count(end)
}

func (h *fleetHost) count(until time.Duration) {
	for _, c := range h.rails {
		c.run(h.chance, (until - h.now).Seconds(), h.load)
	}
	h.now = until
}

func (h *fleetHost) poll() *node.Frame {
	s := &node.Frame{Poll: node.Poll{
		Time: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(h.now + h.skew), Uptime: h.now - h.started,
		Boot: node.Boot{ID: fmt.Sprint("boot ", h.boots), Age: h.now - h.booted},
	}}
	for _, c := range h.cards {
		switch {
		case c.unlisted:
			c.unlisted = false
		case c.offBus:
		case c.lent || c.deviceless:
			s.Deviceless = append(s.Deviceless, node.DevicelessCard{
				UnboundCard: node.UnboundCard{PCIAddress: c.PCIAddress, Vendor: "mellanox"},
				Driver:      "mlx5_core", Lent: !c.deviceless, Expected: true,
			})
		case c.registration != 0:
			s.Devices = append(s.Devices, c.status(h.now, s.Time))
		case c.unbound:
			s.Unbound = append(s.Unbound, node.UnboundCard{PCIAddress: c.PCIAddress, Vendor: "mellanox"})
		}
	}
	return s
}

func (h *fleetHost) anyRail() *fleetCard { return h.rails[h.random.IntN(fleetRails)] }

func (h *fleetHost) register(c *fleetCard) {
	h.inodes++
	c.registration, c.unbound = h.inodes, false
	c.becomeNew()
}

// unbind resets the card, and so its counters.
func (h *fleetHost) unbind(c *fleetCard) {
	c.registration, c.unbound, c.state = 0, !c.Virtual(), node.StateDown
	c.counters, c.firmwareFaults = [fleetCounters]tally{}, tally{}
	c.counters[carrierDowns].value = 1 // the driver takes the carrier away as it loads
}

// bindAll loads the driver within so many seconds. Virtual functions are made after their card.
func (h *fleetHost) bindAll(least, most int, railIsUp func()) {
	for _, c := range h.cards {
		wait := h.seconds(least, most)
		if c.Virtual() {
			wait += time.Duration(most) * time.Second
		}
		h.in(wait, func() { h.bringUp(c, railIsUp) })
	}
}

// bringUp takes up to 8 minutes. The link trains with errors, and may first flap or run at half its rate.
func (h *fleetHost) bringUp(c *fleetCard, done func()) {
	h.register(c)
	if !slices.Contains(h.rails, c) {
		return
	}
	wait := h.seconds(15, 300)
	for range h.random.IntN(5) {
		h.in(wait, func() {
			c.state, c.rate = node.StateActive, float64(1+h.random.IntN(2))*200e9
			c.counters[symbolErrors].value += h.random.Int64N(3000)
		})
		wait += h.seconds(2, 10)
		h.in(wait, c.loseLink)
		wait += h.seconds(5, 20)
	}
	if !c.isEthernet() {
		h.in(wait, func() { c.state = node.StateInit })
		wait += h.seconds(2, 60) // for the subnet manager's next sweep
	}
	h.in(wait, func() {
		c.state, c.rate = node.StateActive, 400e9
		done()
	})
}

func (h *fleetHost) startDaemon() {
	h.running, h.isNew, h.started = true, true, h.now
	for _, c := range h.cards {
		c.becomeNew()
	}
}

// reboot ends the daemon before the links, as the service is ordered after network.target.
func (h *fleetHost) reboot() {
	h.running = false
	h.in(h.seconds(120, 600), func() {
		h.boots, h.booted, h.load = h.boots+1, h.now, 0
		for i, c := range h.cards {
			h.unbind(c)
			c.Name, c.busErrors, c.fatalBusErrors = fmt.Sprint("mlx5_", i), tally{}, tally{}
		}
		h.bindAll(10, 90, func() {})
		h.in(h.seconds(20, 60), h.startDaemon)
	})
}

// updateFirmware takes effect at a reboot, or at a reset of each card in the running host.
func (h *fleetHost) updateFirmware() {
	for _, c := range h.cards {
		c.FWVersion = "28.43.1014"
	}
	if h.random.IntN(2) == 0 {
		h.reboot()
		return
	}
	h.takenOut = fleetRails
	for _, c := range h.cards {
		h.unbind(c)
	}
	h.bindAll(12, 60, func() { h.takenOut-- })
}

// runJobs kills one job in seven. Its peers retry until they give up, and their queue pairs fall into ERR.
func (h *fleetHost) runJobs() {
	h.load = h.random.Float64()
	h.in(h.between(time.Hour, 12*time.Hour), func() {
		h.load = 0
		h.episodes["job"]++
		if h.random.IntN(7) == 0 {
			h.episodes["killed job"]++
			for _, c := range h.rails {
				c.failedQPs = 1 + h.random.Int64N(64)
				c.counters[retriesExceeded].value += c.failedQPs
				c.counters[timeouts].value += 7 * c.failedQPs
				h.in(15*time.Second, func() { c.failedQPs = 0 })
			}
		}
		h.in(h.seconds(20, 3600), h.runJobs)
	})
}

// runPods moves a virtual function's device into a pod's namespace, and back.
func (h *fleetHost) runPods(vf *fleetCard) {
	h.in(h.between(time.Minute, 24*time.Hour), func() {
		h.episodes["pod"]++
		vf.registration = 0
		h.in(h.between(time.Second, 12*time.Hour), func() {
			if h.rails[0].registration != 0 {
				h.register(vf)
			}
			h.runPods(vf)
		})
	})
}

func (h *fleetHost) planNoise() {
	h.runJobs()
	for _, c := range h.cards {
		if c.Virtual() {
			h.runPods(c)
		}
	}
	h.episode("reboot", h.random.IntN(4), h.reboot)
	h.episode("firmware update", 1, h.updateFirmware)
	h.episode("daemon restart", 3, func() {
		h.running = false
		h.in(h.seconds(1, 600), h.startDaemon)
	})
	h.episode("counter clear", 3, func() {
		for _, c := range h.rails {
			for i := rxPackets; i <= txDiscards; i++ { // perfquery -R reaches no hardware counter
				c.counters[i].value = 0
			}
		}
	})
	h.episode("rename", 2, func() {
		c := h.anyRail()
		// A poll that has listed the old name drops the device, and only the next finds the new one.
		c.Name, c.unlisted = c.Name+"r", h.random.IntN(2) == 0
		c.becomeNew()
	})
	h.episode("clock step", 2, func() { h.skew = h.between(-48*time.Hour, 48*time.Hour) })
	h.episode("late poll", 1, func() {
		c := h.anyRail()
		c.late = true
		h.in(fleetInterval, func() { c.late = false })
	})
	h.episode("netdev tuning", 1, func() {
		for _, c := range h.rails {
			c.counters[carrierDowns].value += 3 // the MTU, the rings and the channels; or a new LID for IPoIB
		}
	})
	h.episode("card in a pod", 1, func() {
		c := h.anyRail()
		c.lent = !c.hung // no driver could let go of that
		h.in(h.seconds(20, 3000), func() {
			c.lent = false
			h.register(c)
		})
	})
	if !h.rails[0].isEthernet() {
		h.episode("damage further up", 1, func() { h.anyRail().counters[relayed].value += 5000 })
		return
	}
	h.episode("three ifdowns", 1, func() {
		c := h.anyRail()
		for i := range 3 {
			h.in(time.Duration(i)*5*time.Minute, func() { h.setDown(c) })
		}
	})
	h.episode("RTNL held", 1, func() {
		for _, c := range h.rails {
			c.locked = true
			h.in(fleetInterval, func() { c.locked = false })
		}
	})
}

// setDown takes the link with it, which the card counts too.
func (h *fleetHost) setDown(c *fleetCard) {
	c.loseLink()
	c.setDown = true
	h.takenOut++
	h.in(h.seconds(15, 60), func() {
		c.setDown = false
		h.in(h.seconds(2, 15), func() { c.state, h.takenOut = node.StateActive, h.takenOut-1 })
	})
}
