//go:build linux

package boot

// BusErrorPort is the virtio port on which the guest asks for a PCIe error, as a line with the
// number of a slot and a [BusError].
const BusErrorPort = "bus-errors"

// BusError is a PCIe error, as QEMU names it.
type BusError string

// The errors. A fatal one would leave the slot's card of no use to later tests.
const (
	CorrectableError BusError = "BAD_TLP"
	NonfatalError    BusError = "COMP_TIME"
)
