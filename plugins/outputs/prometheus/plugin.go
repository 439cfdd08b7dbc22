package prometheus

import (
	_ "embed"

	"github.com/rdmastat/rdmastat/plugins/outputs"
)

//go:embed sample.conf
var sample string

func init() {
	outputs.Register(outputs.Plugin{
		Name:    "prometheus",
		Summary: "Serve the latest poll to Prometheus",
		Sample:  sample,
		Order:   40,
		Serves:  true,
	}, newOutput)
}
