package monitor

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/rdmastat/rdmastat/internal/points"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// Config is the [[inputs.rdmastat]] table, without its health table. Start from [DefaultConfig].
type Config struct {
	collector.Config
	points.Settings
	Replay         string `toml:"replay"`
	StateDirectory string `toml:"state_directory"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config {
	return Config{Config: collector.DefaultConfig(), Settings: points.DefaultSettings()}
}

//go:embed sample.conf
var sampleConfig string

// SampleConfig returns the [[inputs.rdmastat]] table with every key of its own and of the
// registered backends, each commented out.
func SampleConfig() string {
	var tables strings.Builder
	for _, p := range collector.Plugins() {
		if p.Sample != "" {
			tables.WriteString(strings.TrimRight(p.Sample, "\n") + "\n\n")
		}
	}
	names := strings.ReplaceAll(fmt.Sprintf("%q", collector.DefaultConfig().Backends), `" "`, `", "`)
	fill := strings.NewReplacer("{{default backends}}", names, "{{backend tables}}\n", tables.String())
	return fill.Replace(sampleConfig)
}
