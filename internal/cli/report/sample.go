// Package report tells what each port did over a span of time, and who was seen on its device.
// It never splits a port's figures among those users.
package report

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/boot"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Sample is what a report needs of one poll. Its JSON is part of the format of a [Start].
type Sample struct {
	Host string    `json:"host"`
	Time time.Time `json:"time"`
	Clock
	Devices []deviceSample `json:"devices"`
}

// Answered reports whether every device did.
func (s Sample) Answered() bool {
	return !slices.ContainsFunc(s.Devices, func(d deviceSample) bool { return !d.Answered })
}

// Clock is a moment on a clock that never steps.
type Clock struct {
	// Boot names the boot that Uptime counts from. It is empty if both samples are one collector's.
	Boot   string        `json:"boot_id"`
	Uptime time.Duration `json:"uptime_ns"`
}

type deviceSample struct {
	Name         string `json:"name"`
	Registration uint64 `json:"registration"`
	Answered     bool   `json:"answered"`
	Users        []User `json:"users"`
	// AllUsers says that Users lacks none.
	AllUsers bool         `json:"all_users"`
	Ports    []portSample `json:"ports"`

	// system is about the time before the poll, and so of no use in a [Start].
	system bool
}

type portSample struct {
	Number   int                 `json:"number"`
	State    collector.PortState `json:"state"`
	Counters []counterSample     `json:"counters"`

	bursts map[kind]burst
}

type counterSample struct {
	counterID
	Kind      kind   `json:"kind"`
	Label     string `json:"label"`
	Backend   string `json:"backend"`
	Value     int64  `json:"value"`
	Saturated bool   `json:"saturated,omitempty"`

	// restarted says that the collector had no rise for it, in a poll that was not its first.
	restarted bool
	perSecond collector.Optional[float64]
}

type counterID struct {
	Measurement string `json:"measurement"`
	Name        string `json:"name"`
	Netdev      string `json:"netdev,omitempty"`
	Series      string `json:"series,omitempty"`
}

// kind is a [metric.Meaning] under a name that can be stored.
type kind string

const (
	rxBytes      kind = "rx_bytes"
	txBytes      kind = "tx_bytes"
	rxPackets    kind = "rx_packets"
	txPackets    kind = "tx_packets"
	faults       kind = "errors"
	congestion   kind = "congestion"
	pauses       kind = "pauses"
	linkDowns    kind = "link_downs"
	carrierDowns kind = "carrier_downs"
)

// kinds lacks the changes of state, which each collector counts from 0.
var kinds = map[metric.Meaning]kind{
	metric.BytesIn: rxBytes, metric.BytesOut: txBytes, metric.PacketsIn: rxPackets, metric.PacketsOut: txPackets,
	metric.Errors: faults, metric.Congestion: congestion, metric.Pauses: pauses,
	metric.LinkDowns: linkDowns, metric.CarrierDowns: carrierDowns,
}

var traffic = []kind{rxBytes, txBytes, rxPackets, txPackets}

// Sampler takes the successive polls of one collector. Its zero value is ready.
type Sampler struct {
	command command
	// descendants were the command's in the last poll, and stay so when their parent ends.
	descendants map[collector.Owner]bool
	polled      bool
}

// Sample takes the next poll.
func (s *Sampler) Sample(status *collector.Status) Sample {
	sample := Sample{Host: status.Host, Time: status.Time, Clock: Clock{Uptime: status.Uptime}}
	descendants := map[collector.Owner]bool{}
	for _, d := range status.Devices {
		if d.Management || d.LikelyManagement || d.Layout == collector.Planes {
			continue
		}
		device := deviceSample{
			Name: d.Name, Registration: d.Registration, Answered: d.Answered && !d.Failing, AllUsers: d.UsersComplete,
			system: d.SystemTraffic,
		}
		for _, owner := range d.Users {
			user := s.identify(owner, descendants)
			user.Service = slices.Contains(d.Services, owner)
			device.Users = append(device.Users, user)
		}
		for _, p := range d.Links() {
			device.Ports = append(device.Ports, s.samplePort(p))
		}
		sample.Devices = append(sample.Devices, device)
	}
	s.descendants, s.polled = descendants, true
	return sample
}

func (s *Sampler) samplePort(p *collector.PortStatus) portSample {
	port := portSample{Number: p.Number, State: p.State, bursts: burstsOf(p)}
	for _, c := range p.Counters {
		if kinds[c.Meaning] == "" {
			continue
		}
		label := c.String()
		if p.BondStatus != nil && c.Netdev != "" {
			label = c.Netdev + " " + label
		}
		port.Counters = append(port.Counters, counterSample{
			counterID: counterID(c.CounterID), Kind: kinds[c.Meaning], Label: label, Backend: c.Backend,
			Value: c.Value, Saturated: c.Saturated, restarted: s.polled && !c.Rise.Known, perSecond: c.PerSecond,
		})
	}
	return port
}

// ReadClock reads the host's own clock, which unlike a collector's is the same in every process.
func ReadClock(host kernel.Host) (Clock, error) {
	id, age, err := boot.Read(host)
	return Clock{Boot: id, Uptime: age}, err
}
