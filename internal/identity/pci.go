package identity

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/limit"
	"github.com/rdmastat/rdmastat/internal/host/pci"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
)

// locate finds the device's place on the PCI bus, and what that tells about its driver.
func (id identifier) locate() vendors.Clues {
	dev := id.dev
	parent := dev.Path + "/device"
	target := id.link(parent)
	// A sub-function hangs from an auxiliary device, one level below its PCI function.
	subFunction := strings.Contains(base(target), ".sf.")
	pci := parent
	if subFunction {
		pci += "/.."
	}
	uevent := id.raw(pci+"/uevent", limit.FileSize)
	clues := vendors.Clues{
		Name:      dev.Name,
		Bound:     cmp.Or(base(id.link(pci+"/driver")), ueventValue(uevent, "DRIVER")),
		PCIVendor: pciID(id.text(pci + "/vendor")),
		PCIDevice: pciID(id.text(pci + "/device")),
	}
	place := id.link(dev.Path)
	dev.PCIAddress = cmp.Or(ueventValue(uevent, "PCI_SLOT_NAME"), lastPCIAddress(target), lastPCIAddress(place))
	if clues.PCIVendor == 0 && dev.PCIAddress == "" {
		return clues
	}
	if node, err := strconv.Atoi(id.text(pci + "/numa_node")); err == nil && node >= 0 {
		dev.NUMANode = strconv.Itoa(node)
	}

	dev.Function, dev.PCIPath = "pf", pci
	switch physical := id.link(pci + "/physfn"); {
	case subFunction:
		dev.Function, dev.Parent = "sf", dev.PCIAddress
	case physical != "":
		dev.Function, dev.Parent, dev.PCIPath = "vf", base(physical), pci+"/physfn"
	case slices.Contains(vendors.Identify(clues).VFs, clues.PCIDevice):
		// In a guest the physical function, and so the link, is out of sight.
		dev.Function, dev.PCIPath = "vf", ""
		return clues
	default:
		dev.HasVFs = id.link(pci+"/virtfn0") != "" // reading sriov_numvfs would take the device's lock
	}
	dev.PCIBridges = bridges(path.Join(ClassPath, place), dev.PCIAddress)
	return clues
}

// bridges lists the PCI directories above a function's, which is somewhere in the given path.
func bridges(directory, function string) (directories []string) {
	above, _, found := strings.Cut(directory, "/"+function+"/")
	for found && strings.HasPrefix(above, "/sys/") && pci.IsAddress(path.Base(above)) {
		directories, above = append(directories, above), path.Dir(above)
	}
	return directories
}

func ueventValue(uevent, key string) string {
	for line := range strings.Lines(uevent) {
		if value, ok := strings.CutPrefix(line, key+"="); ok && len(value) < maxTagLen {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func pciID(text string) uint16 {
	n, err := strconv.ParseUint(strings.TrimPrefix(text, "0x"), 16, 16)
	if err != nil {
		return 0
	}
	return uint16(n)
}

// lastPCIAddress finds the last element such as 0000:3b:00.0 in a path.
func lastPCIAddress(path string) string {
	for _, name := range slices.Backward(strings.Split(path, "/")) {
		if pci.IsAddress(name) {
			return name
		}
	}
	return ""
}
