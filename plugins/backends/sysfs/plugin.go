package sysfs

import (
	_ "embed"

	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

//go:embed sample.conf
var sample string

func init() {
	collector.RegisterPlugin(collector.Plugin{
		Name:         "sysfs",
		New:          newBackend,
		Summary:      "Standard and hardware counters, port state, the PCIe link and temperatures, from sysfs",
		Default:      true,
		Order:        20,
		Measurements: []metric.Measurement{*pcieMeasurement, *sensorMeasurement},
		Sample:       sample,
		Examines:     "link rates, PCIe links and standard counters",
	})
}
