// Package registry holds the kinds of output that are linked into the program. It is the agent's
// side of plugins/outputs, which fills it and so cannot be imported here.
package registry

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"reflect"
	"slices"
	"sync"

	"github.com/rdmastat/rdmastat/internal/option"
)

// Kind is a kind of output. Its first fields are those of outputs.Plugin.
type Kind struct {
	Name, Summary, Sample string
	Order                 int
	Serves, Live          bool

	// Buffered is set if New returns an outputs.Sender, and not an outputs.Output.
	Buffered bool
	// NewConfig returns a pointer to the defaults, for decoding a table into and then for New.
	NewConfig func() any
	New       func(config any, log *slog.Logger) (any, error)
}

var (
	mu    sync.Mutex
	kinds = map[string]Kind{}
)

// Add panics on a taken name.
func Add(k Kind) {
	mu.Lock()
	defer mu.Unlock()
	if _, taken := kinds[k.Name]; taken {
		panic("outputs: two outputs named " + k.Name)
	}
	kinds[k.Name] = k
}

// Kinds returns all, in order.
func Kinds() []Kind {
	mu.Lock()
	defer mu.Unlock()
	return slices.SortedFunc(maps.Values(kinds), func(a, b Kind) int {
		order := cmp.Compare(cmp.Or(a.Order, math.MaxInt), cmp.Or(b.Order, math.MaxInt))
		return cmp.Or(order, cmp.Compare(a.Name, b.Name))
	})
}

// Make makes an output from the keys of its table. T is outputs.Output or outputs.Sender.
func Make[T any](name string, keys map[string]any, log *slog.Logger) (output T, err error) {
	mu.Lock()
	k, ok := kinds[name]
	mu.Unlock()
	if !ok {
		return output, fmt.Errorf("this program has no output %s", name)
	}
	config := k.NewConfig()
	if err := option.Decode(keys, config); err != nil {
		return output, err
	}
	made, err := k.New(config, log)
	if err != nil {
		return output, err
	}
	return made.(T), nil
}

// Target is equal for the configurations that write to the same place. It may hold credentials.
func (k Kind) Target(config any) string {
	if c, ok := config.(interface{ Target() string }); ok {
		return k.Name + " " + c.Target()
	}
	return fmt.Sprintf("%s %#v", k.Name, reflect.ValueOf(config).Elem())
}
