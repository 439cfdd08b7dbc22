package collector

import (
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Report takes a backend's facts as they are read, so that a timeout loses only what was not
// read yet. It must not be kept beyond the call that received it.
type Report struct {
	device string
	load   *load // nil for the host
	slot   guard.Slot
	call   *guard.Call
	// paced says that counters may be spared, and cache, unless it is nil, which ones.
	paced bool
	cache *cache
	// threadHost is set while the job is locked to a thread, whose wait for a CPU it can then read.
	// cpuWaited is that wait at BeginHardware. Both belong to the job's goroutine.
	threadHost kernel.Host
	cpuWaited  time.Duration

	mu sync.Mutex
	// sealed ends all writing, after which the poll reads without the lock.
	sealed   bool
	backend  string
	ports    []portFacts // by number, from NoPort
	records  []node.Record
	facts    []metric.Field
	owners   []node.Owner
	users    node.UserList
	problems []node.Problem
	pcie     node.PCIeLink
	pciePath node.PCIePath

	stage    Stage
	deferred []deferredRead
	refresh  []surveyID
	// stateFailed says that a device's fault kept a value of a port from being read in StageState.
	stateFailed bool
	// reopened says that the readers are new.
	reopened bool
	// The time that costly hardware counters took before the standard counters were read, and after.
	costlyBefore, costlyAfter time.Duration
}

type deferredRead struct {
	backend string
	read    func() error
}

type portFacts struct {
	counters []sample
	// A bit for each CounterSet of which a counter was read, and for each that is there whole.
	sets, whole uint8
	hasCached   bool
	// hardwareCalls is what the hardware counters are known to take. costlyCalls repeats it if they
	// are costly, and unanswered then says that they have not come in time.
	hardwareCalls, costlyCalls int
	unanswered                 bool

	link node.LinkState
}

type sample struct {
	node.Source
	value uint64
	// cachedAt is the time of an earlier poll, if this one has spared the counter.
	cachedAt *time.Time
}

type counterID struct {
	set  CounterSet
	name string
}

func (s *sample) id() counterID { return counterID{s.Set, s.Name} }

// Counter reports a raw counter of a port, or of the device with [NoPort]. The first value wins.
func (r *Report) Counter(port int, set CounterSet, name string, value uint64) {
	r.mu.Lock()
	if p := r.writable(port); p != nil {
		p.counters = append(p.counters, sample{Source: node.Source{Set: set, Name: name, Backend: r.backend}, value: value})
		p.sets |= 1 << set
	}
	r.mu.Unlock()
}

// CounterValue returns what has been passed to Counter in this poll, and whether anything has.
func (r *Report) CounterValue(port int, set CounterSet, name string) (uint64, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	samples := r.port(port).counters
	for i := range samples {
		if s := &samples[i]; s.Set == set && s.Name == name {
			return s.value, s.cachedAt == nil
		}
	}
	return 0, false
}

// readLater has the rest of a backend's StageCounters called after the other stages.
func (r *Report) readLater(rest func() error) {
	r.write(func() { r.deferred = append(r.deferred, deferredRead{r.backend, rest}) })
}

// Refresh has one of the backend's slow readings run now, since its values have changed. Call it from Read.
func (r *Report) Refresh(slowReading string) {
	r.write(func() { r.refresh = append(r.refresh, surveyID{r.backend, slowReading}) })
}

// MarkWhole says that all of a set's counters have been reported, so that no later backend need
// read them again. A backend that only adds some must not call it.
func (r *Report) MarkWhole(port int, set CounterSet) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.writable(port); p != nil {
		p.whole |= 1 << set
	}
}

// IsWhole reports whether an earlier backend has called MarkWhole.
func (r *Report) IsWhole(port int, set CounterSet) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.port(port).whole&(1<<set) != 0
}

// SetLink reports what it can of a port's link. The first value of each part wins.
func (r *Report) SetLink(port int, link node.LinkState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.writable(port); p != nil {
		p.link.Fill(link)
	}
}

// Link returns what is known so far of a port's link: its State, PhysState, Rate and more.
func (r *Report) Link(port int) node.LinkState {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.port(port).link
}

// write makes a change, unless the poll has stopped waiting.
func (r *Report) write(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.sealed {
		change()
	}
}

