package sysfs

import "github.com/rdmastat/rdmastat/pkg/collector"

// Remedies.
const (
	refusedRate     = "a port without a cable has no rate, and some drivers never give one"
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
