// Package ethtool is the backend for what sits on a port's netdev: pause frames, discards and link
// errors at each poll, and more slowly the link's error correction and its module.
package ethtool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

var errNoStats = &collector.Gap{
	What: "no physical Ethernet port with ethtool statistics in this network namespace",
	Err:  collector.ErrAbsent,
}

type backend struct {
	env    *collector.Env
	chosen option.Globs
	// custom says that the user made the choice.
	custom bool
	// Both are off unless the user asks, even in a recording.
	modules, infiniBand bool
	// mayReadModules asks the kernel once.
	mayReadModules func() bool
	// hasEthernet says that this poll found a netdev that could have a module.
	hasEthernet atomic.Bool
	// asked says that some netdev had statistics in this poll, or should have had.
	asked atomic.Bool
}

func newBackend(env *collector.Env) (collector.Backend, error) {
	var options struct {
		Counters   *[]string `toml:"counters"`
		Modules    bool      `toml:"modules"`
		InfiniBand bool      `toml:"infiniband"`
	}
	if err := env.Decode(&options); err != nil {
		return nil, err
	}
	chosen, err := option.CompileGlobs(*cmp.Or(options.Counters, &vendors.EthtoolCounters))
	if err == nil && env.Unabridged {
		chosen, err = option.CompileGlobs(vendors.EthtoolCounters)
	}
	if err != nil {
		return nil, fmt.Errorf("counters: %w", err)
	}
	return &backend{
		env: env, chosen: chosen, custom: options.Counters != nil,
		modules: options.Modules && env.Listed, infiniBand: options.InfiniBand && env.Listed,
		mayReadModules: sync.OnceValue(func() bool { return mayAskModules(env.Host) }),
	}, nil
}

// reads reports whether the port is of a kind whose netdev is asked.
func (b *backend) reads(p collector.Port) bool {
	asked := p.LinkLayer == collector.Ethernet || p.LinkLayer == collector.InfiniBand && b.infiniBand
	return asked && p.Role == node.Link
}

// Open skips virtual functions: pause is the physical port's, and on a busy mlx5 VF the call can hang.
func (b *backend) Open(dev *collector.Device) collector.Reader {
	d := &reader{backend: b, dev: dev, roles: map[string]role{}}
	d.links.Store(new([]link))
	for _, p := range dev.Ports {
		if b.reads(p) && p.NetdevPath != "" {
			d.ports = append(d.ports, port{Port: p, calls: map[string]*calls{}})
		}
	}
	if len(d.ports) == 0 || dev.Virtual() {
		return nil
	}
	return d
}

func (b *backend) ReadHost(context.Context, *collector.Report) error {
	asked, hasEthernet := b.asked.Swap(false), b.hasEthernet.Swap(false)
	switch {
	case b.modules && hasEthernet && !b.mayReadModules():
		return errModulesDenied
	case !asked:
		return errNoStats
	}
	return nil
}

func (*backend) Close() {}

type reader struct {
	*backend
	dev   *collector.Device
	ports []port
	roles map[string]role
	// links are those of the latest poll. They are all that it shares with the slow readings.
	links atomic.Pointer[[]link]
}

type port struct {
	collector.Port
	physical []string
	// unstacked says that the netdev is itself physical, which cannot change. A bond's members can.
	unstacked bool
	calls     map[string]*calls
}

// calls is how the calls on one netdev have gone.
type calls struct {
	backoff kernel.Backoff
	took    time.Duration // the last one
}

func (d *reader) Read(ctx context.Context, stage collector.Stage, r *collector.Report) error {
	if stage != collector.StageNetdev {
		return nil
	}
	var links []link
	for i := range d.ports {
		p := &d.ports[i]
		if p.LinkLayer == collector.InfiniBand {
			d.asked.Store(true)
			links = append(links, link{linkID: linkID{p.Number, p.Netdev}, infiniBand: true, rate: infiniBandRate(r, p.Number)})
			continue
		}
		if err := d.findPhysical(p); err != nil && !unsupported(err) {
			r.UnreadableOn(p.Number, p.NetdevPath, err)
		}
		for _, name := range p.physical {
			links = append(links, d.readNetdev(ctx, r, p, name))
		}
	}
	d.links.Store(&links)
	return nil
}

func (d *reader) readNetdev(ctx context.Context, r *collector.Report, p *port, name string) link {
	d.hasEthernet.Store(true)
	l := link{linkID: linkID{p.Number, name}}
	switch stats, err := d.stats(ctx, r, p, name); {
	case err == nil:
		d.asked.Store(true)
		d.report(r, p.Number, name, stats)
		l.counts, l.readAt = d.countsIn(stats), d.env.Host.Uptime()
	case !unsupported(err):
		d.asked.Store(true)
		r.UnreadableOn(p.Number, name, err)
	}
	return l
}

func (d *reader) findPhysical(p *port) (err error) {
	if p.unstacked {
		return nil
	}
	host := d.env.Host
	p.physical, err = netdev.Physical(host, p.Netdev)
	p.unstacked = slices.Equal(p.physical, []string{p.Netdev}) && !d.isBond(p)
	p.physical = slices.DeleteFunc(p.physical, func(name string) bool {
		_, err := host.Readlink(netdev.Path(name) + "/device/physfn")
		return err == nil || d.dev.Vendor != "software" && netdev.HasOtherDevice(host, name, d.dev.Name)
	})
	return err
}

// isBond tells a bond that has no members yet from a physical netdev.
func (d *reader) isBond(p *port) bool {
	_, err := d.env.Host.ReadDir(p.NetdevPath + "/bonding")
	return err == nil
}

func (d *reader) stats(
	ctx context.Context, r *collector.Report, p *port, name string,
) (stats map[string]uint64, err error) {
	host, past := d.env.Host, p.calls[name]
	if past == nil {
		past = &calls{}
		p.calls[name] = past
	}
	err = past.backoff.Do(host, func() error {
		// A slow netdev lets the others go first, or they would give up behind it at every poll.
		if deadline, _ := ctx.Deadline(); past.took > time.Until(deadline)/8 {
			time.Sleep(time.Until(deadline) / 8)
		}
		stats, err = withRTNL(ctx, r, kernel.PollPriority, func() (map[string]uint64, error) {
			began := time.Now()
			defer func() { past.took = time.Since(began) }()
			return host.EthtoolStats(name)
		})
		return err
	})
	return stats, err
}

func unsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV) ||
		errors.Is(err, syscall.EPROTONOSUPPORT)
}
