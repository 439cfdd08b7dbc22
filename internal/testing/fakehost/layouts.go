package fakehost

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
)

const netClass = "/sys/class/net/"

// AddNetdev stages a netdev with a link of so many Mb/s, under a PCI function's directory or, with "", none.
func (h *Host) AddNetdev(function, name string, speed int) {
	directory := "/sys/devices/virtual/net/" + name
	if function != "" {
		directory = function + "/net/" + name
		h.Link(directory+"/device", "../..")
	}
	h.Mkdir(directory)
	h.Remove(netClass + name)
	h.Link(netClass+name, "../.."+strings.TrimPrefix(directory, "/sys"))
	for file, value := range map[string]any{
		"uevent": "INTERFACE=" + name, "dev_port": 0, "flags": "0x1003", "operstate": "up", "speed": speed,
		"carrier_changes": 0, "carrier_down_count": 0,
	} {
		h.Write(directory+"/"+file, value)
	}
}

// SetLink gives a netdev a link of so many Mb/s, or with -1 takes it away.
func (h *Host) SetLink(name string, speed int) {
	directory, operstate := netClass+name+"/", "up"
	increment := func(file string) {
		content, err := os.ReadFile(h.Root + directory + file)
		must(err)
		var n int
		_, err = fmt.Sscan(string(content), &n)
		must(err)
		h.Write(directory+file, n+1)
	}
	if speed < 0 {
		operstate = "down"
		increment("carrier_down_count")
	}
	increment("carrier_changes")
	h.Write(directory+"operstate", operstate)
	h.Write(directory+"speed", speed)
}

// AddBond stages a bond of staged netdevs. Its mode is as in sysfs: "active-backup 1".
func (h *Host) AddBond(name, mode string, speed int, members ...string) {
	h.AddNetdev("", name, speed)
	h.Write(netClass+name+"/bonding/mode", mode)
	for _, member := range members {
		h.Link(netClass+name+"/lower_"+member, h.Root+netClass+member)
		h.Link(netClass+member+"/master", h.Root+netClass+name)
		h.Write(netClass+member+"/bonding_slave/mii_status", "up")
		h.Write(netClass+member+"/bonding_slave/state", "active")
	}
}

// Function returns the directory of one of the functions of the device's card.
func (d *Device) Function(n int) string { return fmt.Sprint(strings.TrimSuffix(d.PCIPath, "0"), n) }

// AddSwitchdev stages a ConnectX-7 in switchdev mode, with a port for each phys_port_name. Each
// has a netdev of that name and 200 Gb/s, under the function that the name tells. A port for "" has
// none, and is down.
func (h *Host) AddSwitchdev(name string, ports ...string) *Device {
	card := MLX5RoCE("")
	card.Ports, card.DeviceHardware, card.Hardware = len(ports), card.Hardware, []string{"vport_out_of_buffer"}
	card.Rate = "200 Gb/sec (2X NDR)"
	d := h.Add(name, card)
	h.locked(func() { d.portNetdevs = ports })
	for i, netdev := range ports {
		h.Remove(d.Path(fmt.Sprintf("ports/%d/gids/0", i+1)))
		if netdev == "" {
			d.SetDown(i + 1)
			continue
		}
		h.AddNetdev(d.Function(int(strings.TrimLeft(netdev, "pf")[0]-'0')), netdev, 200_000)
		h.Write(netClass+netdev+"/phys_port_name", netdev)
	}
	return d
}

// SetDown gives a port the state of an Ethernet port without a link.
func (d *Device) SetDown(port int) {
	d.Set(fmt.Sprintf("ports/%d/state", port), "1: DOWN")
	d.Set(fmt.Sprintf("ports/%d/phys_state", port), "3: Disabled")
}

// AddSMI stages the sub-device that shows the planes of a ConnectX-8.
func (d *Device) AddSMI(name string, planes int) *Device {
	card := d.Card
	card.Ports, card.Hardware, card.Rate = planes, nil, "200 Gb/sec (1X XDR)"
	return d.host.add(name, card, d)
}

// SetBridges moves a device, which must have no netdev yet, below PCI bridges, of which the first is
// the root port. They can all do what the card can, and the kernel handles their errors. It returns
// their directories.
func (d *Device) SetBridges(addresses ...string) (directories []string) {
	h, directory := d.host, path.Dir(d.PCIPath)
	for _, address := range addresses {
		directory += "/" + address
		directories = append(directories, directory)
		h.addPCIeLink(directory)
	}
	h.Remove(aerService(directories[0]))
	h.Link(aerService(directories[0])+"/driver", "../../../../bus/pci_express/drivers/aer")
	moved := directory + "/" + path.Base(d.PCIPath)
	must(os.Rename(h.Root+d.PCIPath, h.Root+moved))
	h.locked(func() { d.PCIPath, d.directory = moved, strings.TrimPrefix(moved, "/sys")+"/infiniband/"+d.Name })
	h.Remove(class + d.Name)
	h.Link(class+d.Name, "../.."+d.directory)
	return slices.Clip(directories)
}

// SetFirmwareFirst leaves the errors below a root port to the platform's firmware.
func (h *Host) SetFirmwareFirst(rootPort string) { h.Remove(aerService(rootPort)) }

func aerService(rootPort string) string { return rootPort + "/" + path.Base(rootPort) + ":pcie002" }

func (h *Host) addPCIeLink(directory string) {
	for _, end := range []string{"current", "max"} {
		h.Write(directory+"/"+end+"_link_width", 16)
		h.Write(directory+"/"+end+"_link_speed", "32.0 GT/s PCIe")
	}
}
