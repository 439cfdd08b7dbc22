//go:build linux

package fleet

import "time"

// Step is the time between polls.
const Step = 30 * time.Second

const polls = 120

// Begin and End are the times of the first and the last poll.
var (
	Begin = time.Date(2026, 1, 1, 1, 0, 0, 0, time.UTC)
	End   = Begin.Add((polls - 1) * Step)
)

// Kind is a kind of fault.
type Kind string

// The kinds that are planted.
const (
	SlowLink       Kind = "slow link"       // back from one flap at half its rate, with a cable error and 10 symbol errors a second
	FlappingLink   Kind = "flapping link"   // down and up again between two polls, every 4 minutes
	CutLink        Kind = "cut link"        // down for good
	DeadHost       Kind = "dead host"       // no more points, and scrapes fail
	DeadCollector  Kind = "dead collector"  // the same, on the host with the cut link
	StuckCollector Kind = "stuck collector" // no more points, and scrapes get the last page
	OddFirmware    Kind = "odd firmware"    // on one card
	PauseStorm     Kind = "pause storm"     // the host pauses its switch for 90% of the time
	IdleRail       Kind = "idle rail"       // sends 2 Gb/s, where the others send 320
)

// Fault is something that is wrong from a time after Begin until End.
type Fault struct {
	Kind Kind
	// Device and Port are empty where the fault is wider.
	Host, Device, Port string
	After              time.Duration
}

// Faults are all that is wrong with the fleet.
var Faults = []Fault{
	{SlowLink, "slow", "mlx5_2", "1", 30 * time.Minute},
	{FlappingLink, "flapping", "mlx5_1", "1", 20 * time.Minute},
	{CutLink, "crashed", "mlx5_0", "1", 15 * time.Minute},
	{DeadCollector, "crashed", "", "", 40 * time.Minute},
	{DeadHost, "dead", "", "", 40 * time.Minute},
	{StuckCollector, "stuck", "", "", 40 * time.Minute},
	{OddFirmware, "odd", "mlx5_1", "", 0},
	{PauseStorm, "storm", "mlx5_3", "1", 30 * time.Minute},
	{IdleRail, "storm", "mlx5_2", "1", 10 * time.Minute},
}

// What happens to some hosts that is not their fault.
var (
	// Victims run out of retries on mlx5_1 at each flap of the flapping link.
	Victims = []string{Peer, Pods, "odd", "storm"}
	// Killed have their job killed after 2 minutes. It leaves failed work requests on mlx5_2, and for 8
	// minutes its queue pairs in ERR.
	Killed = []string{"stuck", "flapping"}
)

const (
	// Paused is paused by the fabric for half of the time, while the pause storm lasts.
	Paused = Peer
	// Quiet sends nothing on mlx5_2, and 1 Gb/s on its other rails.
	Quiet = "dead"
)

// The hosts without a fault.
const (
	// Healthy is what [Fleet.Multiply] copies.
	Healthy = "healthy"
	// Peer shares SlowJob with the slow link's host.
	Peer = "peer"
	// Updated resets all its cards after 20 minutes, to go from an older firmware to the fleet's. They are
	// gone for a minute, and have no link for another half.
	Updated = "updated"
	// Pods has pods that come and go on virtual functions. Between pods, one function is left without a
	// link and the other is unregistered.
	Pods = "pods"
)

// SlowJob runs on the slow link's host and on Peer, and its traffic halves with that link's rate.
// OtherJob runs on all others but Pods.
const (
	SlowJob  = "8812"
	OtherJob = "8813"
)

// Hosts are the names of all hosts. Each has the InfiniBand devices mlx5_0 to mlx5_2, and mlx5_3 with
// RoCE on eth0. In Prometheus, a host's name is its label host, and its instance is that with ":19879".
// The cable of mlx5_N leads to the switch leafN, at the port whose number is the host's place here, from 1.
var Hosts = []string{Healthy, Peer, Updated, Pods, "slow", "flapping", "crashed", "dead", "stuck", "odd", "storm"}

// The firmware of most cards, of Updated's before its reset, and of the odd card.
const (
	UsualFirmware = "28.41.1000"
	olderFirmware = "28.41.0900"
	oddFirmware   = "28.37.1014"
)

// input is how every host is configured, but for the name of its fabric_file.
const input = `
[[inputs.rdmastat]]
  timeout = "1m"
  backend.topology.fabric_file = %q
  [inputs.rdmastat.backend.nldev]
    owner_tags = ["comm", "job_id", "pod_name", "pod_namespace"]
    usage = true
  [[inputs.rdmastat.health.expect]]
    name = "cards"
    match = ["mlx5_[0-3]"]
    ports = 4
    fw_version = ["28.41.*"]
`

// planted returns a host's fault of some kind.
func planted(host string, kind Kind) (Fault, bool) {
	for _, f := range Faults {
		if f.Host == host && f.Kind == kind {
			return f, true
		}
	}
	return Fault{}, false
}

// pollsOf says how many polls a host makes.
func pollsOf(host string) int {
	for _, kind := range []Kind{DeadHost, DeadCollector, StuckCollector} {
		if f, ok := planted(host, kind); ok {
			return int(f.After / Step)
		}
	}
	return polls
}
