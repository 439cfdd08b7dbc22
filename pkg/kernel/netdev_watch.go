package kernel

import "time"

// NetdevWatch is a handle from [Host.WatchNetdevs].
type NetdevWatch interface {
	// Take returns what the kernel has announced since the last call, and never waits. A flood is cut short.
	Take() NetdevNews
	Close()
}

// NetdevNews is what the kernel has announced about the netdevs of this network namespace.
type NetdevNews struct {
	// Carriers are in the order of time. The first of a netdev may repeat what was so before.
	Carriers []CarrierChange `json:"carriers,omitempty"`
	// Addresses says that an IP address came or went.
	Addresses bool `json:"addresses,omitempty"`
}

// CarrierChange says that a netdev has got or lost its link.
type CarrierChange struct {
	Netdev string `json:"netdev"`
	Up     bool   `json:"up"`
	// Time is that of the announcement, which the kernel can put off for up to a second.
	Time time.Time `json:"time"`
}
