package identity

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/pci"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// cards are the PCI functions of RDMA cards that have no RDMA device here.
type cards struct {
	unbound    []node.UnboundCard
	deviceless []node.DevicelessCard
	// addresses are those of all the cards' functions.
	addresses []string
}

// function is a PCI function of a known RDMA card.
type function struct {
	node.DevicelessCard
	class, vendor, device uint16
	hasDevice             bool
}

// findCards reads only what the kernel remembers of each function, so it wakes none. Without
// addresses it looks at the whole bus.
func findCards(ctx context.Context, host kernel.Host, addresses []string) (found cards) {
	if addresses == nil {
		entries, _ := host.ReadDir(pci.DevicesPath)
		for _, entry := range entries {
			addresses = append(addresses, entry.Name)
		}
	}
	var functions []function
	for _, address := range addresses {
		if ctx.Err() != nil {
			return cards{}
		}
		if f, ok := readFunction(host, address); ok {
			functions, found.addresses = append(functions, f), append(found.addresses, address)
		}
	}
	for _, f := range functions {
		// Under a bond or a multi-port eswitch, one function's device stands for the whole card.
		standsIn := func(other function) bool { return other.hasDevice && node.SameCard(other.PCIAddress, f.PCIAddress) }
		isPeer := func(peer function) bool { return peer.hasDevice && peer.vendor == f.vendor && peer.device == f.device }
		switch {
		case f.Driver == "":
			found.unbound = append(found.unbound, f.UnboundCard)
		case f.Lent || !slices.ContainsFunc(functions, standsIn):
			f.Expected = vendors.IsFabricClass(f.class) || slices.ContainsFunc(functions, isPeer)
			found.deviceless = append(found.deviceless, f.DevicelessCard)
		}
	}
	return found
}

func readFunction(host kernel.Host, address string) (f function, isCard bool) {
	directory := pci.DevicesPath + "/" + address + "/"
	number := func(file string) uint64 {
		text, _ := host.ReadFile(directory + file)
		n, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 0, 64)
		return n
	}
	f.class = uint16(number("class") >> 8)
	if !vendors.MayBeCard(f.class) {
		return f, false
	}
	_, virtualErr := host.Readlink(directory + "physfn")
	driver, driverErr := host.Readlink(directory + "driver")
	if !errors.Is(virtualErr, fs.ErrNotExist) || driverErr != nil && !errors.Is(driverErr, fs.ErrNotExist) {
		return f, false
	}
	f.PCIAddress, f.Driver = address, base(driver)

	// The directory is there for as long as the function has a device in any network namespace.
	devices, err := host.ReadDir(directory + "infiniband")
	if errors.Is(err, guard.ErrNotAsked) && f.Driver != "" && !isListed(host, directory) {
		return f, false // a recording of an earlier release cannot tell
	}
	f.hasDevice = len(devices) > 0
	f.Lent = err == nil && !f.hasDevice || strings.Contains(f.Driver, "vfio") || f.Driver == "pci-stub"

	// The ids come last, since a function that has just been removed lacks those links too.
	f.vendor, f.device = uint16(number("vendor")), uint16(number("device"))
	f.Vendor = vendors.Identify(vendors.Clues{PCIVendor: f.vendor, PCIDevice: f.device}).Vendor
	return f, f.device != 0 && vendors.IsCard(f.class, f.vendor, f.device)
}

// isListed reports whether a directory's listing is known, and so tells what it lacks.
func isListed(host kernel.Host, directory string) bool {
	_, err := host.ReadDir(strings.TrimSuffix(directory, "/"))
	return err == nil
}
