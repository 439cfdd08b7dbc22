package fakehost

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
)

const class = "/sys/class/infiniband/"

// Card describes a kind of device. The constructors in cards.go return real ones.
type Card struct {
	// Bound is the driver of the PCI function, and empty for a software device.
	Bound                string
	PCIVendor, PCIDevice uint16
	NodeType             string
	Protocol             string // as netlink has it
	// Files are further files of the device.
	Files map[string]string

	Ports           int
	LinkLayer, Rate string
	// Netdev is the first Ethernet port's netdev.
	Netdev string
	// The names under counters/, the port's hw_counters/ and the device's. All start at 0.
	Standard, Hardware, DeviceHardware []string
}

// Device is a staged device.
type Device struct {
	Card
	// Name changes only with Rename. PCIPath is the parent's directory.
	Name, PCIPath string

	host      *Host
	index     uint32
	directory string
	objects   map[Table][]Object
	// parent is an SMI device's, and portNetdevs are those that only netlink names.
	parent      *Device
	portNetdevs []string
}

// Add stages a device with active ports.
func (h *Host) Add(name string, card Card) *Device { return h.add(name, card, nil) }

func (h *Host) add(name string, card Card, parent *Device) *Device {
	d := &Device{Card: card, Name: name, host: h, parent: parent, objects: map[Table][]Object{}}
	h.locked(func() { d.index, h.nextIndex = h.nextIndex, h.nextIndex+1 })
	d.directory = "/devices/virtual/infiniband/" + name
	if parent != nil {
		d.attach(parent.PCIPath)
	} else if card.Bound != "" {
		d.addPCI()
	}
	d.register()
	return d
}

// Register brings a PCI device back after Unregister, as a reset of its firmware does. Its counters
// start anew, and it has no objects.
func (d *Device) Register() {
	d.host.locked(func() { clear(d.objects) })
	d.attach(d.PCIPath)
	d.register()
}

func (d *Device) register() {
	h, card := d.host, d.Card
	h.Mkdir("/sys" + d.directory)
	h.Link(class+d.Name, "../.."+d.directory)

	d.Set("node_type", cmp.Or(card.NodeType, "1: CA"))
	d.Set("node_guid", d.guid())
	d.Set("sys_image_guid", d.guid())
	for path, value := range card.Files {
		d.Set(path, value)
	}
	d.addCounters("hw_counters/", card.DeviceHardware)
	for port := 1; port <= max(card.Ports, 1); port++ {
		d.addPort(port)
	}
	h.locked(func() { h.devices = append(h.devices, d) })
}

func (d *Device) guid() string { return fmt.Sprintf("0200:0000:0000:%04x", d.index+1) }

func (d *Device) addPCI() {
	h := d.host
	address := fmt.Sprintf("%04x:%02x:00.0", d.index/128, d.index%128+0x10)
	d.attach("/sys/devices/pci0000:00/" + address)
	h.addPCIeLink(d.PCIPath)
	h.Mkdir("/sys/bus/pci/drivers/" + d.Bound)
	h.Link(d.PCIPath+"/driver", "../../../bus/pci/drivers/"+d.Bound)
	for name, value := range map[string]any{
		"vendor": fmt.Sprintf("%#04x", d.PCIVendor), "device": fmt.Sprintf("%#04x", d.PCIDevice), "numa_node": 0,
	} {
		h.Write(d.PCIPath+"/"+name, value)
	}
}

func (d *Device) attach(function string) {
	d.PCIPath, d.directory = function, strings.TrimPrefix(function, "/sys")+"/infiniband/"+d.Name
	d.host.Link("/sys"+d.directory+"/device", "../../../"+path.Base(function))
}

func (d *Device) addPort(port int) {
	directory := fmt.Sprintf("ports/%d/", port)
	lid, smLID := "0x0", "0x0"
	if d.LinkLayer == "InfiniBand" {
		lid, smLID = fmt.Sprintf("%#x", 0x20+d.index), "0x1"
	}
	for name, value := range map[string]string{
		"link_layer": d.LinkLayer, "rate": d.Rate, "state": "4: ACTIVE", "phys_state": "5: LinkUp",
		"lid": lid, "sm_lid": smLID, "gids/0": fmt.Sprintf("fe80:0000:0000:0000:0200:0000:%04x:%04x", port, d.index+1),
	} {
		d.Set(directory+name, value)
	}
	d.addCounters(directory+"counters/", d.Standard)
	d.addCounters(directory+"hw_counters/", d.Hardware)
	if port == 1 && d.Netdev != "" {
		d.Set(directory+"gid_attrs/ndevs/0", d.Netdev)
		d.host.Write("/sys/class/net/"+d.Netdev+"/carrier_down_count", 0)
		if d.Bound != "" {
			d.Set("device/net/"+d.Netdev+"/dev_port", 0)
		}
	}
}

func (d *Device) addCounters(directory string, names []string) {
	for _, name := range names {
		d.Set(directory+name, 0)
	}
	if len(names) > 0 && strings.HasSuffix(directory, "hw_counters/") {
		d.Set(directory+"lifespan", 10)
	}
}

// Path returns the path on the host of one of the device's files.
func (d *Device) Path(file string) string { return class + d.Name + "/" + file }

// Set writes one of the device's files. Netlink's answers follow the files.
func (d *Device) Set(file string, value any) { d.host.Write(d.Path(file), value) }

// Rename is like rdma dev set NAME name.
func (d *Device) Rename(name string) {
	must(os.Rename(d.host.Root+class+d.Name, d.host.Root+class+name))
	d.host.locked(func() { d.Name = name })
}

// Unregister removes the device.
func (d *Device) Unregister() {
	d.HideFromNetlink()
	// The link is kept aside, or ext4 would give its inode to the next one, which sysfs never does.
	aside, err := os.MkdirTemp(d.host.Root, "unregistered")
	must(err)
	must(os.Rename(d.host.Root+class+d.Name, aside+"/link"))
	d.host.Remove("/sys" + d.directory)
	_ = os.Remove(d.host.Root + "/sys" + path.Dir(d.directory)) // as in the kernel, it goes with its last device
}

// HideFromNetlink leaves the device to sysfs.
func (d *Device) HideFromNetlink() {
	h := d.host
	h.locked(func() { h.devices = slices.DeleteFunc(h.devices, func(other *Device) bool { return other == d }) })
}

// SetObjects replaces the device's objects of one kind.
func (d *Device) SetObjects(table Table, objects ...Object) {
	d.host.locked(func() { d.objects[table] = objects })
}

func (d *Device) read(file string) string {
	content, _ := d.host.Host.ReadFile("/sys" + d.directory + "/" + file)
	return strings.TrimSpace(string(content))
}
