package collector

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/polling"
)

// This file checks a Config and turns it into the collector's parts. Every error begins with its key.

// minTimeout is the least in which a device can be read.
const minTimeout = time.Millisecond

// checkSlowInterval lets 0 stand for the default, as in a Config that was written without the field.
func checkSlowInterval(interval option.Duration) error {
	if interval != 0 && time.Duration(interval) < time.Second {
		return fmt.Errorf(`slow_interval: %v would keep the firmware busy; write at least "1s", such as "1m"`, interval)
	}
	return nil
}

func checkTimeout(timeout option.Duration) error {
	switch {
	case timeout <= 0:
		return fmt.Errorf(`timeout: %v is not positive; write one such as "5s"`, timeout)
	case time.Duration(timeout) < minTimeout:
		return fmt.Errorf(`timeout: no device answers in %v; write at least %v, such as "5s"`, timeout, minTimeout)
	default:
		return nil
	}
}

func newFilter(subject string, include, exclude []string) (option.Filter, error) {
	included, includeErr := option.CompileGlobs(include)
	excluded, excludeErr := option.CompileGlobs(exclude)
	err := errors.Join(option.At(subject+"_include", includeErr), option.At(subject+"_exclude", excludeErr))
	return option.Filter{Include: included, Exclude: excluded}, err
}

// newBackends makes the chosen backends, in the order in which they run. It also checks the
// tables of the others. With an error it still returns those that it made.
func newBackends(plugins []Plugin, cfg polling.Config, env Env) ([]*backend, error) {
	errs := []error{checkBackendNames(cfg, plugins)}
	var backends []*backend
	for _, p := range plugins {
		chosen := env.Recording || slices.Contains(cfg.Backends, p.Name)
		if !chosen && cfg.Backend[p.Name] == nil {
			continue
		}
		b, err := p.New(env.of(p.Name, cfg.Backend))
		switch {
		case err != nil:
			further := furtherErrors(p, *env.of(p.Name, cfg.Backend), err)
			errs = append(errs, option.Within("backend."+p.Name, err, further))
		case chosen:
			backends = append(backends, &backend{Backend: b, name: p.Name, job: &job{}})
		default:
			b.Close()
		}
	}
	return backends, errors.Join(errs...)
}

// furtherErrors finds what else is wrong with a backend's table, as a factory may stop at its first
// error. It tries again with the keys at fault left at their defaults.
func furtherErrors(p Plugin, env Env, first error) error {
	rest := maps.Clone(env.options)
	for _, err := range option.Split(first) {
		key := option.KeyOf(err)
		delete(rest, key[:strings.IndexAny(key+".", ". ")])
	}
	if len(rest) == 0 || len(rest) == len(env.options) {
		return nil
	}
	env.options = rest
	b, err := p.New(&env)
	if err == nil {
		b.Close()
		return nil
	}
	return errors.Join(err, furtherErrors(p, env, err))
}

func checkBackendNames(cfg polling.Config, plugins []Plugin) error {
	var known []string
	for _, p := range plugins {
		known = append(known, p.Name)
	}
	slices.Sort(known)
	var errs []error
	if len(cfg.Backends) == 0 {
		errs = append(errs, fmt.Errorf("backends: the list is empty; choose from %s", strings.Join(known, ", ")))
	}
	unknown := slices.IndexFunc(cfg.Backends, func(name string) bool { return !slices.Contains(known, name) })
	if unknown >= 0 {
		name := cfg.Backends[unknown]
		errs = append(errs, fmt.Errorf("backends: unknown backend %.64q; %s", name, option.Suggest(name, known)))
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Backend)) {
		if !slices.Contains(known, name) {
			errs = append(errs, fmt.Errorf("backend.%s: unknown backend; %s", name, option.Suggest(name, known)))
		}
	}
	return errors.Join(errs...)
}
