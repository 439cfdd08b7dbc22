package sysfs

import (
	"fmt"

	"github.com/rdmastat/rdmastat/internal/host/netdev"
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

// ExplainSettings implements [collector.SettingsExplainer].
func (b *backend) ExplainSettings(*collector.Status) []collector.Gap {
	if b.DeviceHWCounters != never {
		return nil
	}
	return []collector.Gap{{
		Code:   collector.CodeOff,
		What:   "the hardware counters of whole devices",
		Remedy: `set device_hw_counters = "auto" under [inputs.rdmastat.backend.sysfs]`,
	}}
}

// ExplainDevice implements [collector.DeviceExplainer]. It says which rates are missing or in doubt,
// and which slow readings.
func (b *backend) ExplainDevice(d *collector.DeviceStatus) (gaps []collector.Gap) {
	for _, p := range d.Links() {
		switch {
		case !b.env.Listed || p.LinkLayer != collector.Ethernet || !p.Active():
		case p.Netdev != "" && p.NetdevPath == "" && p.Rate > 0:
			gaps = append(gaps, collector.Gap{
				Code: collector.CodeOtherNetns,
				What: fmt.Sprintf("port %d: the speed of %s, so the rate is the RDMA driver's, which can be too low",
					p.Number, p.Netdev),
				Remedy: netdev.NamespaceRemedy,
			})
		case p.LinkNetdev != "" && p.Rate == 0:
			gaps = append(gaps, collector.Gap{
				Code: collector.CodeUnsupported,
				What: fmt.Sprintf("port %d rate_bits_per_second and utilization: %s tells no speed", p.Number, p.LinkNetdev),
			})
		}
	}
	if b.env.Listed {
		gaps = append(gaps, explainSlowReadings(d)...)
	}
	return gaps
}
