// Package collector polls a host's RDMA devices through pluggable backends.
//
// Backends report facts; the collector owns the policy: which devices exist, who they are, how
// long they may take, how their points are tagged and what is derived from them. The unit of
// failure is the device. Backends register themselves, usually by a blank import of
// github.com/rdmastat/rdmastat/plugins/backends/all.
package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Options are what the program around a collector decides.
type Options struct {
	// Host is what to read. If nil, it is the recording in Config.Replay, or else this host.
	Host kernel.Host
	// Log gets each problem once, from the goroutine that polls. It may be nil.
	Log *slog.Logger
	// Tags go on every point.
	Tags map[string]string
	// Hostname replaces the host's own name in the host tag, and OmitHostname leaves the tag off.
	Hostname     string
	OmitHostname bool

	// Status has each Result bring a [Status].
	Status bool
	// Brief makes a Status cheap enough for every poll of a daemon. It then has no yields, and of the
	// counters only those that have a meaning or are saturated. The next poll overwrites them.
	Brief bool
	// Unabridged is for showing the host to a person. The backends then set aside the options that
	// only keep a database small, and keep those that say what must not be read. Every counter is read
	// in every poll.
	Unabridged bool
	// SurveyInterval, if positive, replaces that of every [Surveyor], and NoSurveys turns them off.
	SurveyInterval time.Duration
	NoSurveys      bool
}

// Collector reads one host. Its methods must not be called concurrently.
type Collector struct {
	host   kernel.Host
	framer kernel.Framer
	player *recording.Player // nil unless the collector opened it
	needs  kernel.Needs

	timeout        time.Duration
	rates          bool
	representors   bool
	wantsStatus    bool
	brief          bool
	surveyInterval time.Duration
	noSurveys      bool
	deviceFilter   option.Filter
	counterFilter  option.Filter
	pace           pace
	tagger         *tagger
	errNoClass     error

	// The backends never change, since abandoned readings still use them.
	backends, backendsByName []*backend
	// What they were made from, and those that are off can be.
	plugins []Plugin
	env     Env
	tables  map[string]map[string]any

	devices     []*deviceState // by name
	devicePaths atomic.Pointer[[]string]
	listing     *listingJob
	boot        bootJob
	inventory   inventory
	// hostKey finds what an earlier collector left hanging, of which leftDevices is not yet taken over.
	hostKey     any
	leftDevices map[kernel.Entry]leftDevice
	usage       usageSettings

	closer          closer
	started, closed sync.Once
	log             problemLog

	// What the last assembly needed spares the next one from growing.
	lastPoints, lastFields int
	origins                []origin
	series                 seriesIndex
}

// New checks the configuration and makes a collector, without touching any device.
// It reports all that is wrong, with [errors.Join], and each part begins with its key.
func New(cfg Config, opts Options) (*Collector, error) {
	c := &Collector{
		timeout:        time.Duration(cfg.Timeout),
		rates:          cfg.Rates,
		representors:   cfg.Representors,
		wantsStatus:    opts.Status,
		brief:          opts.Brief,
		surveyInterval: opts.SurveyInterval,
		noSurveys:      opts.NoSurveys,
		errNoClass:     newErrNoClass(cfg.HostSys),
		listing:        &listingJob{},
		hostKey:        hostKey(cfg, opts),
		plugins:        Plugins(),
		tables:         cfg.Backend,
		series:         seriesIndex{seen: map[uint64]*metric.Point{}},
	}
	c.log.logger = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	c.publishDevices()
	if cfg.Backends == nil {
		cfg.Backends = defaultBackends()
	}
	var deviceErr, counterErr, paceErr, tagsErr, backendsErr error
	c.deviceFilter, deviceErr = newFilter("device", cfg.DeviceInclude, cfg.DeviceExclude)
	c.counterFilter, counterErr = newFilter("counter", cfg.CounterInclude, cfg.CounterExclude)
	slowInterval := cmp.Or(time.Duration(cfg.SlowInterval), defaultSlowInterval)
	c.pace, paceErr = newPace(cfg.SlowCounters, slowInterval)
	c.tagger, tagsErr = newTagger(cfg, opts.Tags)
	configErr := errors.Join(checkTimeout(cfg.Timeout), checkSlowInterval(cfg.SlowInterval),
		deviceErr, counterErr, paceErr, tagsErr)
	if err := c.connect(cfg, opts); err != nil {
		return nil, errors.Join(configErr, err)
	}
	c.env = Env{Host: c.host, Recording: c.needs.Everything, Unabridged: opts.Unabridged, devices: &c.devicePaths}
	c.env.listed, c.env.SlowInterval = cfg.Backends, slowInterval
	c.env.Timeout = c.deadline(c.timeout)
	if !c.env.Recording {
		c.env.counters = c.counterFilter
	}
	if c.env.Recording || c.env.Unabridged {
		c.pace = pace{}
	}
	c.backends, backendsErr = newBackends(c.plugins, cfg, c.env)
	if err := errors.Join(configErr, backendsErr); err != nil {
		for _, b := range c.backends {
			ignorePanic(b.Close)
		}
		return nil, err
	}
	c.usage = c.newUsageSettings()
	c.backendsByName = slices.SortedFunc(slices.Values(c.backends), func(a, b *backend) int {
		return cmp.Compare(a.name, b.name)
	})
	for _, b := range c.backends {
		b.tags = withTags(c.tagger.host, metric.Tag{Key: "backend", Value: b.name})
	}
	return c, nil
}

// connect chooses the host, and names it.
func (c *Collector) connect(cfg Config, opts Options) (err error) {
	switch {
	case opts.Host != nil:
		c.host = opts.Host
	case cfg.Replay != "":
		if c.player, err = recording.Open(cfg.Replay); err != nil {
			return fmt.Errorf("replay: %w", err)
		}
		c.host = c.player
		if c.player.Warning() != "" {
			c.log.logger.Warn(c.player.Warning())
		}
	default:
		c.host = kernel.Live(cfg.HostSys, cfg.HostProc)
	}
	c.framer = kernel.FramerOf(c.host)
	c.needs = c.framer.Needs()

	if opts.OmitHostname {
		return nil
	}
	name := opts.Hostname
	if name == "" {
		if name, err = c.host.Hostname(); err != nil {
			return fmt.Errorf("hostname: %w; set one in the configuration", err)
		}
	}
	c.tagger.host = withTags(c.tagger.host, metric.Tag{Key: "host", Value: name})
	return nil
}

// Probe returns an error unless the host has a device that passes the filters.
func (c *Collector) Probe() error {
	l := c.list(context.Background())
	switch {
	case l.err != nil:
		return l.err
	case len(l.entries) == 0:
		return errNoDevices
	case !slices.ContainsFunc(l.entries, func(e kernel.Entry) bool { return c.deviceFilter.Pass(e.Name) }):
		return errors.New("device_include and device_exclude leave no RDMA device")
	}
	return nil
}

// Close releases the collector's descriptors, and waits a second at most for that. It does not wait
// for a reading that hangs, which releases its own when the kernel lets it return.
func (c *Collector) Close() {
	c.closed.Do(func() {
		if c.player != nil {
			c.player.Close()
		}
		c.abandon()
		c.leaveLedgers()
		c.dropMissing(nil)
		c.closer.wait(context.Background(), hostTimeout/2)
		for _, b := range c.backends {
			c.closer.start(b.Close)
		}
		c.closer.wait(context.Background(), hostTimeout/2)
	})
}
