package node

import "strings"

// NoPort stands for the device or the host as a whole. Zero cannot, since a switch has a port 0.
const NoPort = -1

// MaxPort bounds port numbers. mlx5 gives each of its up to thousands of representors one.
const MaxPort = 1 << 13

// Identity is who a device is, as sysfs gives it. What the host does not tell is empty.
// It never changes: when the device does, the collector makes a new one.
type Identity struct {
	Name string
	// Path is the device's directory, /sys/class/infiniband/<Name>.
	Path string

	Vendor   string // mellanox, cisco, ..., unknown
	Driver   string // the RDMA driver: mlx5, bnxt_re, rxe, ...
	Protocol string // ib, opa, roce, iw, usnic; that of the first port
	NodeType string // ca, switch, router, rnic, usnic, usnic_udp, unspecified

	Model        string
	BoardID      string
	FWVersion    string
	NodeGUID     string
	SysImageGUID string
	NodeDesc     string

	PCIAddress string
	NUMANode   string
	Function   string // pf, vf or sf
	// HasVFs says that it is a physical function with virtual functions enabled.
	HasVFs bool
	// Parent is the physical function's PCI address, the netdev under a software device, or the
	// device whose planes this one shows.
	Parent string
	// PCIPath is the directory of the physical function, which holds the state of the PCIe link.
	PCIPath string
	// PCIBridges are the directories of the bridges between that function and the CPU, the nearest first.
	PCIBridges []string
	// AbsorbedFunctions are the addresses of the card's other functions, where under a bond or a
	// multi-port eswitch this device stands for them.
	AbsorbedFunctions []string

	// Management marks an NVLink management function, which is never asked for counters.
	Management bool
	// VPDRead says that Management is certain either way.
	VPDRead bool

	Layout Layout
	// Ports lacks the representors if the configuration keeps them out. PortCount includes them.
	Ports     []PortIdentity
	PortCount int
}

// Layout says what a device's ports are.
type Layout uint8

// The layouts.
const (
	Plain     Layout = iota // each is a link
	Switchdev               // uplinks and representors, all of which show the function's standard counters
	Planes                  // the planes of another device's link
)

// Uplink returns the port that all of a [Switchdev] device's traffic passes, if that is one known port.
func (d *Identity) Uplink() (uplink PortIdentity, known bool) {
	links := 0
	for _, p := range d.Ports {
		if p.Role == Link {
			uplink = p
			links++
		}
	}
	return uplink, d.Layout == Switchdev && links == 1
}

// Virtual reports whether the device is a virtual function or a sub-function.
func (d *Identity) Virtual() bool { return d.Function == "vf" || d.Function == "sf" }

// IsFunctionOf reports whether the device is a virtual function or a sub-function of another.
func (d *Identity) IsFunctionOf(physical *Identity) bool {
	return d.Virtual() && physical.Function == "pf" && d.Parent != "" && d.Parent == physical.PCIAddress
}

// SharesLink reports whether the device is a physical function whose counters leave out the traffic
// that its virtual functions and sub-functions put on its link. They then do not tell how full that is.
func (d *Identity) SharesLink() bool { return d.HasVFs || d.Layout == Switchdev }

// SameCard compares PCI addresses without their functions.
func SameCard(a, b string) bool {
	cardA, _, _ := strings.Cut(a, ".")
	cardB, _, _ := strings.Cut(b, ".")
	return cardA != "" && cardA == cardB
}

// PortIdentity is who a port is.
type PortIdentity struct {
	Number int
	// Path is the port's directory.
	Path      string
	LinkLayer string // InfiniBand, Ethernet or Unknown
	Netdev    string
	// NetdevPath is the netdev's directory. It is empty for a netdev in another network namespace,
	// whose name can mean something else in ours.
	NetdevPath string
	GUID       string

	Role PortRole
	// LinkNetdev is the netdev of this namespace that has an Ethernet port's carrier and speed: not a
	// VLAN, and a bond only if the port can use all its members. Bond then names that bond.
	LinkNetdev, Bond string
}

// PortRole says what a port is, and is empty for a link. It is the port_role tag.
type PortRole string

// The roles. Only a link has a part in rdma_traffic and in verdicts.
const (
	Link        PortRole = ""
	Representor PortRole = "representor" // a function's port on the card's own switch
	Plane       PortRole = "plane"       // some lanes of another port's link
)

// The link layers that backends tell apart.
const (
	InfiniBand = "InfiniBand"
	Ethernet   = "Ethernet"
)
