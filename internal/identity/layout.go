package identity

import (
	"context"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
)

// This file tells which ports are no links of their own. docs/reference/layouts.md has the layouts.

// LayoutReader is a backend that knows more of a device's layout than sysfs shows. It is asked
// while the identity is read, and only about a device that may need it. After an error sysfs decides.
type LayoutReader interface {
	// PortNetdevs names the netdevs of those of the ports that have one.
	PortNetdevs(ctx context.Context, dev *node.Identity, ports []int) (map[int]string, error)
	// PlanesOf names the device whose planes are dev's ports, or gives "" if they are not planes.
	PlanesOf(ctx context.Context, dev *node.Identity) (string, error)
}

// eswitch is what is known of the ports of a device in switchdev mode.
type eswitch struct {
	// uplinks has each uplink's netdev, by port. It is "" where that is out of sight.
	uplinks  map[int]string
	searches int // those that found all that can be found
}

// findLayout sets the device's Layout. There must be a port.
func (id identifier) findLayout(numbers []int) {
	dev := id.dev
	switchdev, planes := vendors.Lookup(dev.Driver).Representors, vendors.HasPlanes(dev.Driver)
	last := id.portPath(numbers[len(numbers)-1])
	switch layer := id.text(last + "/link_layer"); {
	case layer == node.InfiniBand && id.hasPlanes(planes && len(numbers) > 1, last):
		dev.Layout = node.Planes
	case layer == node.Ethernet && switchdev && len(numbers) > 1 && id.isSwitchdev(last):
		dev.Layout = node.Switchdev
		id.findUplinks(numbers)
	}
}

// hasPlanes recognizes an SMI device. To sysfs it is a second device on a card's function, with
// several ports and no hardware counters.
func (id identifier) hasPlanes(likely bool, port string) bool {
	dev := id.dev
	itself := func(name string) bool { return name == dev.Name }
	others := slices.DeleteFunc(id.names(dev.Path+"/device/infiniband"), itself)
	if !likely && len(others) == 0 {
		return false
	}
	parent := ""
	if likely && len(others) == 1 && len(id.names(port+"/hw_counters")) == 0 {
		parent = others[0]
	}
	if id.Netlink != nil {
		if name, err := id.Netlink.PlanesOf(id.ctx, dev); err == nil {
			parent = name
		}
	}
	if parent != "" && !dev.Virtual() {
		dev.Parent = parent
	}
	return parent != ""
}

// isSwitchdev goes by the counters of the whole device or, where another namespace's sysfs hides
// those, by a GID table without entries.
func (id identifier) isSwitchdev(port string) bool {
	if len(id.names(id.dev.Path+"/hw_counters")) > 0 {
		return true
	}
	gids, err := id.Host.ReadDir(port + "/gids")
	return err == nil && len(gids) == 0
}

// findUplinks searches twice, since the ports of other functions join just after the device appears.
// Then it keeps the answer: a search takes the RTNL lock for each netdev, and can ask about every port.
func (id identifier) findUplinks(numbers []int) {
	const enough = 2
	sw := &id.known.eswitch
	if sw.searches >= enough {
		return
	}
	sw.uplinks = id.searchUplinks(numbers)
	named := slices.ContainsFunc(slices.Collect(maps.Values(sw.uplinks)), func(name string) bool { return name != "" })
	hopeless := id.Netlink == nil && len(sw.uplinks) == 0
	if (named || hopeless) && id.ctx.Err() == nil {
		sw.searches++
	}
}

// searchUplinks knows that a function's ports end with its uplink. Where the device also has the
// ports of other functions, only netlink tells where each one's end.
func (id identifier) searchUplinks(numbers []int) map[int]string {
	directory := id.dev.Path + "/device/net"
	own := slices.DeleteFunc(id.names(directory), func(name string) bool { return !id.isUplink(directory + "/" + name) })
	merged := len(own) > 1 || len(id.absorbedPeers()) > 0
	last := numbers[len(numbers)-1]
	if len(own) == 0 && !merged {
		return map[int]string{last: ""}
	}
	if !merged {
		named := id.portNetdevs([]int{last})[last]
		if named == "" || named == own[0] {
			return map[int]string{last: own[0]}
		}
	}
	if len(own) == 0 {
		return nil // the netdevs are in another namespace, where netlink does not name them either
	}
	uplinks := id.portNetdevs(numbers)
	maps.DeleteFunc(uplinks, func(_ int, name string) bool { return !id.isUplink(netdev.Path(name)) })
	return uplinks
}

