package collector

import (
	"context"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// backend is a Backend with the state of its reading of the host.
type backend struct {
	Backend
	name string
	tags []metric.Tag
	job  *job
	// fresh says that job holds this poll's reading, and not one that still hangs.
	fresh  bool
	timing kernel.BackendTiming
}

func (c *Collector) readHost(ctx context.Context) {
	jobs := make([]*job, 0, len(c.backends))
	for _, b := range c.backends {
		b.fresh = !b.job.running.Load()
		if b.fresh {
			j := b.job
			jobs = append(jobs, j.prepare(ctx, c.hostDeadline(), func() {
				j.runOne(b.name, c.host, b.ReadHost)
			}))
		}
	}
	runJobs(ctx, jobs)
	for _, b := range c.backends {
		b.timing = kernel.BackendTiming{Late: !b.fresh || !b.job.seal(c.host.Uptime())}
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
func (b *backend) isBlamedFor(p Problem) bool {
	switch {
	case p.Backend != "":
		return p.Backend == b.name
	case p.Device == "" && p.Cause >= TimedOut:
		return true // without a list of devices, every backend is blind
	}
	return b.name == "sysfs" // where the collector's own reads go
}

// addBackend writes a backend's rdma_collector point, from all the problems of the poll.
func (a *assembly) addBackend(b *backend) {
	var (
		worst                = Notice
		absent               bool
		unreadable, timeouts int64
	)
	for _, p := range a.Problems {
		if !b.isBlamedFor(p) {
			continue
		}
		worst = max(worst, p.Cause)
		switch p.Cause {
		case Absent:
			absent = absent || p.Device == "" && p.Backend != ""
		case Unreadable:
			unreadable++
		case TimedOut:
			timeouts++
		}
	}
	state, up := BackendOK, int64(1)
	switch {
	case worst >= TimedOut:
		state, up = BackendFailed, 0
	case worst == Denied:
		state, up = BackendDenied, 0
	case absent:
		state, up = BackendAbsent, 0
	}
	var facts []metric.Field
	if b.fresh {
		facts = b.job.facts(NoPort).fields
	}
	a.fields = append(a.fields,
		metric.Text("status", string(state)), metric.Int("up", up), metric.Int("duration_ns", int64(b.timing.Took)),
		metric.Int("unreadable", unreadable), metric.Int("timeouts", timeouts))
	a.addFields(facts)
	a.endPoint(schema.Collector, metric.Gauge, b.tags, origin{})
	if a.Status != nil {
		a.describeBackend(b, state, facts)
	}
}
