package outputs

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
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

	decode func(bind func(config any) error) (Table, error)
}

// Table is one decoded [[outputs.NAME]] table. It has either NewOutput or NewSender.
type Table struct {
	NewOutput func(*slog.Logger) (Output, error)
	NewSender func(*slog.Logger) (Sender, error)
	// Target is equal for senders that write to the same place. It may hold credentials.
	Target string
}

// Decode is for the agent. It has bind fill in a pointer to the output's configuration.
func (p Plugin) Decode(bind func(config any) error) (Table, error) { return p.decode(bind) }

var registry struct {
	sync.Mutex
	plugins []Plugin
}

// Register adds an output that is written directly, after each poll. Call it from init; it panics
// on a taken name.
func Register[Config any](p Plugin, newOutput func(Config, *slog.Logger) (Output, error)) {
	register(p, func(cfg *Config) Table {
		return Table{NewOutput: func(log *slog.Logger) (Output, error) { return newOutput(*cfg, log) }}
	})
}

// RegisterSender is [Register] for an output that gets a buffer, batches and retries.
//
// When a reload renames it, its buffer goes to the sender of its kind with the same configuration,
// or, if Config has a method Target() string that names the destination, with the same target.
func RegisterSender[Config any](p Plugin, newSender func(Config, *slog.Logger) (Sender, error)) {
	register(p, func(cfg *Config) Table {
		return Table{
			NewSender: func(log *slog.Logger) (Sender, error) { return newSender(*cfg, log) },
			Target:    p.Name + " " + target(cfg),
		}
	})
}

func target[Config any](cfg *Config) string {
	if c, ok := any(cfg).(interface{ Target() string }); ok {
		return c.Target()
	}
	return fmt.Sprintf("%#v", *cfg)
}

func register[Config any](p Plugin, table func(*Config) Table) {
	p.decode = func(bind func(config any) error) (Table, error) {
		cfg := new(Config)
		if c, ok := any(cfg).(interface{ SetDefaults() }); ok {
			c.SetDefaults()
		}
		if err := bind(cfg); err != nil {
			return Table{}, err
		}
		return table(cfg), nil
	}
	registry.Lock()
	defer registry.Unlock()
	if slices.ContainsFunc(registry.plugins, func(other Plugin) bool { return other.Name == p.Name }) {
		panic("outputs: two outputs named " + p.Name)
	}
	registry.plugins = append(registry.plugins, p)
}

// Plugins returns the registered outputs, in order.
func Plugins() []Plugin {
	registry.Lock()
	defer registry.Unlock()
	return slices.SortedFunc(slices.Values(registry.plugins), func(a, b Plugin) int {
		order := cmp.Compare(cmp.Or(a.Order, math.MaxInt), cmp.Or(b.Order, math.MaxInt))
		return cmp.Or(order, cmp.Compare(a.Name, b.Name))
	})
}
