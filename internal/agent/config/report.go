package config

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/option"
)

// maxErrors is the most that are reported of one file.
const maxErrors = 100

// report turns errors into what the user sees: an [errors.Join] with one part for each key at
// fault, which names the file. A key whose value could not be read is not also said to be missing.
func (c *Config) report(errs ...error) error {
	told := maps.Clone(c.withoutValue)
	var parts []error
	for _, err := range option.Split(errors.Join(errs...)) {
		key := option.KeyOf(err)
		_, isValueless := errors.AsType[valuelessError](err)
		_, isUnknown := errors.AsType[*option.UnknownKeyError](err)
		if told[key] && !isValueless && !isUnknown {
			continue
		}
		if len(parts) == maxErrors {
			parts = append(parts, c.withPath(fmt.Errorf("has more errors than these %d", maxErrors)))
			break
		}
		if !isValueless {
			told[key] = true
		}
		parts = append(parts, c.withPath(withHint(err)))
	}
	return errors.Join(parts...)
}

// valuelessError says why a key has no value.
type valuelessError struct{ error }

func valueless(reasons ...error) error {
	var errs []error
	for _, reason := range reasons {
		errs = append(errs, valuelessError{reason})
	}
	return errors.Join(errs...)
}

func (c *Config) withPath(err error) error {
	if c.path == "" {
		return err
	}
	return fmt.Errorf("%s: %w", c.path, err)
}

// inputErrors are those that making the collector would meet. It touches no device.
func (c *Config) inputErrors() error {
	cfg := c.Input
	cfg.Replay = "" // a flag may override it
	made, err := monitor.New(cfg, monitor.Options{OmitHostname: true})
	if err == nil {
		err = made.Close()
	}
	return option.Within("inputs.rdmastat", err)
}

// outputErrors are those that making the outputs would meet. It opens none.
func (c *Config) outputErrors() error {
	made, err := c.newOutputs(slog.New(slog.DiscardHandler))
	for _, o := range made {
		if o.Sender != nil {
			o.Sender.Close()
		}
	}
	return err
}
