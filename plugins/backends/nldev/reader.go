package nldev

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

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

var (
	errNoCounters = &collector.Gap{
		Code: node.CodeHarmless,
		What: "netlink gives no counters for this port, so they are left to sysfs",
		Err:  collector.ErrAbsent,
	}
	errUnwanted = errors.New("no counter matches the filters")
)

// reader makes a device's requests of every poll.
type reader struct {
	*backend
	dev *collector.Device
	// handle is nil until netlink has shown the device.
	handle atomic.Pointer[nldev.Device]

	// Each stage has its own of these.
	lookup, resources kernel.Backoff
	counters, states  []query // by port
	values, counts    []nldev.Count
	turns             collector.Turns
	users             userLister
	// bound is nil until a dump has counted the bound sets.
	bound atomic.Pointer[setCounts]
}

// query is a request about one port.
type query struct {
	subject             string
	backoff             kernel.Backoff
	worked, leftToSysfs bool
	// names is how many counters the last answer had.
	names int
}

func newReader(b *backend, dev *collector.Device) *reader {
	d := &reader{backend: b, dev: dev, lookup: kernel.EagerBackoff(), resources: kernel.EagerBackoff()}
	for _, p := range dev.Ports {
		d.counters = append(d.counters, query{subject: fmt.Sprint("STAT_GET of port ", p.Number)})
		d.states = append(d.states, query{subject: fmt.Sprint("PORT_GET of port ", p.Number), backoff: kernel.EagerBackoff()})
	}
	return d
}

func (d *reader) Read(ctx context.Context, stage collector.Stage, r *collector.Report) error {
	// A management function has no StageCounters to look it up in.
	looksUp := stage == collector.StageCounters || d.dev.Management
	if stage > collector.StageState || !looksUp && d.handle.Load() == nil {
		return nil
	}
	now := d.env.Host.Uptime()
	err := d.withSocket(ctx, func(client *nldev.Client) error {
		if d.handle.Load() == nil {
			if err := d.lookUp(ctx, client, now); err != nil {
				return err
			}
		}
		if stage == collector.StageCounters {
			if d.settings.listsUsers {
				d.dumpContexts(ctx, client, now, r)
			}
			return nil
		}
		err := d.readResources(client, now, r)
		d.reportUsers(ctx, client, now, r)
		err = errors.Join(err, d.readStates(ctx, client, now, r))
		if d.settings.listsHolders && !d.dev.Management {
			d.listHolders(ctx, client, now, r)
		}
		return err
	})
	if err != nil || stage != collector.StageCounters || d.handle.Load() == nil {
		return err
	}
	return d.readCounters(ctx, now, r)
}

// withSocket does nothing where the whole host has no netlink for us, which ReadHost says.
func (d *reader) withSocket(ctx context.Context, use func(*nldev.Client) error) error {
	client, err := d.pool.get()
	if errors.Is(err, collector.ErrAbsent) || errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	defer d.pool.handOn(ctx, client)
	return use(client)
}

func (d *reader) lookUp(ctx context.Context, client *nldev.Client, now time.Duration) error {
	if err := d.lookup.Pending(now); err != nil {
		return err
	}
	handle, err := d.directory.find(ctx, client, d.dev)
	d.lookup.Record(now, err)
	if err == nil {
		d.handle.Store(&handle)
	}
	return err
}

// readCounters takes one query for a port, where sysfs can take one for each counter.
func (d *reader) readCounters(ctx context.Context, now time.Duration, r *collector.Report) error {
	err := d.turns.Take(ctx, r, len(d.counters), func(i int) error { return d.readPortCounters(ctx, i, now, r) })
	for i, q := range d.counters {
		if q.leftToSysfs {
			err = cmp.Or(err, error(errNoCounters))
		} else if d.turns.Deferred() {
			r.MarkWhole(d.dev.Ports[i].Number, collector.Hardware) // its turn will come
		}
	}
	return err
}

