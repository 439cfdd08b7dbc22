package collector

import (
	"context"
	"slices"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/polling"
)

// backend is a Backend with the state of its reading of the host.
type backend struct {
	Backend
	name string
	job  *job
	// fresh says that job holds this poll's reading, and not one that still hangs.
	fresh  bool
	timing polling.BackendTiming
}

func (c *Collector) readHost(ctx context.Context) {
	calls := make([]*guard.Call, 0, len(c.backends))
	for _, b := range c.backends {
		b.fresh = !b.job.call.Running()
		if b.fresh {
			j := b.job
			calls = append(calls, j.prepare(ctx, c.hostDeadline(), func() { j.runOne(b.name, c.host, b.ReadHost) }))
		}
	}
	guard.RunAll(ctx, calls)
	for _, b := range c.backends {
		b.timing = polling.BackendTiming{Late: !b.fresh || !b.job.seal(c.host.Uptime())}
	}
	for _, b := range c.backends {
		if b.fresh {
			c.addStepTimes(b.job.took)
		}
	}
	for _, t := range c.devices {
		if t.reading != nil {
			c.addStepTimes(t.reading.took)
		}
	}
	for _, b := range c.backends {
		b.timing = c.framer.SettleBackend(b.name, b.timing)
	}
}

func (c *Collector) addStepTimes(steps []stepTime) {
	for _, l := range steps {
		for _, b := range c.backends {
			if b.name == l.backend {
				b.timing.Took += l.took
			}
		}
	}
}

// isBlamedFor reports whether a problem counts towards the backend's status.
func (b *backend) isBlamedFor(p *node.Problem) bool {
	switch {
	case p.Backend != "":
		return p.Backend == b.name
	case p.Device == "" && p.Cause >= node.TimedOut:
		return true // without a list of devices, every backend is blind
	}
	return b.name == "sysfs" // where the collector's own reads go
}

// describe says how the backend has fared, from all the problems of the poll.
func (b *backend) describe(s *node.Snapshot, own *node.Backend) {
	own.State, own.Took = node.BackendOK, b.timing.Took
	if b.fresh {
		own.Facts = slices.Clone(b.job.facts)
	}
	b.count(s.Problems, own)
	for i := range s.Devices {
		b.count(s.Devices[i].Problems, own)
	}
}

func (b *backend) count(problems []node.Problem, own *node.Backend) {
	for i := range problems {
		switch p := &problems[i]; {
		case !b.isBlamedFor(p):
		case p.Cause == node.Unreadable:
			own.Unreadable++
		case p.Cause == node.TimedOut:
			own.State = node.BackendFailed
			own.Timeouts++
		case p.Cause == node.Failed:
			own.State = node.BackendFailed
		case p.Cause == node.Denied && own.State != node.BackendFailed:
			own.State = node.BackendDenied
		case p.Cause == node.Absent && p.Device == "" && p.Backend != "" && own.State == node.BackendOK:
			own.State = node.BackendAbsent
		}
	}
}
