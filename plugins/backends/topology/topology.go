// Package topology is the backend for where a port is: the far end of its cable, its slot and its GPU.
package topology

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/fabric"
	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const placeReading = "place"

var (
	errNoPorts    = &collector.Gap{What: "no port with a cable of its own", Err: collector.ErrAbsent}
	errLLDPDenied = &collector.Gap{
		Code:   collector.CodeDenied,
		What:   "switch ports stay unknown, since listening for LLDP needs CAP_NET_RAW",
		Remedy: "grant it, and allow AF_PACKET in any sandbox, as the packaged service does",
	}
)

type options struct {
	FabricFile string `toml:"fabric_file"`
}

type backend struct {
	env    *collector.Env
	fabric *fabricFile // nil without one
	gpus   gpuList
	// found says that some device had a port in this poll, and denied that LLDP cannot be heard.
	found, denied atomic.Bool
}

func newBackend(env *collector.Env) (collector.Backend, error) {
	var opts options
	if err := env.Decode(&opts); err != nil {
		return nil, err
	}
	return &backend{env: env, fabric: newFabricFile(opts.FabricFile)}, nil
}

func (b *backend) Open(dev *collector.Device) collector.Reader {
	ports := cabledPorts(dev)
	if len(ports) == 0 {
		return nil
	}
	for _, p := range ports {
		if guid, ok := fabric.ParseGUID(p.GUID); ok && b.fabric != nil && p.LinkLayer == collector.InfiniBand {
			b.fabric.want(guid)
		}
	}
	return &reader{backend: b, dev: dev, ports: ports}
}

// cabledPorts leaves a virtual function's to its physical function, where that is in sight.
func cabledPorts(dev *collector.Device) []collector.Port {
	if dev.Management || dev.Virtual() && dev.Parent != "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(dev.Ports), func(p collector.Port) bool { return p.Role != node.Link })
}

func (b *backend) ReadHost(_ context.Context, r *collector.Report) error {
	if b.env.Recording {
		b.gpus.expired.Store(true)
	}
	if b.denied.Load() {
		r.Notice("LLDP", errLLDPDenied)
	}
	if b.found.Swap(false) {
		return nil
	}
	return errNoPorts
}

func (*backend) Close() {}

type reader struct {
	*backend
	dev   *collector.Device
	ports []collector.Port
	// slot is read once, since a label can be a call into ACPI. It belongs to the slow reading.
	slot node.Optional[string]

	mu sync.Mutex
	// links are the physical netdevs of the last slow reading.
	links map[string]*link
}

// end is the far end of a cable. It is the zero end if that is not known.
type end struct {
	name, id, port string
	seen           time.Time
}

// Read asks nothing of the kernel. It only looks at the frames that have come by themselves.
func (d *reader) Read(_ context.Context, stage collector.Stage, r *collector.Report) error {
	if stage != collector.StageCounters {
		return nil
	}
	d.found.Store(true)
	d.mu.Lock()
	defer d.mu.Unlock()
	for name, l := range d.links {
		if l.hear(d.env.Host.LLDPFrames(name)) {
			r.Refresh(placeReading)
		}
	}
	return nil
}

// SlowReadings implements [collector.SlowReader]. Listening is one of its own, as it can wait for RTNL.
func (d *reader) SlowReadings() []collector.SlowReading {
	readings := []collector.SlowReading{{Name: placeReading, Read: d.readPlace}}
	isEthernet := func(p collector.Port) bool { return p.LinkNetdev != "" }
	if !d.env.Brief && slices.ContainsFunc(d.ports, isEthernet) {
		readings = append(readings, collector.SlowReading{Name: "LLDP", Read: d.listen})
	}
	return readings
}

func (d *reader) listen(ctx context.Context, r *collector.Report) error {
	for _, p := range d.ports {
		for _, name := range d.netdevs(p) {
			switch err := d.env.Host.ListenLLDP(ctx, name); {
			case errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EAFNOSUPPORT):
				d.denied.Store(true)
			case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENODEV):
				r.UnreadableOn(p.Number, name+" LLDP", err)
			}
		}
	}
	return nil
}

// netdevs returns the one that has an Ethernet port's cable, or the members of its bond.
func (d *reader) netdevs(p collector.Port) []string {
	if p.LinkNetdev == "" {
		return nil
	}
	names, _ := netdev.Physical(d.env.Host, p.LinkNetdev) // it may have just gone
	if p.Bond == "" && len(names) > 1 {
		return nil // a bridge does not say which of its ports the traffic takes
	}
	return names
}

func (d *reader) readPlace(ctx context.Context, r *collector.Report) error {
	card, links := d.readCard(ctx), map[string]*link{}
	add := func(p collector.Port, far end, tags ...metric.Tag) {
		if fields := append(far.fields(), card...); len(fields) > 0 {
			r.Add(p.Number, measurement.Point(tags, fields...))
		}
	}
	for _, p := range d.ports {
		switch names := d.netdevs(p); {
		case len(names) == 0:
			add(p, d.lookUp(ctx, r, p))
		case p.Bond == "":
			add(p, d.heard(links, names[0]))
		default:
			for _, name := range names {
				add(p, d.heard(links, name), metric.Tag{Key: netdevTag, Value: name})
			}
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.links = links
	return nil
}

// heard returns a netdev's neighbour, and carries its link over to next.
func (d *reader) heard(next map[string]*link, name string) end {
	d.mu.Lock()
	defer d.mu.Unlock()
	if next[name] = d.links[name]; next[name] == nil {
		next[name] = &link{}
	}
	next[name].hear(d.env.Host.LLDPFrames(name))
	return next[name].neighbour
}

func (d *reader) lookUp(ctx context.Context, r *collector.Report, p collector.Port) end {
	guid, ok := fabric.ParseGUID(p.GUID)
	if !ok || d.fabric == nil || p.LinkLayer != collector.InfiniBand {
		return end{}
	}
	far, err := d.fabric.find(ctx, guid)
	if err != nil {
		r.Notice("fabric_file", &collector.Gap{
			Code: node.CodeUnreadable, What: "fabric_file " + d.fabric.path + ": " + err.Error(),
			Remedy: "save the output of ibnetdiscover there, for all to read",
		})
	}
	return far
}

func (e end) fields() []metric.Field {
	if e.name == "" {
		return nil
	}
	return []metric.Field{
		switchField.Of(e.name), switchIDField.Of(e.id), switchPortField.Of(e.port), switchSeenField.Of(e.seen.Unix()),
	}
}
