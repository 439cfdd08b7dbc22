package collector

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Plugin is a backend's description of itself. Only Name and New are required.
type Plugin struct {
	// Name is how the configuration and the backend tag call it.
	Name string
	// New makes the backend, checking its options and asking nothing of the kernel. Its errors
	// begin with the option's key.
	New func(*Env) (Backend, error)
	// Summary says in a few words what it reads.
	Summary string
	// Default has it run unless the configuration lists the backends.
	Default bool
	// Order places it among the backends, lowest first. The built-in ones have multiples of 10,
	// and those without an Order come last, by name.
	Order int

	// Measurements are those of its points. One that the collector owns, such as rdma_collector,
	// has only the Fields and Meanings of what the backend adds to it.
	Measurements []metric.Measurement
	// Sample is its part of the sample configuration, in Telegraf's style: its table, commented
	// out, with each key at its default below a ## comment.
	Sample string
	// Examines names what a health check goes without when the backend is off, such as
	// "queue pairs". It is empty if health does not depend on it.
	Examines string
}

var registry struct {
	sync.Mutex
	plugins []Plugin
}

// RegisterPlugin makes a backend available. Call it from init; it panics on a taken name.
func RegisterPlugin(p Plugin) {
	registry.Lock()
	defer registry.Unlock()
	if slices.ContainsFunc(registry.plugins, func(other Plugin) bool { return other.Name == p.Name }) {
		panic("collector: two backends named " + p.Name)
	}
	registry.plugins = append(registry.plugins, p)
	slices.SortFunc(registry.plugins, func(a, b Plugin) int {
		order := cmp.Compare(cmp.Or(a.Order, math.MaxInt), cmp.Or(b.Order, math.MaxInt))
		return cmp.Or(order, cmp.Compare(a.Name, b.Name))
	})
	schema.Register(p.Measurements)
}

// Plugins returns the registered backends, in the order in which they run.
func Plugins() []Plugin {
	registry.Lock()
	defer registry.Unlock()
	return slices.Clone(registry.plugins)
}

func (p Plugin) info() *node.BackendInfo {
	info := &node.BackendInfo{Name: p.Name, Summary: p.Summary, Examines: p.Examines, Default: p.Default}
	for _, m := range p.Measurements {
		info.Meanings = slices.AppendSeq(info.Meanings, maps.Values(m.Meanings))
	}
	slices.Sort(info.Meanings)
	return info
}
