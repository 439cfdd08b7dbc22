package node

import "time"

// Addresses are those by which the logs of jobs name a host and its ports. They never change.
type Addresses struct {
	// Host has its IP addresses, and is nil if they could not be read.
	Host []string
	// GIDs are by the port's Path, and lack a port whose table could not be read.
	GIDs map[string][]string
}

// CarrierChange is the kernel's announcement that a port's netdev has got or lost its link.
type CarrierChange struct {
	Netdev string    `json:"netdev"`
	Up     bool      `json:"up"`
	Time   time.Time `json:"time"`
}

// CarrierNetdev names the netdev whose link is the port's, if one is.
func (p PortIdentity) CarrierNetdev() string {
	if p.LinkLayer != Ethernet || p.Role != Link {
		return ""
	}
	return p.LinkNetdev
}
