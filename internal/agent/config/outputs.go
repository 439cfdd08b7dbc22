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
	"github.com/rdmastat/rdmastat/plugins/outputs/influxdb"
	"github.com/rdmastat/rdmastat/plugins/outputs/prometheus"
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

// outputTables is the [outputs] table. A new kind of output needs a field here, and a loop in specs.
type outputTables struct {
	File []struct {
		common
		file.Config
	} `toml:"file"`
	InfluxDB []struct {
		common
		influxdb.Config
	} `toml:"influxdb"`
	InfluxDBV2 []struct {
		common
		influxdb.V2Config
	} `toml:"influxdb_v2"`
	Prometheus []struct {
		common
		prometheus.Config
	} `toml:"prometheus"`
}

// common holds the keys of every output.
type common struct {
	Alias    string   `toml:"alias"`
	NamePass []string `toml:"namepass"`
	NameDrop []string `toml:"namedrop"`
}

// outputSpec is an Output with all but its Log, Direct and Sender, which build fills in.
type outputSpec struct {
	Output
	common
	key   string // the table, for errors
	build func(*Output) error
}

func (t outputTables) specs() ([]outputSpec, error) {
	var specs []outputSpec
	add := func(o Output, c common, index, count int, build func(*Output) error) {
		key := "outputs." + o.Kind
		if count > 1 {
			key += fmt.Sprintf(" (number %d)", index+1)
		}
		specs = append(specs, outputSpec{Output: o, common: c, key: key, build: build})
	}
	for i, table := range t.File {
		add(Output{Kind: "file"}, table.common, i, len(t.File), buildFile(table.Config))
	}
	for i, table := range t.InfluxDB {
		target := fmt.Sprintf("1 %q %q %q", table.URLs, table.Database, table.RetentionPolicy)
		add(Output{Kind: "influxdb", Target: target}, table.common, i, len(t.InfluxDB), func(o *Output) (err error) {
			o.Sender, err = influxdb.New(table.Config, o.Log)
			return err
		})
	}
	for i, table := range t.InfluxDBV2 {
		target := fmt.Sprintf("2 %q %q %q", table.URLs, table.Organization, table.Bucket)
		add(Output{Kind: "influxdb_v2", Target: target}, table.common, i, len(t.InfluxDBV2), func(o *Output) (err error) {
			o.Sender, err = influxdb.NewV2(table.V2Config, o.Log)
			return err
		})
	}
	for i, table := range t.Prometheus {
		add(Output{Kind: "prometheus", Serves: true}, table.common, i, len(t.Prometheus), func(o *Output) (err error) {
			o.Direct, err = prometheus.New(table.Config, o.Log)
			return err
		})
	}
	for i := range specs {
		if err := specs[i].check(specs[:i], specs[i+1:]); err != nil {
			return nil, fmt.Errorf("%s.%w", specs[i].key, err)
		}
	}
	return specs, nil
}

func buildFile(cfg file.Config) func(*Output) error {
	return func(o *Output) (err error) {
		o.Direct, err = file.New(cfg, o.Log)
		return err
	}
}

func (s *outputSpec) check(before, after []outputSpec) (err error) {
	if s.Filter.Include, err = option.CompileGlobs(s.NamePass); err != nil {
		return fmt.Errorf("namepass: %w", err)
	}
	if s.Filter.Exclude, err = option.CompileGlobs(s.NameDrop); err != nil {
		return fmt.Errorf("namedrop: %w", err)
	}
	s.Name = metric.Clean(cmp.Or(s.Alias, s.Kind))
	if s.Target == "" {
		return nil
	}
	// The name is all that ties a sender to its spool and its statistics.
	for _, other := range slices.Concat(before, after) {
		if other.Kind == s.Kind && s.Alias == "" {
			return fmt.Errorf(`alias: is required when there are several [[outputs.%s]]; give each a name such as alias = "main"`, s.Kind)
		}
		if other.Target != "" && strings.EqualFold(other.Name, s.Name) {
			return fmt.Errorf("alias: another output is called %q too; choose another name", s.Name)
		}
	}
	return nil
}

func stdoutSpec(format string) outputSpec {
	cfg := file.Config{Files: []string{"stdout"}, DataFormat: format, JSONTimestampUnits: collector.Duration(time.Nanosecond)}
	return outputSpec{Output: Output{Kind: "file", Name: "file"}, key: "outputs.file", build: buildFile(cfg)}
}

// PrintOnly replaces the outputs with standard output, with nanosecond timestamps.
func (c *Config) PrintOnly(format string) {
	c.outputs, c.unsetInOutputs = []outputSpec{stdoutSpec(format)}, nil
	c.Agent.Precision = optionalDuration(time.Nanosecond)
}

// NewOutputs makes the outputs, reading their credentials and certificates. It opens none.
func (c *Config) NewOutputs(log *slog.Logger) ([]Output, error) {
	if c.unsetInOutputs != nil {
		return nil, c.blame(c.unsetInOutputs)
	}
	made := make([]Output, len(c.outputs))
	for i, spec := range c.outputs {
		o := spec.Output
		o.Log = log.With(logging.Source, o.String())
		if err := spec.build(&o); err != nil {
			return nil, c.blame(fmt.Errorf("%s.%w", spec.key, err))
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
