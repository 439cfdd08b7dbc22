package collector

import (
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
)

// driver looks for the software drivers first: older kernels hang them under the PCI device of
// their netdev, where they would pass for that card's own driver.
func (id identifier) driver(clues vendors.Clues) vendors.Driver {
	dev := id.dev
	software := ""
	if parent := id.text(dev.Path + "/parent"); parent != "" || dev.NodeDesc == "rxe" {
		software, dev.Parent = "rxe", parent
	} else if dev.NodeType == "rnic" &&
		(strings.HasPrefix(dev.NodeDesc, "Software iWARP") || strings.Contains(id.link(dev.Path), "/virtual/")) {
		software, dev.Parent = "siw", ""
	}
	if software != "" {
		dev.PCIAddress, dev.PCIPath, dev.Function = "", "", ""
		return vendors.Lookup(software)
	}
	return vendors.Identify(clues)
}