// PCIe reports the card's own link, and as far as they are known all links between it and the CPU.
// It takes over the slice.
func (r *Report) PCIe(card node.PCIeLink, path node.PCIePath) {
	r.write(func() { r.pcie, r.pciePath = card, path })
}

// Fact adds a field to the backend's rdma_collector point. Call it from ReadHost.
func (r *Report) Fact(field metric.Field) { r.write(func() { r.facts = append(r.facts, field) }) }

// Add reports a point of the backend's own measurement, and takes over its slices. Its text is
// cleaned, and it gets the time and the tags of the host, device and port. From ReadHost,
// a "device" tag brings that device's tags.
func (r *Report) Add(port int, point metric.Point) { r.record(node.Record{Port: port, Point: point}) }

// AddBaseline is for a [SlowReading]'s counters that are at 0 and may not be counting. They are in
// no point, but are tracked, so that a first count has a delta.
func (r *Report) AddBaseline(port int, point metric.Point) {
	r.record(node.Record{Port: port, Point: point, Baseline: true})
}

// AddCached is like Add, for a point that an earlier poll's Read gave and that nothing has replaced
// yet. It keeps its own time, and goes among the batch's [metric.Batch.Standing] points.
func (r *Report) AddCached(port int, point metric.Point) {
	r.record(node.Record{Port: port, Point: point, Cached: true})
}

func (r *Report) record(record node.Record) {
	r.write(func() {
		record.Backend = r.backend
		r.records = append(r.records, record)
	})
}

// Owner reports who holds a device's resources, for the views and for health.
func (r *Report) Owner(o node.Owner) { r.write(func() { r.owners = append(r.owners, o) }) }

// Unreadable reports that one file or request gave no value. A nil error reports nothing.
func (r *Report) Unreadable(subject string, err error) { r.problem(node.Unreadable, subject, err) }

// UnreadableOn is like Unreadable, for a value of a port.
func (r *Report) UnreadableOn(port int, subject string, err error) {
	r.portProblem(node.Unreadable, port, counterID{}, subject, err)
}

// UnreadableCounter is like Unreadable, for what would have been passed to Counter.
func (r *Report) UnreadableCounter(port int, set CounterSet, name, subject string, err error) {
	r.portProblem(node.Unreadable, port, counterID{set, name}, subject, err)
}

// Notice explains why something is left out. It is logged once for each subject.
func (r *Report) Notice(subject string, why error) { r.problem(node.Notice, subject, why) }

// fail classifies the error that a backend returned.
func (r *Report) fail(err error) {
	switch {
	case errors.Is(err, ErrAbsent):
		r.problem(node.Absent, "", err)
	case errors.Is(err, fs.ErrPermission):
		r.problem(node.Denied, "", err)
	default:
		r.problem(node.Failed, "", err)
	}
}

func (r *Report) problem(cause node.Cause, subject string, err error) {
	r.portProblem(cause, NoPort, counterID{}, subject, err)
}

func (r *Report) portProblem(cause node.Cause, port int, counter counterID, subject string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sealed || err == nil {
		return
	}
	p := node.NewProblem(cause, r.device, r.backend, subject, err)
	p.Port, p.Set, p.Counter = port, counter.set, counter.name
	r.problems = append(r.problems, p)
	r.stateFailed = r.stateFailed || r.stage == StageState && port != NoPort && p.Fault
}

func (r *Report) port(port int) portFacts {
	if i := port - NoPort; i >= 0 && i < len(r.ports) {
		return r.ports[i]
	}
	return portFacts{}
}

func (r *Report) writable(port int) *portFacts {
	if r.sealed || port < NoPort || port > node.MaxPort {
		return nil
	}
	for len(r.ports) <= port-NoPort {
		r.ports = append(r.ports, portFacts{})
	}
	return &r.ports[port-NoPort]
}

// reset readies the report for another poll. It keeps the memory that no snapshot has taken over.
func (r *Report) reset() {
	for i, p := range r.ports {
		r.ports[i] = portFacts{counters: p.counters[:0]}
	}
	r.sealed, r.backend, r.stage, r.deferred, r.stateFailed, r.reopened = false, "", StageCounters, nil, false, false
	r.records, r.facts, r.problems = make([]node.Record, 0, len(r.records)), nil, r.problems[:0]
	r.owners, r.users, r.pcie, r.pciePath = nil, node.UserList{}, node.PCIeLink{}, nil
	r.costlyBefore, r.costlyAfter, r.refresh = 0, 0, nil
}
