package kubernetes

import (
	_ "embed"

	"github.com/rdmastat/rdmastat/plugins/outputs"
)

//go:embed sample.conf
var sample string

func init() {
	outputs.Register(outputs.Plugin{
		Name:    "kubernetes",
		Summary: "Keep the verdict as a condition of this Kubernetes node",
		Sample:  sample,
		Order:   50,
		Live:    true,
	}, newOutput)
}
