package collector

import (
	"cmp"
	"reflect"
	"slices"
	"sync"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// abandoned holds the jobs that still hung when their collector was closed. A reload makes a new
// collector, in Telegraf too, which takes them over so as not to strand another thread in each call.
var abandoned struct {
	sync.Mutex
	hosts []*leftovers
}

// leftovers is what hangs on one host.
type leftovers struct {
	// host is a kernel.Host, or for the live one where its sysfs is mounted.
	host     any
	listing  *listingJob
	backends map[string]*job
	devices  map[kernel.Entry]leftDevice
}

type leftDevice struct {
	identity *Device // nil if it never answered
	stuck    []*reading
	surveys  []*survey
}

// hostKey returns nil for a host that cannot be recognized again.
func hostKey(cfg Config, opts Options) any {
	switch {
	case opts.Host != nil && reflect.ValueOf(opts.Host).Comparable():
		return opts.Host
	case opts.Host == nil && cfg.Replay == "":
		return cfg.HostSys
	}
	return nil
}

// abandon leaves the collector's hung jobs to the next one.
func (c *Collector) abandon() {
	l := &leftovers{host: c.hostKey, listing: c.listing, backends: map[string]*job{}, devices: c.leftDevices}
	for _, b := range c.backends {
		l.backends[b.name] = b.job
	}
	if l.devices == nil {
		l.devices = map[kernel.Entry]leftDevice{}
	}
	for _, t := range c.devices {
		d := leftDevice{identity: t.identity, stuck: t.stuck}
		for _, s := range t.surveys {
			if s.job != nil && s.job.running.Load() {
				d.surveys = append(d.surveys, &survey{surveyID: s.surveyID, job: s.job, late: s.late})
			}
		}
		l.devices[t.Entry] = d
	}

	abandoned.Lock()
	defer abandoned.Unlock()
	abandoned.hosts = slices.DeleteFunc(append(abandoned.hosts, l), func(l *leftovers) bool {
		return l.host == nil || !l.prune()
	})
}

// prune forgets what has returned, and reports whether anything is left.
func (l *leftovers) prune() bool {
	if l.listing != nil && !l.listing.running.Load() {
		l.listing = nil
	}
	for name, j := range l.backends {
		if !j.running.Load() {
			delete(l.backends, name)
		}
	}
	for entry, d := range l.devices {
		reads := slices.ContainsFunc(d.stuck, func(r *reading) bool { return r.running.Load() })
		surveys := slices.ContainsFunc(d.surveys, func(s *survey) bool { return s.job.running.Load() })
		if !reads && !surveys {
			delete(l.devices, entry)
		}
	}
	return l.listing != nil || len(l.backends)+len(l.devices) > 0
}

// takeOver is called before the first poll, by when the collector that this one replaces is closed.
func (c *Collector) takeOver() {
	abandoned.Lock()
	defer abandoned.Unlock()
	i := slices.IndexFunc(abandoned.hosts, func(l *leftovers) bool { return l.host == c.hostKey })
	if i < 0 {
		return
	}
	l := abandoned.hosts[i]
	abandoned.hosts = slices.Delete(abandoned.hosts, i, i+1)
	l.prune()
	if l.listing != nil {
		c.listing = l.listing
	}
	for _, b := range c.backends {
		b.job = cmp.Or(l.backends[b.name], b.job)
	}
	c.leftDevices = l.devices
}

// newDeviceState starts from what an earlier collector left of the device, if anything.
func (c *Collector) newDeviceState(e kernel.Entry) *deviceState {
	left := c.leftDevices[e]
	delete(c.leftDevices, e)
	t := &deviceState{Entry: e, identity: left.identity, stuck: left.stuck, surveys: left.surveys}
	if t.identity == nil {
		t.identity = &Device{Name: e.Name}
	}
	for _, s := range t.surveys {
		if s.late {
			s.problems = []Problem{c.lateSurvey(t, s)}
		}
	}
	t.tags = c.tagger.forDevice(t.identity)
	return t
}
