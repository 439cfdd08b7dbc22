package health

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/rdmastat/rdmastat/internal/health/memory"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const (
	fileName = "health.json.gz"
	// maxTables bounds the expect tables, and the override tables.
	maxTables = 256
)

// Config is the [inputs.rdmastat.health] table.
type Config struct {
	Enabled   bool            `toml:"enabled"`
	StateFile string          `toml:"state_file"`
	Memory    option.Duration `toml:"memory"`
	BootGrace option.Duration `toml:"boot_grace"`
	Ignore    []string        `toml:"ignore"`
	Skip      []string        `toml:"skip"`
	Limits    Table           `toml:"limits"`
	Expect    []Expect        `toml:"expect"`
	Override  []Table         `toml:"override"`
}

// Table is one whose keys the rules declare, as a TOML parser gives it.
type Table = map[string]any

// DefaultConfig returns the defaults.
func DefaultConfig() Config {
	return Config{
		Enabled:   true,
		Memory:    option.Duration(24 * time.Hour),
		BootGrace: option.Duration(10 * time.Minute),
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
	rules          []*rule
	horizon, grace time.Duration
	ignore         patterns
	skip           map[Kind]bool
	limits         limitValues
	groups         []*group
	overrides      []*override
	// follower has for each meaning of a counter the rule that judges it.
	follower map[metric.Meaning]*rule
	// now is the time of the frame, by which overrides end.
	now time.Time
}

func (c Config) compile() (*policy, error) {
	p := &policy{
		rules: rules, horizon: time.Duration(c.Memory), grace: time.Duration(c.BootGrace),
		skip: map[Kind]bool{}, follower: map[metric.Meaning]*rule{},
	}
	for _, r := range rules {
		for _, meaning := range r.follows {
			p.follower[meaning] = r
		}
	}
	var ignoreErr, limitsErr error
	p.ignore, ignoreErr = compilePatterns(c.Ignore)
	p.limits, limitsErr = decodeLimits(c.Limits)
	errs := []error{
		within("memory", p.horizon, time.Second, memory.Longest),
		within("boot_grace", p.grace, 0, 24*time.Hour),
		option.At("ignore", ignoreErr),
		option.Within("limits", limitsErr),
	}
	for _, name := range c.Skip {
		p.skip[Kind(name)] = true
		errs = append(errs, option.At("skip", CheckSkip(name)))
	}
	for key, tables := range map[string]int{"expect": len(c.Expect), "override": len(c.Override)} {
		if tables > maxTables {
			tooMany := fmt.Errorf("%s: there may be %d of these tables; join some with globs", key, maxTables)
			return nil, option.Within("health", append(errs, tooMany)...)
		}
	}
	for i, e := range c.Expect {
		g, err := e.compile(i + 1)
		p.groups = append(p.groups, g)
		errs = append(errs, option.Within(fmt.Sprintf("expect (number %d)", i+1), err))
	}
	for i, table := range c.Override {
		o, err := compileOverride(table)
		p.overrides = append(p.overrides, o)
		errs = append(errs, option.Within(fmt.Sprintf("override (number %d)", i+1), err))
	}
	return p, option.Within("health", errors.Join(errs...))
}

// Follows implements [memory.Policy].
func (p *policy) Follows(meaning metric.Meaning) Kind {
	if r := p.follower[meaning]; r != nil {
		return r.name
	}
	return ""
}

// Limit implements [memory.Policy].
func (p *policy) Limit(at memory.Place, kind memory.Kind, link memory.Link) (b memory.Bucket) {
	s := scope{p, kind.Check, at}
	if r := p.follower[kind.Meaning]; r.bucket != nil {
		b = r.bucket(s, kind, link)
	}
	b.Quiet = time.Duration(quiet.in(s))
	return b
}

func (p *policy) ignores(at memory.Place) bool { return at.Matches(p.ignore.Globs) }

func within[T int | ~int64 | float64](key string, value, least, most T) error {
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
