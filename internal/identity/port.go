package identity

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/node"
)

// ports reads the identity of each port, and reports whether all that should be there was.
func (id identifier) ports() (complete bool) {
	dev := id.dev
	numbers := slices.DeleteFunc(id.numbers(dev.Path+"/ports"), func(n int) bool { return n > node.MaxPort })
	if len(numbers) == 0 {
		return false
	}
	dev.PortCount, complete = len(numbers), true
	id.findLayout(numbers)
	var siblings map[int][]string
	if dev.Layout == node.Plain {
		siblings = id.siblingNetdevs()
	}
	for _, n := range numbers {
		p := node.PortIdentity{Number: n, Path: id.portPath(n), Role: id.role(n)}
		switch {
		case p.Role == node.Representor && !id.Representors:
			continue
		case dev.Layout == node.Switchdev:
			p.LinkLayer = node.Ethernet
			id.uplinkNetdev(&p)
		default:
			id.describePort(&p, siblings)
		}
		if p.LinkLayer == node.Ethernet && p.NetdevPath != "" {
			id.findLink(&p, siblings[n])
		}
		complete = complete && p.LinkLayer != "" && (p.LinkLayer != node.Ethernet || p.Netdev != "" || p.Role != node.Link)
		dev.Ports = append(dev.Ports, p)
	}
	isBond := func(p node.PortIdentity) bool { return p.Bond != "" }
	if !dev.Virtual() && (dev.Layout == node.Switchdev || slices.ContainsFunc(dev.Ports, isBond)) {
		dev.AbsorbedFunctions = id.absorbedPeers()
	}
	return complete
}

func (id identifier) describePort(p *node.PortIdentity, siblings map[int][]string) {
	p.LinkLayer = id.text(p.Path + "/link_layer")
	gid := "0"
	if p.LinkLayer == node.Ethernet {
		gid = id.ethernetNetdev(p)
	}
	if own := siblings[p.Number]; p.Netdev == "" && len(own) == 1 {
		p.Netdev = own[0]
		id.watch(id.dev.Path + "/device/net/" + p.Netdev + "/uevent")
	}
	if p.Netdev != "" && id.isLocal(*p, siblings) {
		p.NetdevPath = netdev.Path(p.Netdev)
	}
	p.GUID = portGUID(p.LinkLayer, id.text(p.Path+"/gids/"+gid))
}

// ethernetNetdev sets the port's netdev from the driver's own file or else from the first GID
// in use, which in a pod is not number 0. It returns that GID's index.
func (id identifier) ethernetNetdev(p *node.PortIdentity) (gid string) {
	switch id.dev.Driver {
	case "rxe":
		p.Netdev = id.watch(id.dev.Path + "/parent")
	case "usnic":
		p.Netdev = id.watch(id.dev.Path + "/iface")
	}
	if p.Netdev != "" {
		return "0"
	}
	for _, index := range id.numbers(p.Path + "/gid_attrs/ndevs") {
		gid = strconv.Itoa(index)
		p.Netdev = id.watch(p.Path + "/gid_attrs/ndevs/" + gid)
		if p.Netdev != "" {
			return gid
		}
	}
	return "0"
}

// siblingNetdevs lists, by port, the netdevs of this namespace that share the device's parent,
// as IPoIB's and iWARP's do. It is nil if the parent has none in any namespace.
func (id identifier) siblingNetdevs() map[int][]string {
	directory := id.dev.Path + "/device/net"
	entries, err := id.Host.ReadDir(directory)
	if err != nil {
		return nil
	}
	siblings := map[int][]string{}
	for _, e := range entries {
		path := directory + "/" + e.Name
		// A partition's netdev links to the port's own.
		if id.text(path+"/iflink") == id.text(path+"/ifindex") {
			index, _ := strconv.Atoi(id.text(path + "/dev_port"))
			siblings[index+1] = append(siblings[index+1], e.Name)
		}
	}
	return siblings
}

// isLocal reports whether the netdev of that name here is the port's. sysfs gives the bare name
// even when the netdev is in a pod, or we are, and both sides may well have an eth0.
func (id identifier) isLocal(p node.PortIdentity, siblings map[int][]string) bool {
	if id.dev.Driver == "rxe" {
		// Its netdev is in its own namespace, the only one that shows its counters.
		return len(id.names(p.Path+"/hw_counters")) > 0
	}
	physical, _ := netdev.Physical(id.Host, p.Netdev)
	for _, names := range siblings {
		if slices.ContainsFunc(names, func(name string) bool { return name == p.Netdev || slices.Contains(physical, name) }) {
			return true
		}
	}
	return siblings == nil
}

// watch returns a file's text, and has every later poll check that it is still the same.
func (id identifier) watch(path string) string {
	w := &watchedFile{}
	w.content = id.raw(path, len(w.buf))
	if w.content == "" {
		return ""
	}
	w.file = id.Host.Keep(path)
	id.known.watched = append(id.known.watched, w)
	return strings.TrimSpace(w.content)
}

// numbers lists the entries of a directory that are numbers, in rising order.
func (id identifier) numbers(path string) []int {
	var numbers []int
	for _, name := range id.names(path) {
		if n, err := strconv.Atoi(name); err == nil && n >= 0 && name == strconv.Itoa(n) {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers
}

// portGUID is the lower half of a GID. On Ethernet only a link-local one is made from the port's address.
func portGUID(linkLayer, gid string) string {
	const gidLen = len("fe80:0000:0000:0000:0000:0000:0000:0000")
	fromAddress := linkLayer == node.InfiniBand || linkLayer == node.Ethernet && strings.HasPrefix(gid, "fe80:")
	if len(gid) != gidLen || !fromAddress {
		return ""
	}
	return nonZero(gid[gidLen/2+1:])
}
