package file

import (
	_ "embed"

	"github.com/rdmastat/rdmastat/plugins/outputs"
)

//go:embed sample.conf
var sample string

func init() {
	outputs.Register(outputs.Plugin{
		Name:    "file",
		Summary: "Append each poll to files or to standard output",
		Sample:  sample,
		Order:   10,
	}, newOutput)
}
