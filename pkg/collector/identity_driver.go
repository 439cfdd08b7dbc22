package collector

import (
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
)

// driver looks for the software drivers first: older kernels hang them under the PCI device of
// their netdev, where they would pass for that card's own driver.
func (id identifier) driver(clues vendors.Clues) vendors.Driver {
	dev := id.dev
	parent := id.text(dev.Path + "/parent")
	siw := vendors.Lookup("siw")
	switch {
	case parent != "" || dev.NodeDesc == "rxe":
		dev.PCIAddress, dev.PCIPath, dev.Function, dev.Parent = "", "", "", parent
		return vendors.Lookup("rxe")
	case dev.NodeType == "rnic" && strings.HasPrefix(dev.NodeDesc, siw.Description):
		dev.PCIAddress, dev.PCIPath, dev.Function, dev.Parent = "", "", "", ""
		return siw
	}
	clues.Description = dev.NodeDesc
	return vendors.Identify(clues)
}

// table returns the driver's table as it holds for one of a device's ports.
func table(dev *Device, port Port, besidePhysical bool) vendors.Driver {
	place := vendors.Place{Ethernet: port.LinkLayer == Ethernet, Virtual: dev.Virtual(), BesidePhysical: besidePhysical}
	return vendors.Lookup(dev.Driver).At(place)
}

// isFunctionOf reports whether the device is a virtual function or a sub-function of another.
func (d *Device) isFunctionOf(physical *Device) bool {
	return d.Virtual() && physical.Function == "pf" && d.Parent != "" && d.Parent == physical.PCIAddress
}

// readsPhysical reports whether the device's physical function is among those that are read.
// In a guest or a pod it is not, and then the device alone can tell of the link's errors.
func (c *Collector) readsPhysical(dev *Device) bool {
	return dev.Virtual() && slices.ContainsFunc(c.devices, func(t *deviceState) bool {
		return t.session != nil && dev.isFunctionOf(t.session.device)
	})
}