func (id identifier) portNetdevs(ports []int) map[int]string {
	if id.Netlink == nil {
		return nil
	}
	names, err := id.Netlink.PortNetdevs(id.ctx, id.dev, ports)
	if err != nil {
		return nil
	}
	return names
}

// isUplink passes over errors: most netdevs have no such name.
func (id identifier) isUplink(directory string) bool {
	if id.ctx.Err() != nil {
		return false
	}
	name, _ := id.Host.ReadFile(directory + "/phys_port_name")
	return vendors.IsUplink(strings.TrimSpace(string(name)))
}

// absorbedPeers returns the other physical functions of the card that have netdevs and no RDMA
// device, as under a bond and a multi-port eswitch.
func (id identifier) absorbedPeers() (addresses []string) {
	dev := id.dev
	if dev.PCIAddress == "" {
		return nil
	}
	bus, card := dev.Path+"/device/..", strings.TrimSuffix(dev.PCIAddress, path.Ext(dev.PCIAddress))+"."
	for _, name := range id.names(bus) {
		peer := bus + "/" + name
		if strings.HasPrefix(name, card) && name != dev.PCIAddress && id.link(peer+"/physfn") == "" &&
			len(id.names(peer+"/net")) > 0 && len(id.names(peer+"/infiniband")) == 0 {
			addresses = append(addresses, name)
		}
	}
	return addresses
}

func (id identifier) role(port int) node.PortRole {
	_, uplink := id.known.eswitch.uplinks[port]
	switch {
	case id.dev.Layout == node.Planes:
		return node.Plane
	case id.dev.Layout == node.Switchdev && !uplink:
		return node.Representor
	}
	return node.Link
}

// uplinkNetdev sets the netdev of an uplink. Under VF LAG one port stands for all the card's, and
// the kernel gives it the state of their bond.
func (id identifier) uplinkNetdev(p *node.PortIdentity) {
	uplinks := id.known.eswitch.uplinks
	p.Netdev = uplinks[p.Number]
	if p.Netdev == "" {
		return
	}
	id.watch(netdev.Path(p.Netdev) + "/uevent")
	master := base(id.link(netdev.Path(p.Netdev) + "/master"))
	if master != "" && len(uplinks) == 1 && id.isOwnBond(master) {
		p.Netdev = master
		id.watch(netdev.Path(master) + "/uevent")
	}
	p.NetdevPath = netdev.Path(p.Netdev)
}

// isOwnBond wants the bonding driver's directory, since Open vSwitch is a master of many netdevs too.
func (id identifier) isOwnBond(master string) bool {
	stack, _ := netdev.ReadStack(id.Host, master)
	return len(id.names(netdev.Path(master)+"/bonding")) > 0 && !id.sharesBond(stack)
}

// sharesBond reports whether a bond has a member that another RDMA device serves.
func (id identifier) sharesBond(bond netdev.Stack) bool {
	return slices.ContainsFunc(bond.Lower, func(name string) bool {
		return netdev.HasOtherDevice(id.Host, name, id.dev.Name)
	})
}

// findLink sets the netdev whose link is that of an Ethernet port. A bond is that only if the
// device can send on all its members, and otherwise the port has just the member that is its own.
func (id identifier) findLink(p *node.PortIdentity, own []string) {
	name, stack := netdev.Base(id.Host, p.Netdev)
	switch {
	case id.dev.Vendor == "software":
		p.LinkNetdev = p.Netdev // whose state it has, whatever is beneath
		if stack.Bond {
			p.Bond = name
		}
	case stack.Bond && !id.sharesBond(stack) && (id.dev.PortCount == 1 || id.dev.Layout == node.Switchdev):
		p.LinkNetdev, p.Bond = name, name
	case len(stack.Lower) == 0:
		p.LinkNetdev = name
	case len(own) == 1:
		p.LinkNetdev = own[0]
		id.watch(netdev.Path(own[0]) + "/uevent")
	}
}

func (id identifier) portPath(number int) string {
	return id.dev.Path + "/ports/" + strconv.Itoa(number)
}
