// Package counters turns snapshots into frames. It maps each driver's counters to rdma_traffic, and
// gives every counter its delta and rate, by the one rule of package delta.
package counters

import (
	"maps"
	"slices"

	"github.com/rdmastat/rdmastat/internal/counters/delta"
	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/slab"
)

// Tracker follows the counters of one host. The zero value has seen no poll.
type Tracker struct {
	devices map[string]*device
	polls   uint64
	// These are of use within a poll only. raw has the counters of the port at hand.
	raw   []node.Counter
	infos infoSet

	// These back the frame.
	ports    slab.Slab[node.Port]
	pointers slab.Slab[*node.Port]
	counters slab.Slab[node.Counter]
}

// device is what deltas need of a device's earlier polls. It ends with the device's registration,
// since the counters then start anew.
type device struct {
	registration, inode uint64
	// poll is the last that had the device.
	poll  uint64
	ports map[int]*port
	// onPorts has a bit for each field of rdma_traffic that some port has had.
	onPorts uint64
	// recorded are the counters in the backends' own records, and slow the latest slow readings.
	recorded map[recordedID]*recorded
	slow     map[slowID]*slowReading
	sweep    guard.Schedule
}

// Next returns the frame of the next poll, as yet without usage and verdict.
func (t *Tracker) Next(s *node.Snapshot) *node.Frame {
	t.polls++
	t.ports.Renew()
	t.pointers.Renew()
	t.counters.Renew()
	f := &node.Frame{Poll: s.Poll, Devices: make([]*node.Device, len(s.Devices))}
	devices := make([]node.Device, len(s.Devices))
	for i := range s.Devices {
		r := &s.Devices[i]
		devices[i].Facts, f.Devices[i] = r.Facts, &devices[i]
		d := t.device(r)
		t.addPorts(d, &devices[i], r, s)
		d.addRecords(&devices[i], when(r, s))
		d.addDetails(&devices[i])
		d.forgetGone(s.Uptime)
	}
	t.infos = infoSet{}
	maps.DeleteFunc(t.devices, func(name string, d *device) bool { return d.poll != t.polls && !s.CannotOpen(name) })
	slices.SortFunc(f.Devices, func(a, b *node.Device) int { return text.CompareNames(a.Name, b.Name) })
	return f
}

// Reconfigure follows a reload, after which other counters may be read.
func (t *Tracker) Reconfigure() {
	for _, d := range t.devices {
		d.onPorts = 0
		for _, p := range d.ports {
			p.narrow, p.saturated = 0, 0
			for i := range p.fields {
				p.fields[i].settled = false
			}
		}
	}
}

func (t *Tracker) device(r *node.Reading) *device {
	d := t.devices[r.Name]
	// After a reload, a device that hangs has no inode yet.
	if d == nil || d.registration != r.Registration || r.Inode != 0 && d.inode != r.Inode {
		if t.devices == nil {
			t.devices = map[string]*device{}
		}
		d = &device{
			registration: r.Registration, inode: r.Inode,
			ports: map[int]*port{}, recorded: map[recordedID]*recorded{}, slow: map[slowID]*slowReading{},
		}
		t.devices[r.Name] = d
	}
	d.poll = t.polls
	return d
}

// when falls back on the time of the poll where the reading hung among the counters.
func when(r *node.Reading, s *node.Snapshot) delta.When {
	if r.Ended == 0 {
		return delta.When{Began: s.Uptime, Ended: s.Uptime, Vague: true}
	}
	return delta.When{Began: r.Began, Ended: r.Ended}
}

// Change puts a tracker's step as a frame has it.
func Change(step delta.Step) node.Change {
	return node.Change{
		Delta:     node.Optional[int64]{Value: step.Delta, Known: step.Known},
		PerSecond: node.Optional[float64]{Value: step.PerSecond, Known: step.HasRate},
		Reset:     step.Reset, Doubtful: step.Doubtful,
	}
}
