package collector

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/polling"
)

// This file decides which counters are read only each slow_interval, and keeps their last values.
// A counter that is spared still has its place among a port's samples, marked as cached, so that what
// depends on its being there, such as the choice of a field's source, does not change between readings.

// pace is the collector's setting. The zero value reads everything in every poll.
type pace struct {
	interval time.Duration
	minor    bool
	globs    option.Globs
}

func newPace(counters polling.SlowCounters, interval time.Duration) (pace, error) {
	patterns := slices.DeleteFunc(slices.Clone(counters), func(p string) bool { return p == polling.MinorCounters })
	globs, err := option.CompileGlobs(patterns)
	return pace{interval: interval, minor: len(patterns) < len(counters), globs: globs}, option.At("slow_counters", err)
}

// isSlow never says so of a netdev's counter, which asks no driver.
func (p pace) isSlow(id counterID) bool {
	return id.set != node.Netdev && (p.minor && id.set == Standard && vendors.IsMinor(id.name) || p.globs.Match(id.name))
}

// cache is what a device's slow counters gave when they were last read. A counter that is not in it
// is read, so one that fails is tried and reported as any other is. The Report of the device's
// reading has it until that is sealed, and the poll otherwise.
type cache struct {
	// schedule says when all is dropped. The counters are thus read together, as the terms of a sum must be.
	schedule guard.Schedule
	ports    map[int]*cachedPort
}

type cachedPort struct {
	// counters are those that slow_counters chooses.
	counters map[counterID]sample
	// hardware has all the hardware counters, if they were costly or slowHardware is set.
	hardware     []sample
	slowHardware bool
	// unanswered says that costly hardware counters took longer than the poll could wait.
	unanswered bool
}

// prepare readies c for the reading of a poll that begins now, and returns nil if it spares nothing.
func (c *cache) prepare(now, interval time.Duration) *cache {
	if c.schedule.Take(now, interval) {
		c.ports = nil
	}
	if c.ports == nil {
		return nil
	}
	return c
}

// keep takes a port's slow counters from a poll.
func (c *cache) keep(port int, cols *columns, facts portFacts, at time.Time) {
	p := c.ports[port]
	if p == nil && len(cols.slow) == 0 && facts.costlyCalls == 0 {
		return
	}
	if p == nil {
		if c.ports == nil {
			c.ports = map[int]*cachedPort{}
		}
		p = &cachedPort{counters: map[counterID]sample{}}
		c.ports[port] = p
	}
	readAt := new(at)
	aged := func(s sample) sample {
		s.cachedAt = cmp.Or(s.cachedAt, readAt)
		return s
	}
	for _, i := range cols.slow {
		p.counters[facts.counters[i].id()] = aged(facts.counters[i])
	}
	p.hardware, p.slowHardware, p.unanswered = p.hardware[:0], cols.slowHardware, facts.unanswered
	if facts.costlyCalls > 0 || cols.slowHardware && facts.whole&(1<<Hardware) != 0 {
		for _, s := range facts.counters {
			if s.Set == Hardware {
				p.hardware = append(p.hardware, aged(s))
			}
		}
	}
}

// Spare reports whether a counter is read only each slow_interval, and its cached value is still
// fresh. The backend then neither reads nor reports it. Ask in the place of the call to [Report.Counter].
func (r *Report) Spare(port int, set CounterSet, name string) bool {
	if r.cache == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	facts, last := r.sparing(port)
	if last == nil {
		return false
	}
	s, spared := last.counters[counterID{set, name}]
	if spared {
		facts.counters, facts.hasCached = append(facts.counters, s), true
	}
	return spared
}

// SpareHardware is like Spare, for all of a port's hardware counters at once. They are cached
// without any option if [Report.HardwareTook] shows them to be costly. The log then gives the number
// of driver calls that they are known to take.
func (r *Report) SpareHardware(port, calls int) bool {
	if !r.paced {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	facts, last := r.sparing(port)
	if facts == nil {
		return false
	}
	costly := r.load.hardware.isCostly(r.backend, port)
	facts.hardwareCalls = max(calls, 1)
	if costly {
		facts.costlyCalls, facts.unanswered = facts.hardwareCalls, true
	}
	if last == nil || !costly && !last.slowHardware {
		return false
	}
	fresh := len(facts.counters)
	for _, s := range last.hardware {
		if s.Backend == r.backend {
			facts.counters = append(facts.counters, s)
		}
	}
	if len(facts.counters) == fresh && (!costly || !last.unanswered) {
		return false
	}
	facts.unanswered = last.unanswered
	facts.whole, facts.hasCached = facts.whole|1<<Hardware, true
	return true
}

// BeginHardware says that the hardware counters which SpareHardware did not spare are read from now on.
func (r *Report) BeginHardware() {
	if r.threadHost != nil {
		r.cpuWaited = cpuWait(r.threadHost)
	}
}

// HardwareTook says how long they took. Call it on the goroutine that called BeginHardware, also if
// they failed or came too late.
func (r *Report) HardwareTook(port int, took time.Duration) {
	if !r.paced {
		return
	}
	cost := took
	if r.threadHost != nil && took > costlyAbove {
		cost -= max(cpuWait(r.threadHost)-r.cpuWaited, 0)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	costly := r.load.hardware.record(r.backend, port, cost)
	facts := r.writable(port)
	if facts == nil {
		return
	}
	facts.costlyCalls, facts.unanswered = 0, false
	if !costly {
		return
	}
	facts.costlyCalls = facts.hardwareCalls
	if slices.ContainsFunc(r.ports, func(p portFacts) bool { return p.sets&(1<<Standard) != 0 }) {
		r.costlyAfter += took
	} else {
		r.costlyBefore += took
	}
}

// sparing gives no last values for a device whose identity has just changed.
func (r *Report) sparing(port int) (facts *portFacts, last *cachedPort) {
	facts = r.writable(port)
	if facts == nil || r.cache == nil || r.reopened {
		return facts, nil
	}
	return facts, r.cache.ports[port]
}

func (c *Collector) costlyProblem(device string, port, calls int) node.Problem {
	cost := fmt.Sprint("over ", costlyAbove)
	if calls > 1 {
		cost += fmt.Sprintf(" (%d driver calls)", calls)
	}
	why := &Gap{
		Code:   node.CodeSlowed,
		What:   fmt.Sprintf("the hardware counters take %s, so they are read every %v", cost, c.pace.interval),
		Remedy: `lower slow_interval, or bind fewer counter sets ("rdma statistic qp mode" shows what binds them)`,
	}
	p := node.NewProblem(node.Notice, device, "", fmt.Sprint("port ", port), why)
	p.Port = port
	return p
}
