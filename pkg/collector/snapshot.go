package collector

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/identity"
	"github.com/rdmastat/rdmastat/internal/node"
)

// This file turns the reports of a poll into its snapshot.

var (
	errManagement = &Gap{Code: CodeUnsupported, What: "an NVLink management function is not asked for counters"}
	errOverflow   = errors.New("the value does not fit a signed 64-bit integer")
)

func (c *Collector) fill(s *node.Snapshot) {
	c.ports.Renew()
	c.values.Renew()
	c.background.Renew()
	s.Unbound, s.Deviceless = c.inventory.Cards()
	s.Devices = make([]node.Reading, 0, len(c.devices))
	for _, t := range c.devices {
		if d, present := c.describeDevice(t, s.Time); present {
			s.Devices = append(s.Devices, d)
		} else {
			s.Problems = append(s.Problems, d.Problems...)
		}
	}
	for i := range s.Devices {
		s.Devices[i].LikelyManagement = identity.LooksLikeManagement(&s.Devices[i], s.Devices)
	}
	for _, b := range c.backends {
		b.addHost(s)
		if log, ok := b.Backend.(logSource); ok {
			log.AddLog(s, b.fresh && !b.timing.Late)
		}
	}
	s.Backends = make([]node.Backend, len(c.infos))
	for i, info := range c.infos {
		s.Backends[i] = node.Backend{BackendInfo: info, State: node.BackendOff}
		if b := c.backend(info.Name); b != nil {
			b.describe(s, &s.Backends[i])
		}
	}
}

// backend returns nil for one that is off.
func (c *Collector) backend(name string) *backend {
	if i := slices.IndexFunc(c.backends, func(b *backend) bool { return b.name == name }); i >= 0 {
		return c.backends[i]
	}
	return nil
}

// addHost adds the backend's reading of the host. A record with a "device" tag goes to that device.
func (b *backend) addHost(s *node.Snapshot) {
	if b.timing.Late {
		s.Problems = append(s.Problems, node.NewProblem(node.TimedOut, "", b.name, "", guard.ErrLate))
	}
	if !b.fresh {
		return
	}
	s.Problems = append(s.Problems, b.job.problems...)
	for _, r := range b.job.records {
		i, found := slices.BinarySearchFunc(s.Devices, r.Tag("device"), func(d node.Reading, name string) int {
			return cmp.Compare(d.Name, name)
		})
		if found {
			s.Devices[i].Records = append(s.Devices[i].Records, r)
		} else {
			s.Records = append(s.Records, r)
		}
	}
}

// describeDevice gives only the problems of a device whose directory has gone.
func (c *Collector) describeDevice(t *deviceState, now time.Time) (d node.Reading, present bool) {
	r := t.reading
	if r == nil {
		r = &reading{}
	}
	d.Facts = node.Facts{
		Identity: t.identity, Registration: t.Inode, Answered: !t.timing.Late, Began: t.timing.Began, Ended: t.timing.Ended,
		Uverbs: c.uverbsOf(t), PCIe: r.pcie, PCIePath: r.pciePath,
	}
	if !c.needs.NoDeadlines {
		d.Load = node.Some(node.Load{Calls: t.load.calls.Load(), Took: time.Duration(t.load.took.Load())})
	}
	switch {
	case t.timing.Late:
		err := fmt.Errorf("no answer within %v", c.timeout)
		d.Problems = append(d.Problems, node.NewProblem(node.TimedOut, t.Name, t.timing.LateIn, "", err))
	case r.missing:
		d.Problems = r.problems
		return d, false
	}
	// A replay finds nothing where the recorded device hung, which is not a second problem.
	if !r.missing {
		d.Problems = append(d.Problems, r.problems...)
	}
	switch failures := r.failures(); {
	case len(failures) == 0:
	case r.sparedAllCounters():
		t.cache.schedule = guard.Schedule{} // the next poll asks them, and so tells whether it answers
	default:
		d.Failing, d.Problems = true, append(d.Problems, failures...)
	}
	if d.Management {
		d.Problems = append(d.Problems, node.NewProblem(node.Absent, t.Name, "", "", errManagement))
	}
	if t.session != nil {
		d.Inode, d.Records, d.Owners, d.Users = t.session.Inode(), r.records, r.owners, r.userList()
		c.describePorts(t, r, &d, now)
		c.describeBackground(t, &d)
	}
	return d, true
}

func (c *Collector) uverbsOf(t *deviceState) node.Optional[bool] {
	// The kernel gives an SMI device none, and one that has never answered may be that.
	if t.session == nil || t.identity.Layout == node.Planes {
		return node.Optional[bool]{}
	}
	return c.inventory.Uverbs(t.Entry)
}

func (c *Collector) describePorts(t *deviceState, r *reading, d *node.Reading, now time.Time) {
	ports := t.identity.Ports
	if len(r.port(NoPort).counters) > 0 {
		ports = append(slices.Clip(ports), Port{Number: NoPort, Path: d.Path})
	}
	d.Ports = c.ports.Take(len(ports))
	for i, port := range ports {
		facts := r.port(port.Number)
		cols := c.columnsOf(t, port.Number, facts.counters)
		d.Ports[i] = node.PortReading{PortIdentity: port, LinkState: facts.link, Values: c.values.Take(len(cols.kept))}
		cols.fill(&d.Ports[i], facts)
		for _, source := range cols.overflowed {
			d.Problems = append(d.Problems, node.CounterProblem(node.Unreadable, t.Name, port.Number, source, errOverflow))
		}
		t.cache.keep(port.Number, cols, facts, now)
		if facts.costlyCalls > 0 {
			d.Problems = append(d.Problems, c.costlyProblem(t.Name, port.Number, facts.costlyCalls))
		}
	}
}

// describeBackground leaves out the earlier outcomes of a device that does not answer.
func (c *Collector) describeBackground(t *deviceState, d *node.Reading) {
	d.Background = c.background.Take(len(t.surveys))[:0]
	for _, s := range t.surveys {
		d.Problems = append(d.Problems, s.problems...)
		if s.outcome == nil || t.timing.Late && !s.arrived {
			continue
		}
		d.Background = append(d.Background, node.Background{Outcome: s.outcome, Fresh: s.arrived})
		if len(d.Owners) == 0 {
			d.Owners = slices.Clip(s.owners)
		} else {
			d.Owners = append(d.Owners, s.owners...)
		}
	}
}
