package points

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

// ErrGlobalTags marks an error of [New] about the global tags, which are not part of the [Settings].
var ErrGlobalTags = errors.New("global_tags")

// Settings are the keys of the [[inputs.rdmastat]] table that shape the points.
type Settings struct {
	VendorTags []string                  `toml:"vendor_tags"`
	Rates      bool                      `toml:"rates"`
	Vendor     map[string]vendorSettings `toml:"vendor"`
	Device     []deviceSettings          `toml:"device"`
}

// vendorSettings set the tags of one vendor's devices.
type vendorSettings struct {
	// VendorTags replaces the global selection, unless it is nil.
	VendorTags []string          `toml:"vendor_tags"`
	StaticTags map[string]string `toml:"static_tags"`
}

// deviceSettings give fixed tags to the devices and ports whose names match.
type deviceSettings struct {
	Match      []string          `toml:"match"`
	StaticTags map[string]string `toml:"static_tags"`
}

// DefaultSettings returns the defaults.
func DefaultSettings() Settings { return Settings{VendorTags: []string{"vendor", "driver"}} }

// newTagger returns a tagger also with an error.
func newTagger(cfg Settings, global map[string]string) (*tagger, error) {
	t := &tagger{vendors: map[string]vendorRule{}, users: map[string]bool{}}
	var errs []error
	host, err := t.userTags(global)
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

func (t *tagger) addVendor(written string, cfg vendorSettings) error {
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
	static, staticErr := t.userTags(cfg.StaticTags)
	if known {
		t.vendors[name] = vendorRule{selected: selected, static: static}
	}
	return errors.Join(option.At(key, tableErr), option.Within(key, selectErr, option.Within("static_tags", staticErr)))
}

func (t *tagger) addDevice(cfg deviceSettings) error {
	match, matchErr := option.CompileGlobs(cfg.Match)
	if len(cfg.Match) == 0 {
		matchErr = errors.New(`no pattern; name the devices, as in match = ["mlx5_*"]`)
	}
	static, staticErr := t.userTags(cfg.StaticTags)
	staticErr = option.Within("static_tags", staticErr)
	// Telegraf drops its own keys, such as tags, from any table without a word.
	if cfg.StaticTags == nil {
		staticErr = errors.New(`static_tags: missing; write the tags, as in static_tags = { rail = "0" }`)
	}
	// Only a pattern with a slash is about ports, or "*1" would tag every port 1.
	ports, _ := option.CompileGlobs(slices.DeleteFunc(slices.Clone(cfg.Match), func(pattern string) bool {
		return !strings.Contains(pattern, "/")
	}))
	t.devices = append(t.devices, deviceRule{match: match, ports: ports, static: static})
	return errors.Join(option.At("match", matchErr), staticErr)
}

func selectTags(patterns []string) (option.Globs, error) {
	set, err := option.ChooseGlobs(patterns, slices.Concat(schema.DeviceTags, schema.PortTags))
	return set, option.At("vendor_tags", err)
}

func (t *tagger) userTags(values map[string]string) ([]metric.Tag, error) {
	if err := schema.CheckUserTags(values); err != nil {
		return nil, err
	}
	var tags []metric.Tag
	for _, key := range sortedKeys(values) {
		t.users[key] = true
		tags = append(tags, metric.Tag{Key: key, Value: values[key]})
	}
	return tags, nil
}
