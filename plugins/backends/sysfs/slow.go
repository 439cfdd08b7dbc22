package sysfs

import (
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/plugins/backends/internal/card"
)

// The names of the slow readings. Each is also in the path of all its files.
const (
	aerReading   = "aer"
	hwmonReading = "hwmon"
)

// SlowReadings implements [collector.SlowReader].
func (d *reader) SlowReadings() []collector.SlowReading {
	if !card.Reports(d.dev) {
		return nil
	}
	host := d.state.env.Host
	return []collector.SlowReading{
		{Name: aerReading, Read: newAERPath(host, d.dev, d.state.pcie).read},
		{Name: hwmonReading, Read: newSensors(host, d.dev).read},
	}
}

func explainSlowReadings(d *node.Device) []collector.Gap {
	if !card.Reports(d.Identity) {
		return []collector.Gap{card.LeftOut(d.Identity, pcieMeasurement.Name, sensorMeasurement.Name)}
	}
	return append(explainAER(d), explainSensors(d)...)
}
