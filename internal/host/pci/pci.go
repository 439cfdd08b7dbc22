// Package pci tells from sysfs where a function sits: its slot, its nearest GPU and what lies between.
package pci

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// DevicesPath has an entry for each function.
const DevicesPath = "/sys/bus/pci/devices"

// IsAddress reports whether a name is like 0000:3b:00.0.
func IsAddress(name string) bool {
	n := len(name)
	return n >= 12 && name[n-8] == ':' && name[n-5] == ':' && name[n-2] == '.' &&
		strings.Trim(name, "0123456789abcdef:.") == ""
}

// Function is one with its place in the tree.
type Function struct {
	Address string

	host      kernel.Host
	directory string
	// bridges are the directories of those above it, from its root port down.
	bridges []string
	// flat says that its place tells nothing: it is on a root bus, or its root port is a hypervisor's.
	flat bool
}

// Locate finds a function from a link to it or to something beneath it.
func Locate(host kernel.Host, link, address string) (f Function, found bool) {
	target, _ := host.Readlink(link)
	above, _, found := strings.Cut(path.Join(path.Dir(link), target)+"/", "/"+address+"/")
	if !found || !strings.HasPrefix(above, "/sys/devices/") {
		return Function{}, false
	}
	f = Function{Address: address, host: host, directory: above + "/" + address}
	for ; IsAddress(path.Base(above)); above = path.Dir(above) {
		f.bridges = append(f.bridges, above)
	}
	slices.Reverse(f.bridges)
	if len(f.bridges) > 0 {
		f.flat = isEmulated(host, f.bridges[0])
	} else {
		f.flat = strings.HasPrefix(address, strings.TrimPrefix(path.Base(above), "pci")+":")
	}
	return f, true
}

func isEmulated(host kernel.Host, rootPort string) bool {
	const qemu, vmware, amazon, intel, ioh3420 = 0x1b36, 0x15ad, 0x1d0f, 0x8086, 0x3420
	vendor := number(host, rootPort+"/vendor")
	return vendor == qemu || vendor == vmware || vendor == amazon ||
		vendor == intel && number(host, rootPort+"/device") == ioh3420
}

// Slot returns the firmware's name for the slot that holds the function, or "".
func (f Function) Slot() string {
	if f.flat {
		return ""
	}
	const slotsPath = "/sys/bus/pci/slots"
	entries, _ := f.host.ReadDir(slotsPath)
	slots := map[string]string{}
	for _, e := range slices.Backward(entries) { // the kernel calls a second of one name "3-1"
		slots[readText(f.host, slotsPath+"/"+e.Name+"/address")] = e.Name
	}
	slotOf := func(directory string) string {
		device, _, _ := strings.Cut(path.Base(directory), ".")
		return slots[device]
	}
	if slot := slotOf(f.directory); slot != "" {
		return slot
	}
	if label := readText(f.host, f.directory+"/label"); label != "" {
		return label
	}
	// A card may have a switch of its own.
	for _, bridge := range slices.Backward(f.bridges) {
		if slot := slotOf(bridge); slot != "" {
			return slot
		}
	}
	return ""
}

// IOMMU returns the type of the function's group, "off" if it has none, or "" if that cannot be told.
func (f Function) IOMMU() string {
	if mode := readText(f.host, f.directory+"/iommu_group/type"); mode != "" || f.flat {
		return mode // a guest without a group is still behind its host's IOMMU
	}
	_, groupErr := f.host.Readlink(f.directory + "/iommu_group")
	if !errors.Is(groupErr, fs.ErrNotExist) {
		return ""
	}
	if _, err := f.host.ReadDir("/sys/kernel/iommu_groups"); err != nil {
		return ""
	}
	return "off"
}

func readText(host kernel.Host, file string) string {
	const longest = 128
	content, _ := host.ReadFile(file)
	return strings.TrimSpace(string(content[:min(len(content), longest)]))
}

// number returns -1 for none, as numa_node does.
func number(host kernel.Host, file string) int64 {
	n, err := strconv.ParseInt(readText(host, file), 0, 64)
	if err != nil {
		return -1
	}
	return n
}
