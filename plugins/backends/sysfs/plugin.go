package sysfs

import (
	_ "embed"

	"github.com/rdmastat/rdmastat/pkg/collector"
)

//go:embed sample.conf
var sample string

func init() {
	collector.RegisterPlugin(collector.Plugin{
		Name:     "sysfs",
		New:      newBackend,
		Summary:  "Standard and hardware counters, port state and the PCIe link, from sysfs",
		Default:  true,
		Order:    20,
		Sample:   sample,
		Examines: "link rates, PCIe links and standard counters",
	})
}
