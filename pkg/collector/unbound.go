package collector

// UnboundCard is a physical PCI function of a known RDMA card that no driver has taken.
type UnboundCard struct {
	PCIAddress string
	// Vendor is as in [Device].
	Vendor string
}
