package collector

import "github.com/rdmastat/rdmastat/internal/node"

// The parts of a poll's data that a backend needs.
type (
	// Device is a device's identity, as sysfs gives it: its Name, Path, Driver, Ports and more.
	// It never changes: when the identity does, the collector makes a new one.
	Device = node.Identity
	// Port is a port's identity: its Number, Path, LinkLayer, Netdev and more.
	Port = node.PortIdentity
	// CounterSet says where a raw counter comes from, and so which measurement holds it.
	CounterSet = node.CounterSet
	// Gap says What is left out, why as a Code, and its Remedy. As an error, returned by a backend or
	// passed to a [Report], it is what doctor prints. Its Err is the cause, such as [ErrAbsent].
	Gap = node.Gap
)

// NoPort stands for the device or the host as a whole. Zero cannot, since a switch has a port 0.
const NoPort = node.NoPort

// The counter sets.
const (
	Standard = node.Standard // counters/, for rdma_counters
	Hardware = node.Hardware // the driver's own, for rdma_hw_counters and rdma_hw_gauges
)

// The link layers of a [Port].
const (
	InfiniBand = node.InfiniBand
	Ethernet   = node.Ethernet
)

// The codes of a [Gap].
const (
	CodeAbsent      = node.CodeAbsent      // the host has no such thing
	CodeUnsupported = node.CodeUnsupported // the driver has no such thing
	CodeNotLoaded   = node.CodeNotLoaded   // a kernel module is missing
	CodeOtherNetns  = node.CodeOtherNetns  // it is in another network namespace
	CodeOff         = node.CodeOff         // an option has not been turned on
	CodeFiltered    = node.CodeFiltered    // the configuration keeps it out
	CodeDenied      = node.CodeDenied      // this user or sandbox may not read it
)
