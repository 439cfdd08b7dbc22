package collector

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file checks a Config and turns it into the collector's parts. Every error begins with its key.

// ErrGlobalTags marks an error of [New] about [Options.Tags], which are not part of the [Config].
var ErrGlobalTags = errors.New("global_tags")

// minTimeout is the least in which a device can be read.
const minTimeout = time.Millisecond

// checkSlowInterval lets 0 stand for the default, as in a Config that was written without the field.
func checkSlowInterval(interval Duration) error {
	if interval != 0 && time.Duration(interval) < time.Second {
		return fmt.Errorf(`slow_interval: %v would keep the firmware busy; write at least "1s", such as "1m"`, interval)
	}
	return nil
}

func checkTimeout(timeout Duration) error {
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
func newBackends(plugins []Plugin, cfg Config, env Env) ([]*backend, error) {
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

func checkBackendNames(cfg Config, plugins []Plugin) error {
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
	for _, name := range sortedKeys(cfg.Backend) {
		if !slices.Contains(known, name) {
			errs = append(errs, fmt.Errorf("backend.%s: unknown backend; %s", name, option.Suggest(name, known)))
		}
	}
	return errors.Join(errs...)
}

// newTagger returns a tagger also with an error.
func newTagger(cfg Config, global map[string]string) (*tagger, error) {
	t := &tagger{vendors: map[string]vendorRule{}, fixed: map[string]bool{}}
	var errs []error
	host, err := t.fixedTags(global)
	for _, part := range option.Split(err) {
		errs = append(errs, fmt.Errorf("%w.%w", ErrGlobalTags, part))
	}
	t.host = withTags(nil, host...)
	t.selected, err = selectTags(cfg.VendorTags)
	errs = append(errs, err)
	for _, name := range sortedKeys(cfg.Vendor) {
		errs = append(errs, t.addVendor(name, cfg.Vendor[name]))
	}
	for i, d := range cfg.Device {
		errs = append(errs, option.Within(fmt.Sprintf("device (number %d)", i+1), t.addDevice(d)))
	}
	return t, errors.Join(errs...)
}

func (t *tagger) addVendor(written string, cfg VendorConfig) error {
	key := "vendor." + written
	name, known := vendors.Canonical(written)
	_, repeated := t.vendors[name]
	var tableErr, selectErr error
	switch {
	case !known:
		tableErr = fmt.Errorf("unknown vendor; %s", option.Suggest(written, vendors.Names()))
	case repeated:
		tableErr = fmt.Errorf("another table is also about %s; merge the two", name)
	case cfg.VendorTags == nil && cfg.StaticTags == nil:
		tableErr = errors.New("the table sets nothing; give it vendor_tags or static_tags")
	}
	selected := t.selected
	if cfg.VendorTags != nil {
		selected, selectErr = selectTags(cfg.VendorTags)
	}
	static, staticErr := t.fixedTags(cfg.StaticTags)
	if known {
		t.vendors[name] = vendorRule{selected: selected, static: static}
	}
	return errors.Join(option.At(key, tableErr), option.Within(key, selectErr, option.Within("static_tags", staticErr)))
}

func (t *tagger) addDevice(cfg DeviceConfig) error {
	match, matchErr := option.CompileGlobs(cfg.Match)
	if len(cfg.Match) == 0 {
		matchErr = errors.New(`no pattern; name the devices, as in match = ["mlx5_*"]`)
	}
	static, staticErr := t.fixedTags(cfg.StaticTags)
	staticErr = option.Within("static_tags", staticErr)
	// Telegraf drops its own keys, such as tags, from any table without a word.
	if cfg.StaticTags == nil {
		staticErr = errors.New(`static_tags: missing; write the tags, as in static_tags = { rail = "0" }`)
	}
	t.devices = append(t.devices, deviceRule{match: match, static: static})
	return errors.Join(option.At("match", matchErr), staticErr)
}

func selectTags(patterns []string) (option.Globs, error) {
	set, err := option.ChooseGlobs(patterns, slices.Concat(schema.DeviceTags, schema.PortTags))
	return set, option.At("vendor_tags", err)
}

func (t *tagger) fixedTags(values map[string]string) ([]metric.Tag, error) {
	if err := schema.CheckUserTags(values); err != nil {
		return nil, err
	}
	var tags []metric.Tag
	for _, key := range sortedKeys(values) {
		t.fixed[key] = true
		tags = append(tags, metric.Tag{Key: key, Value: values[key]})
	}
	return tags, nil
}
