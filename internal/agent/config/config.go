// Package config reads the standalone configuration, a TOML file written like Telegraf's.
package config

import (
	"errors"
	"fmt"

	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// Config is a checked configuration. The values of the input and the outputs are checked by
// their owners, when [Config.NewCollector] and [Config.NewOutputs] make them.
type Config struct {
	Agent      Agent
	GlobalTags map[string]string
	Input      collector.Config

	path    string
	outputs []outputSpec
	// unsetInOutputs is held back until the outputs are needed: a token that only the service
	// has in its environment must not keep anyone from running "top" with the same file.
	unsetInOutputs error
}

// document is the file's shape.
type document struct {
	Agent      Agent             `toml:"agent"`
	GlobalTags map[string]string `toml:"global_tags"`
	Inputs     struct {
		Rdmastat []input `toml:"rdmastat"`
	} `toml:"inputs"`
	Outputs option.Table `toml:"outputs"`
}

type input struct{ collector.Config }

func (i *input) SetDefaults() { i.Config = collector.DefaultConfig() }

// Load reads a file, or returns the defaults for "". Errors name the file, the line or key,
// and the fix, and never quote a credential.
func Load(path string) (*Config, error) {
	c := &Config{path: path, Agent: defaultAgent(), Input: collector.DefaultConfig()}
	if path != "" {
		text, err := readText(path)
		if err != nil {
			return nil, err
		}
		if err := c.decode(text); err != nil {
			return nil, c.withPath(err)
		}
	}
	if len(c.outputs) == 0 {
		c.outputs = []outputSpec{stdoutSpec("influx")}
	}
	return c, nil
}

func (c *Config) decode(text string) error {
	text, unsetInOutputs, err := expand(text)
	if err != nil {
		return err
	}
	table, err := parse(text)
	if err != nil {
		return errors.Join(unsetInOutputs, err)
	}
	doc := document{Agent: c.Agent}
	if err := option.Decode(table, &doc); err != nil {
		return withHint(err)
	}
	c.outputs, err = decodeOutputs(doc.Outputs)
	if err != nil {
		return withHint(err)
	}
	inputs := doc.Inputs.Rdmastat
	switch len(inputs) {
	case 0:
	case 1:
		c.Input = inputs[0].Config
	default:
		return fmt.Errorf("inputs.rdmastat: found %d of these tables; keep one, or run a process for each", len(inputs))
	}
	if err := doc.Agent.check(); err != nil {
		return fmt.Errorf("agent.%w", err)
	}
	c.Agent, c.GlobalTags, c.unsetInOutputs = doc.Agent, doc.GlobalTags, unsetInOutputs
	return checkOutputs(c.outputs)
}

func (c *Config) withPath(err error) error {
	if c.path == "" {
		return err
	}
	return fmt.Errorf("%s: %w", c.path, err)
}

// NewCollector makes the input's collector, with the configuration's tags in place of those in opts.
func (c *Config) NewCollector(opts collector.Options) (*collector.Collector, error) {
	opts.Tags, opts.Hostname, opts.OmitHostname = c.GlobalTags, c.Agent.Hostname, c.Agent.OmitHostname
	made, err := collector.New(c.Input, opts)
	switch {
	case err == nil:
		return made, nil
	case errors.Is(err, collector.ErrGlobalTags):
		return nil, c.withPath(err)
	default:
		return nil, c.withPath(fmt.Errorf("inputs.rdmastat.%w", err))
	}
}
