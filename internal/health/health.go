// Package health judges a host from its frames, and remembers what it has seen.
//
// An [Engine] first takes each frame into its memory, and then holds the frame and the memory against
// the rules.
package health

import (
	"fmt"
	"slices"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
)

// The parts of a verdict.
type (
	Status  = node.Status
	Finding = node.Finding
	Kind    = node.Check
)

// The statuses.
const (
	OK       = node.OK
	Warning  = node.Warning
	Critical = node.Critical
	Unknown  = node.Unknown
)

// The checks.
const (
	State     Kind = "state"     // a port is not active, or a member of its bond is down
	Rate      Kind = "rate"      // a port is slower than expected
	Siblings  Kind = "siblings"  // a port is slower than others of its model
	Slowed    Kind = "slowed"    // a port is slower than it was
	Flaps     Kind = "flaps"     // the link went down
	Errors    Kind = "errors"    // errors rose past their limit
	Saturated Kind = "saturated" // counters are stuck at their maximum
	BER       Kind = "ber"       // the link corrects too many bits
	Optics    Kind = "optics"    // a lane's power is near the module's limit
	Settings  Kind = "settings"  // a rail's RoCE settings differ from the others'

	Answer   Kind = "answer"   // a device did not answer, or is gone
	PCIe     Kind = "pcie"     // a PCIe link is below what its ends can do
	Bus      Kind = "bus"      // a PCIe link had errors
	Heat     Kind = "heat"     // a chip or module is near its limit
	Firmware Kind = "firmware" // the firmware reported a fault
	Version  Kind = "version"  // the firmware is not the one expected
	Uverbs   Kind = "uverbs"   // no program can open the device
	QPs      Kind = "qps"      // a process has queue pairs in ERR
	Memlock  Kind = "memlock"  // a process can pin little more memory

	Ports      Kind = "ports"      // too few ports are active
	Driver     Kind = "driver"     // a card has no driver
	Visibility Kind = "visibility" // something could not be examined
)

// Optional names the checks that can be skipped. Without the others, a dead host could pass.
func Optional() (names []string) {
	for _, kind := range []Kind{
		State, Siblings, Slowed, PCIe, Saturated, Errors, Flaps, QPs,
		BER, Optics, Settings, Bus, Heat, Firmware, Version, Uverbs, Memlock, Driver,
	} {
		names = append(names, string(kind))
	}
	return names
}

// CheckSkip returns an error unless name is that of an optional check.
func CheckSkip(name string) error {
	if !slices.Contains(Optional(), name) {
		return fmt.Errorf("%.64q is not a check that can be skipped; %s", name, option.Suggest(name, Optional()))
	}
	return nil
}
