// Package ethtool is the backend for the counters that sit on an Ethernet port's netdev: pause
// frames, discards and link errors.
package ethtool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

var (
	errBusy    = errors.New("skipped, since another ethtool call has not returned")
	errNoStats = &collector.Gap{
		What: "no physical Ethernet port with ethtool statistics in this network namespace",
		Err:  collector.ErrAbsent,
	}
)

type backend struct {
	env    *collector.Env
	chosen option.Globs
	// custom says that the user made the choice.
	custom bool
	// asked says that some netdev had statistics in this poll, or should have had.
	asked atomic.Bool
}

func newBackend(env *collector.Env) (collector.Backend, error) {
	var options struct {
		Counters *[]string `toml:"counters"`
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
	return &backend{env: env, chosen: chosen, custom: options.Counters != nil}, nil
}

// Open skips virtual functions: pause is the physical port's, and on a busy mlx5 VF the call can hang.
func (b *backend) Open(dev *collector.Device) collector.Reader {
	d := &reader{backend: b, dev: dev, roles: map[string]role{}}
	for _, p := range dev.Ports {
		if p.LinkLayer == collector.Ethernet && p.NetdevPath != "" {
			d.ports = append(d.ports, port{Port: p, calls: map[string]*calls{}})
		}
	}
	if len(d.ports) == 0 || dev.Virtual() {
		return nil
	}
	return d
}

func (b *backend) ReadHost(context.Context, *collector.Report) error {
	if b.asked.Swap(false) {
		return nil
	}
	return errNoStats
}

func (*backend) Close() {}

type reader struct {
	*backend
	dev   *collector.Device
	ports []port
	roles map[string]role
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
	backoff guard.Backoff
	took    time.Duration // the last one
}

func (d *reader) Read(ctx context.Context, stage collector.Stage, r *collector.Report) error {
	if stage != collector.StageNetdev {
		return nil
	}
	for i := range d.ports {
		p := &d.ports[i]
		if err := d.findPhysical(p); err != nil && !unsupported(err) {
			r.UnreadableOn(p.Number, p.NetdevPath, err)
		}
		for _, name := range p.physical {
			switch stats, err := d.stats(ctx, p, name); {
			case err == nil:
				d.asked.Store(true)
				d.report(r, p.Number, name, stats)
			case !unsupported(err):
				d.asked.Store(true)
				r.UnreadableOn(p.Number, name, err)
			}
		}
	}
	return nil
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

func (d *reader) stats(ctx context.Context, p *port, name string) (map[string]uint64, error) {
	host, past := d.env.Host, p.calls[name]
	if past == nil {
		past = &calls{}
		p.calls[name] = past
	}
	if err := past.backoff.Pending(host.Uptime()); err != nil {
		return nil, err
	}
	// A slow netdev lets the others go first, or they would give up behind it at every poll.
	if deadline, _ := ctx.Deadline(); past.took > time.Until(deadline)/8 {
		time.Sleep(time.Until(deadline) / 8)
	}
	if ctx.Err() != nil || !netdev.RTNL.Enter(ctx) {
		return nil, errBusy
	}
	defer netdev.RTNL.Leave()
	began := time.Now()
	stats, err := host.EthtoolStats(name)
	past.took = time.Since(began)
	past.backoff.Record(host.Uptime(), err)
	return stats, err
}

func unsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV)
}
