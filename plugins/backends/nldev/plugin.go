package nldev

import (
	_ "embed"

	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

//go:embed sample.conf
var sample string

func init() {
	collector.RegisterPlugin(collector.Plugin{
		Name:    "nldev",
		New:     newBackend,
		Summary: "Hardware counters, port state, resources, their owners and firmware faults, from netlink",
		Default: true,
		Order:   10, // first, since one request gives what takes sysfs a read for each value
		Measurements: []metric.Measurement{
			*resourcesMeasurement, *ownerMeasurement,
			*qpPoint.Measurement, *cqPoint.Measurement, *mrPoint.Measurement, *pdPoint.Measurement,
			*cmIDPoint.Measurement, *ctxPoint.Measurement, *srqPoint.Measurement,
			*boundMeasurement, *collectorMeasurement, *firmwareMeasurement,
		},
		Sample:   sample,
		Examines: "queue pairs",
	})
}
