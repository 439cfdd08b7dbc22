package config

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/agent/logging"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/outputs"
	"github.com/rdmastat/rdmastat/plugins/outputs/file"
)

// SpoolSuffix ends the name of each spool in buffer_directory.
const SpoolSuffix = ".spool"

// Output is one configured output, made but not yet opened. It has either Direct or Sender.
type Output struct {
	Kind string
	// Name is the alias, or else the kind. No two senders share one.
	Name   string
	Filter option.Filter
	Log    *slog.Logger

	Direct outputs.Output
	// Serves is set if Direct shows the latest poll, and so takes no harm from getting one twice.
	Serves bool

	Sender outputs.Sender
	// Target is equal for senders that write to the same place. It may hold credentials.
	Target string
	// SpoolPath is empty unless buffer_strategy is "disk".
	SpoolPath string
}

// common holds the keys of every output.
type common struct {
	Alias    string   `toml:"alias"`
	NamePass []string `toml:"namepass"`
	NameDrop []string `toml:"namedrop"`
}

// outputSpec is an Output with all but its Log, Direct and Sender, which table makes.
type outputSpec struct {
	Output
	common
	key   string // the table's, for errors
	table outputs.Table
}

// decodeOutputs reads the [outputs] table, in the order of the registry and then of the file.
func decodeOutputs(all option.Table) ([]outputSpec, error) {
	plugins := outputs.Plugins()
	var kinds []string
	for _, p := range plugins {
		kinds = append(kinds, p.Name)
	}
	tables, err := all.Lists(kinds)
	if err != nil {
		return nil, err
	}
	var specs []outputSpec
	for _, p := range plugins {
		for _, written := range tables[p.Name] {
			spec := outputSpec{key: written.Key}
			spec.table, err = p.Decode(func(config any) error { return written.Decode(config, &spec.common) })
			if err != nil {
				return nil, err
			}
			spec.Output = Output{Kind: p.Name, Serves: p.Serves, Target: spec.table.Target}
			specs = append(specs, spec)
		}
	}
	return specs, nil
}

func checkOutputs(specs []outputSpec) error {
	for i := range specs {
		if err := specs[i].check(slices.Concat(specs[:i], specs[i+1:])); err != nil {
			return fmt.Errorf("%s.%w", specs[i].key, err)
		}
	}
	return nil
}

// check also fills in Filter and Name.
func (s *outputSpec) check(others []outputSpec) (err error) {
	s.Filter.Include, err = option.CompileGlobs(s.NamePass)
	if err != nil {
		return fmt.Errorf("namepass: %w", err)
	}
	s.Filter.Exclude, err = option.CompileGlobs(s.NameDrop)
	if err != nil {
		return fmt.Errorf("namedrop: %w", err)
	}
	s.Name = metric.Clean(cmp.Or(s.Alias, s.Kind))
	if !s.buffered() {
		return nil
	}
	// The name is all that ties a sender to its spool and its statistics.
	for _, other := range others {
		if other.Kind == s.Kind && s.Alias == "" {
			return fmt.Errorf(`alias: is required when there are several [[outputs.%s]]; `+
				`give each a name such as alias = "main"`, s.Kind)
		}
		if other.buffered() && strings.EqualFold(other.Name, s.Name) {
			return fmt.Errorf("alias: another output is called %q too; choose another name", s.Name)
		}
	}
	return nil
}

func (s *outputSpec) buffered() bool { return s.table.NewSender != nil }

func stdoutSpec(format string) outputSpec {
	cfg := file.Config{
		Files:              []string{"stdout"},
		DataFormat:         format,
		JSONTimestampUnits: collector.Duration(time.Nanosecond),
	}
	return outputSpec{
		Output: Output{Kind: "file", Name: "file"},
		key:    "outputs.file",
		table:  outputs.Table{NewOutput: func(log *slog.Logger) (outputs.Output, error) { return file.New(cfg, log) }},
	}
}

// PrintOnly replaces the outputs with standard output, with nanosecond timestamps.
func (c *Config) PrintOnly(format string) {
	c.outputs, c.unsetInOutputs = []outputSpec{stdoutSpec(format)}, nil
	c.Agent.Precision = optionalDuration(time.Nanosecond)
}

// NewOutputs makes the outputs, reading their credentials and certificates. It opens none.
func (c *Config) NewOutputs(log *slog.Logger) ([]Output, error) {
	if c.unsetInOutputs != nil {
		return nil, c.withPath(c.unsetInOutputs)
	}
	made := make([]Output, len(c.outputs))
	for i, spec := range c.outputs {
		o := spec.Output
		o.Log = log.With(logging.Source, o.String())
		var err error
		if spec.buffered() {
			o.Sender, err = spec.table.NewSender(o.Log)
		} else {
			o.Direct, err = spec.table.NewOutput(o.Log)
		}
		if err != nil {
			return nil, c.withPath(fmt.Errorf("%s.%w", spec.key, err))
		}
		if o.Sender != nil && c.Agent.BufferStrategy == "disk" {
			o.SpoolPath = filepath.Join(c.Agent.BufferDirectory, url.PathEscape(o.Name)+SpoolSuffix)
		}
		made[i] = o
	}
	return made, nil
}

// String names the output as Telegraf's log does: outputs.influxdb, or outputs.influxdb::alias.
func (o Output) String() string {
	if o.Name == o.Kind {
		return "outputs." + o.Kind
	}
	return "outputs." + o.Kind + "::" + o.Name
}
