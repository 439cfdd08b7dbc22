package influxdb

import (
	_ "embed"

	"github.com/rdmastat/rdmastat/plugins/outputs"
)

var (
	//go:embed sample_v1.conf
	sampleV1 string
	//go:embed sample_v2.conf
	sampleV2 string
	//go:embed sample_v3.conf
	sampleV3 string
	//go:embed sample_http.conf
	sampleHTTP string // the keys that all share
)

func init() {
	outputs.RegisterSender(outputs.Plugin{
		Name:    "influxdb",
		Summary: "Write to InfluxDB 1.x",
		Sample:  sampleV1 + sampleHTTP,
		Order:   20,
	}, newV1)
	outputs.RegisterSender(outputs.Plugin{
		Name:    "influxdb_v2",
		Summary: "Write to InfluxDB 2.x, Cloud or 3",
		Sample:  sampleV2 + sampleHTTP,
		Order:   30,
	}, newV2)
	outputs.RegisterSender(outputs.Plugin{
		Name:    "influxdb_v3",
		Summary: "Write to InfluxDB 3 Core or Enterprise",
		Sample:  sampleV3 + sampleHTTP,
		Order:   35,
	}, newV3)
}
