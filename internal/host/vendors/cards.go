package vendors

import "slices"

// FirmwareReporters are the devlink health reporters that count faults of the firmware, on every
// driver that has any. mlx5's tx and rx count stalled Ethernet queues, and its vnic counts nothing.
var FirmwareReporters = []string{"fw", "fw_fatal"}

// PCI classes, without their programming interface.
const (
	classEthernet   = 0x0200
	classInfiniBand = 0x0207
	classFabric     = 0x0208
	classSerialIB   = 0x0c06 // InfiniBand, on older cards
)

// cards are the RDMA cards that their class does not give away, by PCI vendor. A [Driver]'s ids
// will not do: they take in all its vendor's other NICs.
var cards = map[uint16][]Range{
	// ConnectX and BlueField
	0x15b3: {{0x1003, 0x1027}, {0x6340, 0x676e}, {0xa2d2, 0xa2df}},
	// BCM5741x, BCM5750x and BCM5760x
	0x14e4: {{0x16d6, 0x16d9}, {0x16e2, 0x16e3}, {0x1750, 0x1752}, {0x1760, 0x1763}},
	// EFA, with room for later generations
	0x1d0f: {{0xefa0, 0xefaf}},
	// E810 and Omni-Path
	0x8086: {{0x1591, 0x1593}, {0x1599, 0x159b}, {0x24f0, 0x24f1}},
}

// MayBeCard reports whether a PCI class is one that RDMA cards have.
func MayBeCard(class uint16) bool {
	return slices.Contains([]uint16{classEthernet, classInfiniBand, classFabric, classSerialIB}, class)
}

// IsFabricClass reports whether a PCI class is that of a card which is good for nothing but RDMA.
func IsFabricClass(class uint16) bool { return class == classInfiniBand || class == classSerialIB }

// AlwaysHasDevice reports whether a PCI driver's cards have an RDMA device unless something is broken.
// Other vendors' Ethernet cards are often run without their RDMA module.
func AlwaysHasDevice(bound string) bool { return bound == "mlx5_core" }

// IsCard reports whether a PCI function is known to be an RDMA card's, and not a virtual one. EFA is
// the exception: an instance has nothing else of the card, and attaches it only for RDMA.
func IsCard(class, vendor, device uint16) bool {
	driver := Identify(Clues{PCIVendor: vendor, PCIDevice: device})
	if driver.Name != "efa" && slices.Contains(driver.VFs, device) {
		return false
	}
	listed := slices.ContainsFunc(cards[vendor], func(r Range) bool { return r.First <= device && device <= r.Last })
	return IsFabricClass(class) || listed && MayBeCard(class)
}
