package identity

import (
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
