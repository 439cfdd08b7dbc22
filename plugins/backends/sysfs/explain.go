package sysfs

import (
	"fmt"

	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// Remedies.
const (
	refusedRate     = "none: some drivers never give a rate"
	refusedCounters = "none: the driver or firmware refuses these, as restricted and NVLink management functions do. " +
		"rdmastat asks again only rarely; counter_exclude or device_exclude stops even that"
	noAgent = "none: this function has no performance agent; use its hardware counters"
)

func errForeignMount(path string) error {
	return &collector.Gap{
		Code: collector.CodeOtherNetns,
		What: path + ": not read, since this sysfs may be another network namespace's, " +
			"where reading it panics older kernels",
		Remedy: `if rdmastat reads the host's own sysfs, set device_hw_counters = "always"`,
	}
}

// ExplainSettings tells doctor what the options leave out.
func (b *backend) ExplainSettings(*node.Frame) []collector.Gap {
	if b.DeviceHWCounters != never {
		return nil
	}
	return []collector.Gap{{
		Code:   collector.CodeOff,
		What:   "the hardware counters of whole devices",
		Remedy: `set device_hw_counters = "auto" under [inputs.rdmastat.backend.sysfs]`,
	}}
}

// ExplainDevice says which rates are missing or in doubt,
// and which slow readings.
func (b *backend) ExplainDevice(d *node.Device) (gaps []collector.Gap) {
	if !b.env.Listed {
		return nil
	}
	for _, p := range d.Links() {
		if p.Active() {
			gaps = append(gaps, explainRate(p)...)
		}
	}
	return append(gaps, explainSlowReadings(d)...)
}

func explainRate(p *node.Port) (gaps []collector.Gap) {
	add := func(code node.Code, remedy, format string, args ...any) {
		what := fmt.Sprint("port ", p.Number) + fmt.Sprintf(format, args...)
		gaps = append(gaps, collector.Gap{Code: code, What: what, Remedy: remedy})
	}
	const missing = " rate_bits_per_second and utilization: "
	ethernet, filler := p.LinkLayer == collector.Ethernet, fillerRate(p.Device, p.PortIdentity)
	switch {
	case ethernet && inOtherNetns(p.PortIdentity) && p.Rate > 0:
		add(collector.CodeOtherNetns, netdev.NamespaceRemedy,
			": the speed of %s, so the rate is the RDMA driver's, which can be too low", p.Netdev)
	case ethernet && inOtherNetns(p.PortIdentity):
		add(collector.CodeOtherNetns, netdev.NamespaceRemedy, missing+"the speed of %s is out of sight", p.Netdev)
	case ethernet && p.LinkNetdev != "" && p.Rate == 0:
		add(collector.CodeUnsupported, "", missing+"%s tells no speed", p.LinkNetdev)
	case filler != 0 && p.Rate == 0:
		add(collector.CodeUnsupported, "", missing+"the driver says %v Gb/s when it does not know", filler/1e9)
	}
	if p.Rate > 0 && p.Device.SharesLink() {
		add(collector.CodeUnsupported, "", " utilization: its counters leave out the card's other functions")
	}
	return gaps
}
