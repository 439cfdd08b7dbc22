package health_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file is a ConnectX-7 of the made-up fleet, as the kernel and the collector show it.

// The counters of a card. Those from phyLinkDowns on are only there on Ethernet. On InfiniBand the
// carrier is that of IPoIB.
const (
	rxPackets = iota
	txPackets
	linkDowns
	symbolErrors
	txDiscards
	timeouts
	retriesExceeded
	relayed
	carrierDowns
	phyLinkDowns
	pauseTime
	pauseStorms
	fleetCounters
)

var fleetCounterKinds = [fleetCounters]node.Counter{
	rxPackets:       trafficField(schema.RxPackets),
	txPackets:       trafficField(schema.TxPackets),
	linkDowns:       trafficField(schema.LinkDowns),
	symbolErrors:    trafficField(schema.SymbolErrors),
	txDiscards:      trafficField(schema.TxDiscards),
	timeouts:        trafficField(schema.Timeouts),
	retriesExceeded: trafficField(schema.RetriesExceeded),
	carrierDowns:    trafficField(schema.CarrierDowns),
	relayed: {CounterInfo: &node.CounterInfo{
		CounterID: node.CounterID{Measurement: "rdma_counters", Name: "port_rcv_remote_physical_errors"},
		Meaning:   metric.Errors, Fault: metric.Relayed,
	}},
	pauseTime: {CounterInfo: &node.CounterInfo{
		CounterID: node.CounterID{Measurement: "rdma_pause", Name: "tx_duration_us", Netdev: "eth"}, Meaning: metric.OwnPauseTime,
	}},
	pauseStorms: {CounterInfo: &node.CounterInfo{
		CounterID: node.CounterID{Measurement: "rdma_ethtool", Name: "tx_pause_storm_error_events", Netdev: "eth"},
		Meaning:   metric.PauseStorms,
	}},
	phyLinkDowns: {CounterInfo: &node.CounterInfo{
		CounterID: node.CounterID{Measurement: "rdma_ethtool", Name: "link_down_events_phy", Netdev: "eth"},
		Meaning:   metric.LinkDowns,
	}},
}

func trafficField(f schema.TrafficField) node.Counter {
	return node.Counter{CounterInfo: &node.CounterInfo{
		CounterID: node.CounterID{Measurement: "rdma_traffic", Name: f.String()}, Meaning: f.Meaning(), Fault: f.Fault(),
	}}
}

// tally is a counter, with what the collector last read of it.
type tally struct {
	value int64
	last  node.Optional[int64]
}

func (c *tally) read() (rise node.Optional[int64]) {
	if c.last.Known && c.value >= c.last.Value {
		rise = node.Optional[int64]{Value: c.value - c.last.Value, Known: true}
	}
	c.last = node.Optional[int64]{Value: c.value, Known: true}
	return rise
}

// condition is what a fault can change about a card, and a repair puts back.
type condition struct {
	rate, symbolErrorRatio, resendShare, rawBER float64
	busErrorsPerSecond, celsius, rxPower        float64
	lanes, mtu                                  int
	memlockUsed                                 float64
	// bestRate bounds the rate, and paused is the share of a busy link's time for which it stops its switch.
	bestRate, paused float64
	memlockLimit     int64
	gids             string
	// These outlast a reboot: it has no cable or no module, is off the bus, or has only its Ethernet driver.
	cut, pulled, offBus, deviceless bool
	hung, lacksUverbs               bool
}

type fleetCard struct {
	node.Identity
	condition
	linkLayer string
	// registration is 0 while the kernel has no device for the card.
	registration uint64
	// unbound is on the bus without a driver, and unlisted is passed over by one poll.
	unbound, unlisted bool
	// These pass: it is in a pod, its netdev is set down, it is late, or a lock holds up its state.
	lent, setDown, late, locked bool
	state                       node.PortState
	failedQPs                   int64

	counters [fleetCounters]tally
	// These belong to the PCI function and to devlink, and so outlive a registration.
	busErrors, fatalBusErrors, firmwareFaults tally

	// What the collector has of it.
	identity *node.Identity
	details  []node.Detail
	slowRead time.Duration
}

func (c *fleetCard) isEthernet() bool { return c.linkLayer == node.Ethernet }

// becomeNew is what a new name, a new inode or a new process does to the collector.
func (c *fleetCard) becomeNew() {
	c.identity, c.details = nil, nil
	for i := range c.counters {
		c.counters[i].last.Known = false
	}
	c.busErrors.last.Known, c.fatalBusErrors.last.Known, c.firmwareFaults.last.Known = false, false, false
}

func (c *fleetCard) loseLink() {
	c.state = node.StateDown
	c.counters[carrierDowns].value++
	if c.isEthernet() {
		c.counters[phyLinkDowns].value++
	} else {
		c.counters[linkDowns].value++
	}
}

// flap is over before a poll can see it.
func (c *fleetCard) flap() {
	c.loseLink()
	c.state = node.StateActive
}

// run counts what some time brings.
func (c *fleetCard) run(random *rand.Rand, seconds, load float64) {
	c.busErrors.value += poisson(random, c.busErrorsPerSecond*seconds)
	if c.state != node.StateActive || c.cut || c.pulled {
		return
	}
	c.counters[pauseTime].value += int64(seconds * load * c.paused * 1e6)
	packets := seconds * (1 + load*c.rate/(8*4096)) // an idle link still has management traffic
	c.counters[rxPackets].value += int64(packets)
	c.counters[txPackets].value += int64(packets)
	c.counters[timeouts].value += poisson(random, packets*c.resendShare)
	c.counters[txDiscards].value += poisson(random, seconds*load/10)
	c.counters[symbolErrors].value += poisson(random, seconds*c.rate*c.symbolErrorRatio)
}

