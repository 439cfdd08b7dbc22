package outputs

import (
	"log/slog"

	"github.com/rdmastat/rdmastat/internal/outputs/registry"
)

// Plugin describes a kind of output.
type Plugin struct {
	// Name is that of its table, [[outputs.NAME]].
	Name string
	// Summary is one line, with no full stop.
	Summary string
	// Sample is its table with every key, all commented out. The "##" lines above a key describe it.
	Sample string
	// Order places it among the outputs, lowest first. The built-in ones have multiples of 5, and
	// those without an Order come last, by name.
	Order int
	// Serves is set if the output only shows the latest poll. A reload then writes that poll to it
	// before opening it.
	Serves bool
	// Live is set if the output speaks for this host as it is now. A replay leaves it out.
	Live bool
}

// Register adds an output that is written directly, after each poll. Call it from init; it panics
// on a taken name.
func Register[Config any](p Plugin, newOutput func(Config, *slog.Logger) (Output, error)) {
	register(p, false, newOutput)
}

// RegisterSender is [Register] for an output that gets a buffer, batches and retries.
//
// When a reload renames it, its buffer goes to the sender of its kind with the same configuration,
// or, if Config has a method Target() string that names the destination, with the same target.
func RegisterSender[Config any](p Plugin, newSender func(Config, *slog.Logger) (Sender, error)) {
	register(p, true, newSender)
}

func register[Config, T any](p Plugin, buffered bool, create func(Config, *slog.Logger) (T, error)) {
	registry.Add(registry.Kind{
		Name: p.Name, Summary: p.Summary, Sample: p.Sample, Order: p.Order,
		Serves: p.Serves, Live: p.Live, Buffered: buffered,
		NewConfig: func() any {
			config := new(Config)
			if c, ok := any(config).(interface{ SetDefaults() }); ok {
				c.SetDefaults()
			}
			return config
		},
		New: func(config any, log *slog.Logger) (any, error) { return create(*config.(*Config), log) },
	})
}
