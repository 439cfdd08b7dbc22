package health_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file is a ConnectX-7 of the made-up fleet, as the kernel and the collector show it.

// The counters of a card. Those from phyLinkDowns on are only there on Ethernet.
const (
	rxPackets = iota
	txPackets
	linkDowns
	symbolErrors
	txDiscards
	timeouts
	retriesExceeded
	phyLinkDowns
	carrierDowns
	fleetCounters
)

var fleetCounterKinds = [fleetCounters]collector.Counter{
	rxPackets:       trafficField("rx_packets", metric.PacketsIn),
	txPackets:       trafficField("tx_packets", metric.PacketsOut),
	linkDowns:       trafficField("link_downs", metric.LinkDowns),
	symbolErrors:    trafficField("symbol_errors", metric.Errors),
	txDiscards:      trafficField("tx_discards", metric.Errors),
	timeouts:        trafficField("timeouts", metric.Errors),
	retriesExceeded: trafficField("retries_exceeded", metric.Errors),
	carrierDowns:    trafficField("carrier_downs", metric.CarrierDowns),
	phyLinkDowns: {
		CounterID: collector.CounterID{Measurement: "rdma_ethtool", Name: "link_down_events_phy", Netdev: "eth"},
		Meaning:   metric.LinkDowns,
	},
}

func trafficField(name string, meaning metric.Meaning) collector.Counter {
	return collector.Counter{CounterID: collector.CounterID{Measurement: "rdma_traffic", Name: name}, Meaning: meaning}
}

// tally is a counter, with what the collector last read of it.
type tally struct {
	value int64
	last  collector.Optional[int64]
}

func (c *tally) read() (rise collector.Optional[int64]) {
	if c.last.Known && c.value >= c.last.Value {
		rise = collector.Optional[int64]{Value: c.value - c.last.Value, Known: true}
	}
	c.last = collector.Optional[int64]{Value: c.value, Known: true}
	return rise
}

// condition is what a fault can change about a card, and a repair puts back.
type condition struct {
	rate, symbolErrorRatio, resendShare, rawBER float64
	busErrorsPerSecond, celsius, rxPower        float64
	lanes, mtu                                  int
	memlockUsed                                 float64
	hung, lacksUverbs                           bool
}

type fleetCard struct {
	collector.Device
	condition
	linkLayer string
	// registration is 0 while the kernel has no device for the card.
	registration uint64
	// unbound is on the bus without a driver, and unlisted is passed over by one poll.
	unbound, unlisted bool
	state             collector.PortState
	failedQPs         int64

	counters [fleetCounters]tally
	// These belong to the PCI function and to devlink, and so outlive a registration.
	busErrors, fatalBusErrors, firmwareFaults tally

	// What the collector has of it.
	identity *collector.Device
	details  []collector.Detail
	slowRead time.Duration
}

func (c *fleetCard) isEthernet() bool { return c.linkLayer == collector.Ethernet }

// becomeNew is what a new name, a new inode or a new process does to the collector.
func (c *fleetCard) becomeNew() {
	c.identity, c.details = nil, nil
	for i := range c.counters {
		c.counters[i].last.Known = false
	}
	c.busErrors.last.Known, c.fatalBusErrors.last.Known, c.firmwareFaults.last.Known = false, false, false
}

func (c *fleetCard) loseLink() {
	c.state = collector.StateDown
	if c.isEthernet() {
		c.counters[phyLinkDowns].value++
		c.counters[carrierDowns].value++
	} else {
		c.counters[linkDowns].value++
	}
}

// flap is over before a poll can see it.
func (c *fleetCard) flap() {
	c.loseLink()
	c.state = collector.StateActive
}

