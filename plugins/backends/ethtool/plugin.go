package ethtool

import (
	_ "embed"

	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const backendName = "ethtool"

//go:embed sample.conf
var sample string

func init() {
	collector.RegisterPlugin(collector.Plugin{
		Name:    backendName,
		New:     newBackend,
		Summary: "Pause frames, discards, link errors, FEC and optics of Ethernet ports, from their netdevs",
		Default: true,
		Order:   40,
		Measurements: []metric.Measurement{
			*pauseMeasurement, *chosenMeasurement, *phyMeasurement, *linkMeasurement, *moduleMeasurement,
		},
		Sample:   sample,
		Examines: "errors of Ethernet links",
	})
}
