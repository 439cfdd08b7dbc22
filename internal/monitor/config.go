package monitor

import (
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/points"
	"github.com/rdmastat/rdmastat/internal/polling"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// Config is the [[inputs.rdmastat]] table, without its health and history tables. Start from [DefaultConfig].
type Config struct {
	polling.Config
	points.Settings
	Replay         string `toml:"replay"`
	StateDirectory string `toml:"state_directory"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config {
	return Config{Config: polling.DefaultConfig(defaultBackends()), Settings: points.DefaultSettings()}
}

func defaultBackends() (names []string) {
	for _, p := range collector.Plugins() {
		if p.Default {
			names = append(names, p.Name)
		}
	}
	return names
}

// HealthInput returns what health must know of the configuration.
func (c Config) HealthInput() health.Input {
	return health.Input{
		DeviceInclude: c.DeviceInclude, DeviceExclude: c.DeviceExclude, Timeout: time.Duration(c.Timeout),
		HostSys: c.HostSys, FiltersCounters: len(c.CounterInclude)+len(c.CounterExclude) > 0,
	}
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
	names := strings.ReplaceAll(fmt.Sprintf("%q", defaultBackends()), `" "`, `", "`)
	fill := strings.NewReplacer("{{default backends}}", names, "{{backend tables}}\n", tables.String())
	return fill.Replace(sampleConfig)
}
