// Package report tells what each port did over a span of time, and who was seen on its device.
// It never splits a port's figures among those users.
package report

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/cli/rail"
	"github.com/rdmastat/rdmastat/internal/host/boot"
	"github.com/rdmastat/rdmastat/internal/node"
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
	Number   int             `json:"number"`
	State    node.PortState  `json:"state"`
	Counters []counterSample `json:"counters"`

	bursts   map[kind]burst
	capacity float64
	railKind rail.Kind
}

type counterSample struct {
	counterID
	Kind      kind   `json:"kind"`
	Label     string `json:"label"`
	Backend   string `json:"backend"`
	Value     int64  `json:"value"`
	Saturated bool   `json:"saturated,omitempty"`

	// change is since the last sample.
	change node.Change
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
	pausedByPeer kind = "paused_by_peer_us"
	pausingPeer  kind = "pausing_peer_us"
)

// kinds lacks the changes of state, which each collector counts from 0.
var kinds = map[metric.Meaning]kind{
	metric.BytesIn: rxBytes, metric.BytesOut: txBytes, metric.PacketsIn: rxPackets, metric.PacketsOut: txPackets,
	metric.Errors: faults, metric.Congestion: congestion, metric.Pauses: pauses,
	metric.LinkDowns: linkDowns, metric.CarrierDowns: carrierDowns,
	metric.PeerPauseTime: pausedByPeer, metric.OwnPauseTime: pausingPeer,
}

var traffic = []kind{rxBytes, txBytes, rxPackets, txPackets}

// countsEvents is false for traffic and for time.
func (k kind) countsEvents() bool {
	return !slices.Contains(traffic, k) && k != pausedByPeer && k != pausingPeer
}

// Sampler takes the successive polls of one collector. Its zero value is ready.
type Sampler struct {
	command command
	// descendants were the command's in the last poll, and stay so when their parent ends.
	descendants map[node.Owner]bool
}

// Sample takes the next poll.
func (s *Sampler) Sample(f *node.Frame) Sample {
	sample := Sample{Host: f.Host, Time: f.Time, Clock: Clock{Uptime: f.Uptime}}
	descendants := map[node.Owner]bool{}
	for _, d := range f.Devices {
		if d.Management || d.LikelyManagement || d.Layout == node.Planes {
			continue
		}
		device := deviceSample{
			Name: d.Name, Registration: d.Registration, Answered: d.Answered && !d.Failing, AllUsers: d.Users.Complete,
			system: d.Users.SystemTraffic,
		}
		for _, u := range d.Users.Processes() {
			user := s.identify(u.Owner, descendants)
			user.Service = u.Role != node.JobRole
			device.Users = append(device.Users, user)
		}
		for _, p := range d.Links() {
			device.Ports = append(device.Ports, samplePort(p))
		}
		sample.Devices = append(sample.Devices, device)
	}
	s.descendants = descendants
	return sample
}

func samplePort(p *node.Port) portSample {
	port := portSample{
		Number: p.Number, State: p.State, bursts: burstsOf(p), capacity: p.Capacity, railKind: rail.KindOf(p),
	}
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
			Value: c.Value, Saturated: c.Saturated, change: c.Change,
		})
	}
	return port
}

// ReadClock reads the host's own clock, which unlike a collector's is the same in every process.
func ReadClock(host kernel.Host) (Clock, error) {
	id, age, err := boot.Read(host)
	return Clock{Boot: id, Uptime: age}, err
}
