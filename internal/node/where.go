package node

// Where is what a person needs to find a port or a card. What is not known is empty.
type Where struct {
	PCIAddress string `json:"pci_address,omitempty"`
	Slot       string `json:"slot,omitempty"`
	PortGUID   string `json:"port_guid,omitempty"`
	// Switch and SwitchPort are the far end of the cable, as last seen.
	Switch      string `json:"switch,omitempty"`
	SwitchPort  string `json:"switch_port,omitempty"`
	CableSerial string `json:"cable_serial,omitempty"`
	// GPU is the PCI address of the nearest one.
	GPU string `json:"gpu,omitempty"`
	// Tags are the user's own for the device and the port.
	Tags map[string]string `json:"tags,omitempty"`
}
