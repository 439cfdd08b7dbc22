// Package rdmastat is the Telegraf input. Importing it registers inputs.rdmastat.
package rdmastat

import (
	_ "embed"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/plugins/inputs"

	"github.com/rdmastat/rdmastat/internal/monitor"
	_ "github.com/rdmastat/rdmastat/plugins/backends/all" // registers the backends
)

// sample.conf is [monitor.SampleConfig] with the built-in backends and the health and history tables.
// "go test ./docs -update" writes it.
//
//go:embed sample.conf
var sampleConfig string

// rdmastat is one [[inputs.rdmastat]] table. Instances share nothing.
type rdmastat struct {
	monitor.Config
	// Health and History are decoded by us, since Telegraf would pass over a mistyped key of its own.
	Health  map[string]any  `toml:"health"`
	History map[string]any  `toml:"history"`
	Log     telegraf.Logger `toml:"-"`

	state
}

func (*rdmastat) SampleConfig() string { return sampleConfig }

func init() {
	inputs.Add("rdmastat", func() telegraf.Input {
		return &rdmastat{Config: monitor.DefaultConfig()}
	})
}
