package snapshot

import (
	"strings"

	"github.com/rdmastat/rdmastat/pkg/collector"
)

// Unused tells a port that nobody uses from one that has lost its link. Most Ethernet drivers
// show both as DOWN and Disabled, so only the port's past can tell.
func (p *Port) Unused() bool {
	switch {
	case p.PhysState != "Disabled":
		return false
	case p.Device.Driver == "rxe": // it shows a lost carrier as Polling
		return true
	case p.LinkLayer == collector.InfiniBand: // likewise, but a cable pulled at this end gives Disabled
		return !p.HasCarried() || !p.wentDown()
	}
	return !p.HasCarried() && !p.wentDown()
}

// HasCarried reports whether the port has counted any RDMA traffic.
func (p *Port) HasCarried() bool {
	for c, value := range p.Counters {
		if c.Measurement == Traffic && value > 0 && (strings.HasSuffix(c.Name, "_packets") || strings.HasSuffix(c.Name, "_bytes")) {
			return true
		}
	}
	return false
}

func (p *Port) wentDown() bool {
	for c, value := range p.Counters {
		if c.Name == "carrier_downs" {
			value-- // some drivers count one as they load
		}
		if value > 0 && c.Symptom() == Flaps && c.Name != "state_changes" {
			return true
		}
	}
	return p.Hides(Flaps)
}
