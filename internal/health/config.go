package health

import (
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
)

// Sample is the health tables of the sample configuration. They follow those of the monitor.
//
//go:embed sample.conf
var Sample string

const (
	defaultMemory = 24 * time.Hour
	maxMemory     = 366 * 24 * time.Hour
	maxGroups     = 256
)

// Config is the [inputs.rdmastat.health] table.
type Config struct {
	Enabled   bool            `toml:"enabled"`
	StateFile string          `toml:"state_file"`
	Memory    option.Duration `toml:"memory"`
	BootGrace option.Duration `toml:"boot_grace"`
	Ignore    []string        `toml:"ignore"`
	Skip      []string        `toml:"skip"`
	Limits    Limits          `toml:"limits"`
	Expect    []Expect        `toml:"expect"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config {
	return Config{
		Enabled:   true,
		Memory:    option.Duration(defaultMemory),
		BootGrace: option.Duration(10 * time.Minute),
		Limits:    defaultLimits,
	}
}

// InDirectory gives a configuration that names no state file the one in a state directory, which may be "".
func (c Config) InDirectory(dir string) Config {
	if c.StateFile == "" && dir != "" {
		c.StateFile = filepath.Join(dir, fileName)
	}
	return c
}

// Check reports all that is wrong. Each part of its error begins with its key.
func (c Config) Check() error {
	_, err := c.compile()
	return err
}

// policy is a Config that is ready for use.
type policy struct {
	Limits
	horizon, grace time.Duration
	ignore         patterns
	skip           map[Kind]bool
	groups         []*group
}

func (c Config) compile() (*policy, error) {
	p := &policy{
		Limits: c.Limits, horizon: time.Duration(c.Memory), grace: time.Duration(c.BootGrace), skip: map[Kind]bool{},
	}
	var ignoreErr error
	p.ignore, ignoreErr = compilePatterns(c.Ignore)
	errs := []error{
		within("memory", p.horizon, time.Second, maxMemory),
		within("boot_grace", p.grace, 0, 24*time.Hour),
		option.At("ignore", ignoreErr),
		option.Within("limits", c.Limits.check()),
	}
	for _, name := range c.Skip {
		p.skip[Kind(name)] = true
		errs = append(errs, option.At("skip", CheckSkip(name)))
	}
	if len(c.Expect) > maxGroups {
		tooMany := fmt.Errorf("expect: there may be %d of these tables; join some with globs", maxGroups)
		return nil, option.Within("health", append(errs, tooMany)...)
	}
	for i, e := range c.Expect {
		g, err := e.compile(i + 1)
		p.groups = append(p.groups, g)
		errs = append(errs, option.Within(fmt.Sprintf("expect (number %d)", i+1), err))
	}
	return p, option.Within("health", errors.Join(errs...))
}

func within[T int | int64 | float64 | time.Duration](key string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("%s: %v is out of range; write a value from %v to %v", key, value, least, most)
	}
	return nil
}

// patterns are globs that can also be tried one by one, to find those that match nothing.
type patterns struct {
	option.Globs
	written []string
	each    []option.Globs
}

func compilePatterns(written []string) (patterns, error) {
	all, err := option.CompileGlobs(written)
	if err != nil {
		return patterns{}, err
	}
	p := patterns{Globs: all, written: written}
	for _, pattern := range written {
		one, _ := option.CompileGlobs([]string{pattern}) // it has passed with the others
		p.each = append(p.each, one)
	}
	return p, nil
}

func (p patterns) matchPort(port *node.Port) bool {
	return !p.Empty() && (p.Match(port.Device.Name) || p.Match(port.Name()))
}

// unmatched returns the patterns that match none of the names.
func (p patterns) unmatched(names []string) (idle []string) {
next:
	for i, glob := range p.each {
		for _, name := range names {
			if glob.Match(name) {
				continue next
			}
		}
		idle = append(idle, p.written[i])
	}
	return idle
}