// run counts what some time brings.
func (c *fleetCard) run(random *rand.Rand, seconds, load float64) {
	c.busErrors.value += poisson(random, c.busErrorsPerSecond*seconds)
	if c.state != collector.StateActive {
		return
	}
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

func (c *fleetCard) status(now time.Duration) *collector.DeviceStatus {
	if c.identity == nil {
		c.identity = new(c.Device)
	}
	d := &collector.DeviceStatus{
		Device: c.identity, Registration: c.registration, Answered: !c.hung, Details: c.details,
		Uverbs: collector.Optional[bool]{Value: !c.lacksUverbs, Known: true},
	}
	if c.hung {
		return d
	}
	p := &collector.PortStatus{Port: c.Ports[0], Device: d, State: c.state, PhysState: "LinkUp", Rate: c.rate}
	d.Ports = []*collector.PortStatus{p}
	if c.state == collector.StateDown {
		p.PhysState, p.Rate = collector.PhysPolling, 10e9
		if c.isEthernet() {
			p.PhysState, p.Rate = collector.PhysDisabled, 0
		}
	}
	if c.Virtual() {
		return d
	}
	p.Counters = slices.Clone(fleetCounterKinds[:])
	if !c.isEthernet() {
		p.Counters = p.Counters[:phyLinkDowns]
	}
	for i := range p.Counters {
		p.Counters[i].Value, p.Counters[i].Rise = c.counters[i].value, c.counters[i].read()
	}
	d.PCIePath = collector.PCIePath{{PCIeLink: collector.PCIeLink{Width: c.lanes, MaxWidth: 16, Speed: 32, MaxSpeed: 32}}}
	if c.failedQPs > 0 || c.memlockUsed > 0 {
		d.Owners = []collector.Owner{{
			Kind: collector.ProcessOwner, Name: "train",
			QueuePairs:       collector.Optional[int64]{Value: 64, Known: true},
			FailedQueuePairs: collector.Optional[int64]{Value: c.failedQPs, Known: true},
			MemlockUsed:      collector.Optional[float64]{Value: c.memlockUsed, Known: true},
		}}
	}
	if c.details == nil || now-c.slowRead >= time.Minute {
		c.details, c.slowRead = c.readSlowly(), now
		d.Details = slices.Clone(c.details)
		for i := range d.Details {
			d.Details[i].Fresh = true
		}
	}
	return d
}

func (c *fleetCard) readSlowly() []collector.Detail {
	gauge := func(meaning metric.Meaning, value float64) collector.Value {
		return collector.Value{Field: metric.Float("", value), Meaning: meaning}
	}
	counter := func(name string, meaning metric.Meaning, c *tally) collector.Value {
		return collector.Value{Field: metric.Int(name, c.value), Meaning: meaning, Rise: c.read()}
	}
	details := append(make([]collector.Detail, 0, 6),
		collector.Detail{Measurement: "rdma_pcie", Port: collector.NoPort, Label: c.PCIAddress, Values: []collector.Value{
			counter("correctable_errors", metric.BusErrorsCorrected, &c.busErrors),
			counter("fatal_errors", metric.BusErrorsFatal, &c.fatalBusErrors),
		}},
		collector.Detail{Measurement: "rdma_firmware", Port: collector.NoPort, Label: "fw_fatal", Values: []collector.Value{
			counter("errors", metric.FirmwareErrors, &c.firmwareFaults),
		}},
		collector.Detail{Measurement: "rdma_sensor", Port: collector.NoPort, Label: "asic", Values: []collector.Value{
			gauge(metric.Temperature, c.celsius), gauge(metric.TemperatureAlarm, 105),
		}})
	if !c.isEthernet() || c.state == collector.StateDown {
		return details
	}
	return append(details,
		collector.Detail{Measurement: "rdma_link", Port: 1, Netdev: "eth", Values: []collector.Value{gauge(metric.BitErrorRate, c.rawBER)}},
		collector.Detail{Measurement: "rdma_module", Port: 1, Netdev: "eth", Values: []collector.Value{
			gauge(metric.RxPower, c.rxPower), gauge(metric.RxPowerLow, -8.9), gauge(metric.RxPowerHigh, 6.5),
		}},
		collector.Detail{Measurement: "rdma_roce", Port: 1, Values: []collector.Value{
			{Field: metric.Int("mtu", int64(c.mtu)), Meaning: metric.Setting},
			{Field: metric.Text("settings", fmt.Sprint(c.mtu)), Meaning: metric.Settings},
		}})
}
