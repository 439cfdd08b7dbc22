// Package capability lets the daemon open what needs a capability, and then run without it.
package capability

// Capability is a number from the kernel's capability.h.
type Capability uint

// Those that the package grants to the service.
const (
	NetRaw Capability = 13
	Syslog Capability = 34
)
