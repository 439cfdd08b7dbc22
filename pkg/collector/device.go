package collector

// Device is a device's identity, as sysfs gives it. What the host does not tell is empty.
// A Device never changes: when the identity does, the collector makes a new one.
type Device struct {
	Name string
	// Path is the device's folder, /sys/class/infiniband/<Name>.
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
	// Parent is the physical function's PCI address, or the netdev under a software device.
	Parent string
	// PCIPath is the folder of the physical function, which holds the state of the PCIe link.
	PCIPath string

	// Management marks an NVLink management function, which is never asked for counters.
	Management bool

	Ports []Port
}

// Virtual reports whether the device is a virtual function or a sub-function.
func (d *Device) Virtual() bool { return d.Function == "vf" || d.Function == "sf" }

// Port is a port's identity.
type Port struct {
	Number int
	// Path is the port's folder.
	Path      string
	LinkLayer string // InfiniBand, Ethernet or Unknown
	Netdev    string
	// NetdevPath is the netdev's folder. It is empty for a netdev in another network namespace,
	// whose name can mean something else in ours.
	NetdevPath string
	GUID       string
}

// The link layers that backends tell apart.
const (
	InfiniBand = "InfiniBand"
	Ethernet   = "Ethernet"
)