func poisson(random *rand.Rand, mean float64) (n int64) {
	if mean > 20 {
		return int64(mean)
	}
	for sum := random.ExpFloat64(); sum < mean; sum += random.ExpFloat64() {
		n++
	}
	return n
}

func (c *fleetCard) status(now time.Duration, at time.Time) *node.Device {
	if c.identity == nil {
		c.identity = new(c.Identity)
	}
	d := &node.Device{Details: c.details, Facts: node.Facts{
		Identity: c.identity, Registration: c.registration, Answered: !c.hung && !c.late && !c.locked,
		Uverbs: node.Optional[bool]{Value: !c.lacksUverbs, Known: true},
	}}
	if c.hung || c.late {
		return d
	}
	p := &node.Port{PortIdentity: c.Ports[0], Device: c.identity, LinkState: node.LinkState{State: c.state, PhysState: "LinkUp", Rate: min(c.rate, c.bestRate)}}
	d.Ports = []*node.Port{p}
	switch {
	case c.locked:
		d.Ended, p.LinkState = now+1, node.LinkState{}
	case c.state != node.StateDown && !c.cut && !c.pulled:
	case c.isEthernet() || c.pulled:
		p.LinkState = node.LinkState{State: node.StateDown, PhysState: node.PhysDisabled, SetDown: c.setDown}
	default:
		p.LinkState = node.LinkState{State: node.StateDown, PhysState: node.PhysPolling, Rate: 10e9}
	}
	if c.Virtual() {
		return d
	}
	p.Counters = slices.Clone(fleetCounterKinds[:])
	if !c.isEthernet() {
		p.Counters = p.Counters[:phyLinkDowns]
	}
	for i := range p.Counters {
		p.Counters[i].Value, p.Counters[i].Delta = c.counters[i].value, c.counters[i].read()
	}
	if full := &p.Counters[linkDowns]; full.Value >= 255 {
		full.Value, full.Saturated = 255, true
	}
	d.PCIePath = node.PCIePath{{PCIeLink: node.PCIeLink{Width: c.lanes, MaxWidth: 16, Speed: 32, MaxSpeed: 32}}}
	if c.failedQPs > 0 || c.memlockUsed > 0 || c.memlockLimit > 0 {
		d.Owners = []node.Owner{{
			Kind: node.ProcessOwner, Name: "train", Job: "8812", MemlockLimit: node.Some(cmp.Or(c.memlockLimit, 1<<40)),
			QueuePairs:       node.Optional[int64]{Value: 64, Known: true},
			FailedQueuePairs: node.Optional[int64]{Value: c.failedQPs, Known: true},
			MemlockUsed:      node.Optional[float64]{Value: c.memlockUsed, Known: true},
		}}
	}
	if c.details == nil || now-c.slowRead >= time.Minute {
		c.details, c.slowRead = c.readSlowly(), now
		for i := range c.details {
			c.details[i].Time = at
		}
		d.Details = slices.Clone(c.details)
		for i := range d.Details {
			d.Details[i].Fresh = true
		}
	}
	return d
}

func (c *fleetCard) readSlowly() []node.Detail {
	gauge := func(meaning metric.Meaning, value float64) node.Value {
		return node.Value{Field: metric.Float("", value), Meaning: meaning}
	}
	counter := func(name string, meaning metric.Meaning, c *tally) node.Value {
		return node.Value{Field: metric.Int(name, c.value), Meaning: meaning, Change: node.Change{Delta: c.read()}}
	}
	details := append(make([]node.Detail, 0, 6),
		node.Detail{Measurement: "rdma_pcie", Port: node.NoPort, Label: c.PCIAddress, Values: []node.Value{
			counter("correctable_errors", metric.BusErrorsCorrected, &c.busErrors),
			counter("fatal_errors", metric.BusErrorsFatal, &c.fatalBusErrors),
		}},
		node.Detail{Measurement: "rdma_firmware", Port: node.NoPort, Label: "fw_fatal", Values: []node.Value{
			counter("errors", metric.FirmwareErrors, &c.firmwareFaults),
		}},
		node.Detail{Measurement: "rdma_sensor", Port: node.NoPort, Label: "asic", Values: []node.Value{
			gauge(metric.Temperature, c.celsius), gauge(metric.TemperatureAlarm, 105),
		}})
	if !c.isEthernet() || c.state == node.StateDown {
		return details
	}
	return append(details,
		node.Detail{Measurement: "rdma_link", Port: 1, Netdev: "eth", Values: []node.Value{gauge(metric.BitErrorRate, c.rawBER)}},
		node.Detail{Measurement: "rdma_module", Port: 1, Netdev: "eth", Values: []node.Value{
			gauge(metric.RxPower, c.rxPower), gauge(metric.RxPowerLow, -8.9), gauge(metric.RxPowerHigh, 6.5),
		}},
		node.Detail{Measurement: "rdma_roce", Port: 1, Values: []node.Value{
			{Field: metric.Int("mtu", int64(c.mtu)), Meaning: metric.Setting},
			{Field: metric.Text("settings", fmt.Sprint(c.mtu)), Meaning: metric.Settings},
			{Field: metric.Text("gids", c.gids), Meaning: metric.GIDTable},
		}})
}
