package collector

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// This file checks a Config and turns it into the collector's parts. Every error begins with its key.

// ErrGlobalTags marks an error of [New] about [Options.Tags], which are not part of the [Config].
var ErrGlobalTags = errors.New("global_tags")

func newFilter(subject string, include, exclude []string) (f option.Filter, err error) {
	if f.Include, err = option.CompileGlobs(include); err != nil {
		return f, fmt.Errorf("%s_include: %w", subject, err)
	}
	if f.Exclude, err = option.CompileGlobs(exclude); err != nil {
		return f, fmt.Errorf("%s_exclude: %w", subject, err)
	}
	return f, nil
}

// newBackends makes the chosen backends, in the order in which they run. It also checks the
// tables of the others.
func newBackends(plugins []Plugin, cfg Config, env Env) ([]*backend, error) {
	if err := checkBackendNames(cfg, plugins); err != nil {
		return nil, err
	}
	var backends []*backend
	for _, p := range plugins {
		chosen := env.Recording || slices.Contains(cfg.Backends, p.Name)
		if !chosen && cfg.Backend[p.Name] == nil {
			continue
		}
		b, err := p.New(env.of(p.Name, cfg.Backend))
		switch {
		case err != nil:
			for _, made := range backends {
				ignorePanic(made.Close)
			}
			return nil, fmt.Errorf("backend.%s.%w", p.Name, err)
		case chosen:
			backends = append(backends, &backend{Backend: b, name: p.Name, job: &job{}})
		default:
			b.Close()
		}
	}
	return backends, nil
}

func checkBackendNames(cfg Config, plugins []Plugin) error {
	var known []string
	for _, p := range plugins {
		known = append(known, p.Name)
	}
	slices.Sort(known)
	if len(cfg.Backends) == 0 {
		return fmt.Errorf("backends: the list is empty; choose from %s", strings.Join(known, ", "))
	}
	for _, name := range cfg.Backends {
		if !slices.Contains(known, name) {
			return fmt.Errorf("backends: unknown backend %q; %s", name, option.Suggest(name, known))
		}
	}
	for _, name := range sortedKeys(cfg.Backend) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("backend.%s: unknown backend; %s", name, option.Suggest(name, known))
		}
	}
	return nil
}

func newTagger(cfg Config, global map[string]string) (*tagger, error) {
	t := &tagger{vendors: map[string]vendorRule{}, fixed: map[string]bool{}}
	var err error
	if t.host, err = t.fixedTags(global); err != nil {
		return nil, fmt.Errorf("%w.%w", ErrGlobalTags, err)
	}
	t.host = withTags(nil, t.host...)
	if t.selected, err = selectTags(cfg.VendorTags); err != nil {
		return nil, err
	}
	for _, name := range sortedKeys(cfg.Vendor) {
		if err := t.addVendor(name, cfg.Vendor[name]); err != nil {
			return nil, fmt.Errorf("vendor.%s%w", name, err)
		}
	}
	for i, d := range cfg.Device {
		if err := t.addDevice(d); err != nil {
			return nil, fmt.Errorf("device (number %d).%w", i+1, err)
		}
	}
	return t, nil
}

func (t *tagger) addVendor(written string, cfg VendorConfig) (err error) {
	name, ok := vendors.Canonical(written)
	if !ok {
		return fmt.Errorf(": unknown vendor; %s", option.Suggest(written, vendors.Names()))
	}
	if _, ok := t.vendors[name]; ok {
		return fmt.Errorf(": another table is also about %s; merge the two", name)
	}
	if cfg.VendorTags == nil && cfg.StaticTags == nil {
		return errors.New(": the table sets nothing; give it vendor_tags or static_tags")
	}
	rule := vendorRule{selected: t.selected}
	if cfg.VendorTags != nil {
		if rule.selected, err = selectTags(cfg.VendorTags); err != nil {
			return fmt.Errorf(".%w", err)
		}
	}
	if rule.static, err = t.fixedTags(cfg.StaticTags); err != nil {
		return fmt.Errorf(".static_tags.%w", err)
	}
	t.vendors[name] = rule
	return nil
}

func (t *tagger) addDevice(cfg DeviceConfig) (err error) {
	if len(cfg.Match) == 0 {
		return errors.New(`match: no pattern; name the devices, as in match = ["mlx5_*"]`)
	}
	// Telegraf drops its own keys, such as tags, from any table without a word.
	if cfg.StaticTags == nil {
		return errors.New(`static_tags: missing; write the tags, as in static_tags = { rail = "0" }`)
	}
	var rule deviceRule
	if rule.match, err = option.CompileGlobs(cfg.Match); err != nil {
		return fmt.Errorf("match: %w", err)
	}
	if rule.static, err = t.fixedTags(cfg.StaticTags); err != nil {
		return fmt.Errorf("static_tags.%w", err)
	}
	t.devices = append(t.devices, rule)
	return nil
}

func selectTags(patterns []string) (option.Globs, error) {
	set, err := option.ChooseGlobs(patterns, slices.Concat(schema.DeviceTags, schema.PortTags))
	if err != nil {
		return set, fmt.Errorf("vendor_tags: %w", err)
	}
	return set, nil
}

func (t *tagger) fixedTags(values map[string]string) ([]metric.Tag, error) {
	var tags []metric.Tag
	for _, key := range sortedKeys(values) {
		switch {
		case schema.IsReserved(key):
			return nil, fmt.Errorf("%s: rdmastat has a tag or field of that name, which this would overwrite; "+
				"rename it, say to %q", key, "site_"+key)
		case key == "time" || strings.HasPrefix(key, "_"):
			return nil, fmt.Errorf(`%s: InfluxDB reserves "time" and names that begin with "_"; rename it`, key)
		case key == "" || key != metric.Clean(key):
			return nil, fmt.Errorf("%q: a tag's name must be printable text; rename it", key)
		case len(key) > maxTagLen || len(values[key]) > maxTagLen:
			return nil, fmt.Errorf("%.32s: a tag's name and value may each have %d bytes; shorten it", key, maxTagLen)
		}
		t.fixed[key] = true
		tags = append(tags, metric.Tag{Key: key, Value: values[key]})
	}
	return tags, nil
}
