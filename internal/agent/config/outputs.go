package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/agent/logging"
	"github.com/rdmastat/rdmastat/internal/agent/shipping/buffer"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/outputs/registry"
	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/outputs"
	_ "github.com/rdmastat/rdmastat/plugins/outputs/file" // for standard output
)

const maxOutputs = 256

// Output is one configured output, made but not yet opened. It has either Direct or Sender.
type Output struct {
	Kind string
	// Name is the alias, or else the kind. No two senders share one.
	Name   string
	Filter Filter
	Log    *slog.Logger

	Direct outputs.Output
	// Serves is set if Direct shows the latest poll, and so takes no harm from getting one twice.
	Serves bool

	Sender outputs.Sender
	// Target is equal for senders that write to the same place. It may hold credentials.
	Target string
	// Spool is zero if the points wait in memory.
	Spool buffer.Place
}

// common holds the keys of every output.
type common struct {
	Alias string `toml:"alias"`
	filterKeys
}

// outputSpec is an Output with all but its Log, Direct and Sender, which create makes.
type outputSpec struct {
	Output
	common
	key      string // the table's, for errors
	buffered bool
	live     bool
	create   func(*slog.Logger) (senderOrOutput any, err error)
}

// decodeOutputs reads the [outputs] table, in the order of the registry and then of the file.
// With an error it still returns what it could read.
func decodeOutputs(all option.Table) ([]outputSpec, error) {
	plugins := registry.Kinds()
	var kinds []string
	for _, p := range plugins {
		kinds = append(kinds, p.Name)
	}
	tables, err := all.Lists(kinds)
	errs := []error{err}
	var specs []outputSpec
	for _, p := range plugins {
		for _, written := range tables[p.Name] {
			if len(specs) == maxOutputs {
				return nil, fmt.Errorf("outputs: there are more than %d; remove some", maxOutputs)
			}
			config := p.NewConfig()
			spec := outputSpec{
				key: written.Key, buffered: p.Buffered, live: p.Live,
				create: func(log *slog.Logger) (any, error) { return p.New(config, log) },
			}
			errs = append(errs, written.Decode(config, &spec.common))
			spec.Output = Output{Kind: p.Name, Name: metric.Clean(cmp.Or(spec.Alias, p.Name)), Serves: p.Serves}
			if p.Buffered {
				spec.Target = p.Target(config)
			}
			spec.Filter, err = spec.compile()
			specs, errs = append(specs, spec), append(errs, option.Within(spec.key, err))
		}
	}
	for i, spec := range specs {
		errs = append(errs, option.Within(spec.key, spec.checkName(specs[:i], specs[i+1:])))
	}
	return specs, errors.Join(errs...)
}

func (s *outputSpec) checkName(earlier, later []outputSpec) error {
	if !s.buffered {
		return nil
	}
	// The name is all that ties a sender to its spool and its statistics.
	sameKind := func(other outputSpec) bool { return other.Kind == s.Kind }
	sameName := func(other outputSpec) bool { return other.buffered && strings.EqualFold(other.Name, s.Name) }
	switch {
	case s.Alias == "" && (slices.ContainsFunc(earlier, sameKind) || slices.ContainsFunc(later, sameKind)):
		return fmt.Errorf(`alias: is required when there are several [[outputs.%s]]; `+
			`give each a name such as alias = "main"`, s.Kind)
	case slices.ContainsFunc(earlier, sameName):
		return fmt.Errorf("alias: another output is called %q too; choose another name", s.Name)
	default:
		return nil
	}
}

func stdoutSpec(format string) outputSpec {
	keys := map[string]any{"data_format": format, "json_timestamp_units": "1ns"}
	return outputSpec{
		Output: Output{Kind: "file", Name: "file"},
		key:    "outputs.file",
		create: func(log *slog.Logger) (any, error) { return registry.Make[outputs.Output]("file", keys, log) },
	}
}

// PrintOnly replaces the outputs with standard output, with nanosecond timestamps.
func (c *Config) PrintOnly(format string) {
	c.outputs, c.heldBack = []outputSpec{stdoutSpec(format)}, nil
	c.Agent.Precision = optionalDuration(time.Nanosecond)
}

// NewOutputs makes the outputs, reading their credentials and certificates. It opens none.
func (c *Config) NewOutputs(log *slog.Logger) ([]Output, error) {
	made, err := c.newOutputs(log)
	if err != nil {
		return nil, c.report(err)
	}
	return made, nil
}

// newOutputs returns those that it could make also with an error.
func (c *Config) newOutputs(log *slog.Logger) ([]Output, error) {
	errs := []error{valueless(c.heldBack...)}
	var made []Output
	for _, spec := range c.outputsInUse(log) {
		o := spec.Output
		o.Log = log.With(logging.Source, o.String())
		output, err := spec.create(o.Log)
		if err != nil {
			errs = append(errs, option.Within(spec.key, err))
			continue
		}
		if spec.buffered {
			o.Sender, o.Spool = output.(outputs.Sender), c.spool(o.Name)
		} else {
			o.Direct = output.(outputs.Output)
		}
		made = append(made, o)
	}
	return made, errors.Join(errs...)
}

// outputsInUse keeps a recording's verdict from being taken for this host's.
func (c *Config) outputsInUse(log *slog.Logger) (specs []outputSpec) {
	for _, spec := range c.outputs {
		if spec.live && c.replays() {
			log.Info(spec.String() + " is left out of a replay")
		} else {
			specs = append(specs, spec)
		}
	}
	if len(specs) == 0 {
		return []outputSpec{stdoutSpec("influx")}
	}
	return specs
}

// spool says where an output's points wait. Nothing tells one configuration from another if it
// comes from a pipe, so such a run has no spool by default.
func (c *Config) spool(output string) buffer.Place {
	state, named := c.StateDirectory(), c.Agent.BufferDirectory
	file, _ := filepath.Abs(c.path)
	info, err := os.Stat(file)
	piped := err == nil && !info.Mode().IsRegular()
	switch {
	case c.Agent.BufferStrategy != "disk":
		return buffer.Place{}
	case named != "":
		place := buffer.Named(named, output, file)
		place.Shared = filepath.Clean(named) == filepath.Clean(state)
		return place
	case state == "" || piped:
		return buffer.Place{}
	default:
		return buffer.Default(state, output, file)
	}
}

// String names the output as Telegraf's log does: outputs.influxdb, or outputs.influxdb::alias.
func (o Output) String() string {
	if o.Name == o.Kind {
		return "outputs." + o.Kind
	}
	return "outputs." + o.Kind + "::" + o.Name
}
