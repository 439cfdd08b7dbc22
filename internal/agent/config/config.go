// Package config reads the standalone configuration, a TOML file written like Telegraf's.
package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/history"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/points"
	"github.com/rdmastat/rdmastat/internal/schema"
)

// Config is a checked configuration. The values of the input and the outputs are checked by
// their owners, when [Config.NewCollector] and [Config.NewOutputs] make them.
type Config struct {
	// Agent has the input's own interval, if that has one.
	Agent Agent
	// GlobalTags include the input's tags.
	GlobalTags map[string]string
	Input      monitor.Config
	Health     health.Config
	History    history.Config
	// Warnings are about what is valid, but may not be what was meant. Each names the file.
	Warnings []string
	// Replaying says that a flag has put a recording in place of this host.
	Replaying bool
	// Once says that the run has one poll, which makes no history.
	Once bool

	path    string
	empty   bool // the file has no key or table
	outputs []outputSpec
	// heldBack waits until the outputs are needed: a token that only the service has in its
	// environment must not keep anyone from running "top" with the same file.
	heldBack []error
	// withoutValue has the keys that hold an unset variable or a reference to a secret store.
	withoutValue map[string]bool
	lookup       func(variable string) (value string, set bool)
	// toJudge says that only what bears on a verdict must have a value.
	toJudge bool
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

// input adds the keys that Telegraf itself handles for a plugin.
type input struct {
	monitor.Config
	Health   health.Config     `toml:"health"`
	History  history.Config    `toml:"history"`
	Interval optionalDuration  `toml:"interval"`
	Tags     map[string]string `toml:"tags"`
}

func (i *input) SetDefaults() {
	i.Config, i.Health, i.History = monitor.DefaultConfig(), health.DefaultConfig(), history.DefaultConfig()
}

func defaults(path string) *Config {
	return &Config{
		path: path, Agent: defaultAgent(), Input: monitor.DefaultConfig(), Health: health.DefaultConfig(),
		History: history.DefaultConfig(), withoutValue: map[string]bool{}, lookup: os.LookupEnv,
	}
}

// Load reads a file, or returns the defaults for "". Its error, as those of the Config's methods,
// has a part for everything that is wrong. Each names the file, the line or key, and the fix, and
// none quotes a credential.
func Load(path string) (*Config, error) { return defaults(path).load() }

func (c *Config) load() (*Config, error) {
	if c.path != "" {
		text, err := readText(c.path)
		if err != nil {
			return nil, err
		}
		err = c.decode(text)
		if c.report(err) != nil {
			return nil, c.report(err, c.inputErrors(), c.outputErrors())
		}
	}
	return c, nil
}

// Reload reads the file again. It refuses what would put the defaults in force by accident: a
// pipe that has been read, or a file that its writer left empty.
func (c *Config) Reload() (*Config, error) {
	info, err := os.Stat(c.path)
	if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: is not a regular file, so it cannot be read again; restart to change it", c.path)
	}
	next, err := Load(c.path)
	if err == nil && next.empty && !c.empty {
		return nil, fmt.Errorf("%s: is empty; for the defaults, write [agent] in it", c.path)
	}
	return next, err
}

func (c *Config) decode(text string) error {
	expanded, err := expand(text, c.lookup)
	if err != nil {
		return err
	}
	c.heldBack = expanded.unsetInOutputs
	unset := valueless(expanded.unset...)
	table, err := parse(expanded.text)
	if err != nil {
		return errors.Join(unset, err)
	}
	c.empty = len(table) == 0
	if c.toJudge && unset != nil && dropUnneeded(table) {
		c.heldBack, unset = append(c.heldBack, expanded.unset...), nil
	}
	c.findValueless(table, unset != nil || c.heldBack != nil)
	if c.empty {
		c.Warnings = append(c.Warnings, c.path+": is empty, so the defaults apply")
	}
	for _, warning := range expanded.warnings[:min(len(expanded.warnings), maxErrors)] {
		c.Warnings = append(c.Warnings, c.path+": "+warning)
	}

	implyInput(table)
	doc := document{Agent: c.Agent}
	decodeErr := option.Decode(table, &doc)
	c.Agent, c.GlobalTags = doc.Agent, doc.GlobalTags
	var outputsErr error
	c.outputs, outputsErr = decodeOutputs(doc.Outputs)
	return errors.Join(
		unset,
		decodeErr,
		option.Within("agent", c.Agent.check()),
		option.Within("global_tags", schema.CheckUserTags(doc.GlobalTags)),
		c.takeInput(doc.Inputs.Rdmastat),
		option.Within("agent", c.Agent.checkPrecision()),
		outputsErr,
	)
}