func (d *reader) readPortCounters(ctx context.Context, i int, now time.Duration, r *collector.Report) error {
	port, q := d.dev.Ports[i], &d.counters[i]
	if port.Number == 0 || r.SpareHardware(port.Number, d.counterCalls(port.Number, q.names)) {
		return nil
	}
	err := q.backoff.Pending(now)
	var took time.Duration
	if err == nil {
		took, err = d.queryCounters(ctx, r, port.Number, q)
		q.backoff.Record(now, err)
	}
	r.HardwareTook(port.Number, took)
	q.leftToSysfs = !q.worked && lacks(err) || errors.Is(err, syscall.EMSGSIZE)
	switch {
	case err == nil:
		q.worked = true
		for _, c := range d.values {
			if !r.Spare(port.Number, collector.Hardware, c.Name) {
				r.Counter(port.Number, collector.Hardware, c.Name, c.Value)
			}
		}
		r.MarkWhole(port.Number, collector.Hardware)
	case errors.Is(err, errUnwanted), q.leftToSysfs:
	case isRefusal(err):
		r.UnreadableOn(port.Number, q.subject, err)
	default:
		return fmt.Errorf("%s: %w", q.subject, err)
	}
	return nil
}

// queryCounters fills d.values. It takes a socket of its own, since it can be called after Read has returned.
func (d *reader) queryCounters(ctx context.Context, r *collector.Report, port int, q *query) (time.Duration, error) {
	client, err := d.pool.get()
	if err != nil {
		return 0, err
	}
	defer d.pool.handOn(ctx, client)
	r.BeginHardware()
	began := d.env.Host.Uptime()
	d.values, err = client.PortCounters(d.values[:0], *d.handle.Load(), uint32(port))
	took := d.env.Host.Uptime() - began
	if err == nil {
		q.names = len(d.values)
	}
	// The kernel itself refuses a port that has no counters.
	if q.worked || !lacks(err) {
		r.DriverCalls(d.counterCalls(port, len(d.values)), took)
	}
	d.values = slices.DeleteFunc(d.values, func(c nldev.Count) bool { return !d.env.WantsCounter(c.Name) })
	if err == nil && len(d.values) == 0 {
		return took, errUnwanted
	}
	return took, err
}

// readResources asks for one device, since the dump form of the request hides driver-type queue pairs.
func (d *reader) readResources(client *nldev.Client, now time.Duration, r *collector.Report) error {
	d.counts = d.counts[:0]
	err := d.resources.Pending(now)
	if err == nil {
		d.counts, err = client.Resources(d.counts, *d.handle.Load())
		d.resources.Record(now, err)
	}
	if err != nil {
		return refused(r, collector.NoPort, "RES_GET", err)
	}
	f := make(fields, 0, len(d.counts))
	for _, c := range d.counts {
		f.addCount(c.Name, c.Value)
	}
	r.Add(collector.NoPort, resourcesMeasurement.Point(nil, f...))
	return nil
}

// readStates asks port by port, since a dump ends without an error at the first port that fails.
// It goes backwards, so that an uplink does not wait behind its representors.
func (d *reader) readStates(ctx context.Context, client *nldev.Client, now time.Duration, r *collector.Report) error {
	for i, port := range slices.Backward(d.dev.Ports) {
		if ctx.Err() != nil {
			break
		}
		if r.Link(port.Number).State != "" {
			continue
		}
		var state nldev.Port
		q := &d.states[i]
		err := q.backoff.Pending(now)
		if err == nil {
			began := d.env.Host.Uptime()
			state, err = client.Port(*d.handle.Load(), uint32(port.Number))
			r.DriverCalls(1, d.env.Host.Uptime()-began)
			q.backoff.Record(now, err)
		}
		if err := refused(r, port.Number, q.subject, err); err != nil {
			return err
		}
		r.SetLink(port.Number, linkState(state))
	}
	return nil
}

func linkState(p nldev.Port) node.LinkState {
	link := node.LinkState{
		LID:   node.Optional[int64]{Value: int64(p.LID.Value), Known: p.LID.Valid},
		SMLID: node.Optional[int64]{Value: int64(p.SMLID.Value), Known: p.SMLID.Valid},
	}
	if p.State.Valid {
		link.State, link.StateCode = node.PortState(p.State.Value.String()), int64(p.State.Value)
	}
	if p.PhysState.Valid {
		link.PhysState, link.PhysCode = node.PhysState(p.PhysState.Value.String()), int64(p.PhysState.Value)
	}
	return link
}

// refused reports a query that the kernel refused as unreadable, and returns any worse error.
func refused(r *collector.Report, port int, subject string, err error) error {
	switch {
	case err == nil || errors.Is(err, fs.ErrNotExist):
	case isRefusal(err):
		r.UnreadableOn(port, subject, err)
	default:
		return fmt.Errorf("%s: %w", subject, err)
	}
	return nil
}

func (*reader) Close() {}
