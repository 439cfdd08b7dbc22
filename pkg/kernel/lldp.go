package kernel

import "time"

// LLDPFrame is the latest that one sender has sent on a link.
type LLDPFrame struct {
	Time time.Time
	// Data is what follows the Ethernet header.
	Data []byte
}