// implyInput lets health tables, such as those of "check -learn", stand without [[inputs.rdmastat]].
func implyInput(table map[string]any) {
	inputs, _ := table["inputs"].(map[string]any)
	if in, _ := inputs["rdmastat"].(map[string]any); len(in) == 1 && in["health"] != nil {
		inputs["rdmastat"] = []map[string]any{in}
	}
}

// secretReference is how Telegraf names a secret in one of its stores.
var secretReference = regexp.MustCompile(`@\{\w+:\w+\}`)

func (c *Config) findValueless(table map[string]any, anyUnset bool) {
	option.Strings(table, func(key, value string) {
		switch {
		case c.withoutValue[key]:
		case anyUnset && strings.Contains(value, unfilled):
			c.withoutValue[key] = true
		case strings.HasPrefix(key, "outputs.") && secretReference.MatchString(value):
			c.withoutValue[key] = true
			c.heldBack = append(c.heldBack, fmt.Errorf("%s: only Telegraf reads @{store:key} from a secret store; "+
				"take the secret from a ${VARIABLE} or a file, or %s", key, underTelegraf))
		}
	})
}

func (c *Config) takeInput(inputs []input) error {
	if len(inputs) == 0 {
		return nil
	}
	if len(inputs) > 1 {
		return fmt.Errorf("inputs.rdmastat: found %d of these tables; keep one, or run a process for each", len(inputs))
	}
	in := inputs[0]
	c.Input, c.Health, c.History = in.Config, in.Health, in.History
	if c.GlobalTags == nil {
		c.GlobalTags = in.Tags
	}
	maps.Copy(c.GlobalTags, in.Tags)
	var intervalErr error
	if in.Interval != 0 {
		c.Agent.Interval = option.Duration(in.Interval)
		intervalErr = checkDuration("interval", c.Agent.Interval, time.Millisecond)
	}
	tagsErr := option.Within("tags", schema.CheckUserTags(in.Tags))
	return option.Within("inputs.rdmastat", intervalErr, tagsErr, in.Health.Check(), in.History.Check())
}

// NewViewer makes the input's monitor, with the configuration's tags in place of those in opts.
func (c *Config) NewViewer(opts monitor.Options) (*monitor.Monitor, error) {
	opts.Tags, opts.Hostname, opts.OmitHostname = c.GlobalTags, c.Agent.Hostname, c.Agent.OmitHostname
	made, err := monitor.New(c.Input, opts)
	return made, c.inputReport(err)
}

// NewMonitor is like NewViewer, with the verdicts, the memory and the history of a daemon.
func (c *Config) NewMonitor(opts monitor.Options) (made *monitor.Monitor, err error) {
	verdicts, replaying := c.Health.InDirectory(c.StateDirectory()), opts.Host != nil || c.Input.Replay != ""
	if opts.Health, err = health.NewDaemonEngine(verdicts, c.Input.HealthInput(), replaying, opts.Log); err != nil {
		return nil, c.inputReport(err)
	}
	if !replaying {
		opts.StateDirectory, opts.KeepsState = c.StateDirectory(), true
	}
	if !replaying && !c.Once {
		opts.History = history.NewRecorder(c.History, c.StateDirectory(), opts.Log)
	}
	return c.NewViewer(opts)
}

func (c *Config) inputReport(err error) error {
	if err == nil {
		return nil
	}
	errs := option.Split(err)
	for i, part := range errs {
		if !errors.Is(part, points.ErrGlobalTags) {
			errs[i] = option.Within("inputs.rdmastat", part)
		}
	}
	return c.report(append(errs, c.outputErrors())...)
}
