package collector

import (
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// NoPort stands for the device or the host as a whole. Zero cannot, since a switch has a port 0.
const NoPort = -1

// maxPort bounds port numbers. mlx5 gives each of its up to thousands of representors one.
const maxPort = 1 << 13

// CounterSet says where a raw counter comes from, and so which measurement holds it.
type CounterSet uint8

// The counter sets.
const (
	Standard CounterSet = iota // counters/, for rdma_counters
	Hardware                   // the driver's own, for rdma_hw_counters and rdma_hw_gauges
	Netdev                     // the netdev's, which only feed rdma_traffic
)

// Report takes a backend's facts as they are read, so that a timeout loses only what was not
// read yet. It must not be kept beyond the call that received it.
type Report struct {
	device string
	load   *load // nil for the host
	// overdue says that the job has used half of its time.
	overdue atomic.Bool
	// paced says that counters may be spared, and held, unless it is nil, which ones.
	paced bool
	held  *held

	mu sync.Mutex
	// sealed ends all writing, after which the poll reads without the lock.
	sealed   bool
	backend  string
	ports    []portFacts // by number, from NoPort
	points   []portPoint
	standing []portPoint
	owners   []Owner
	users    userList
	problems []Problem
	pcie     PCIePath

	stage    Stage
	deferred []deferredRead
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
	hasOld      bool
	// hardwareCalls is what the hardware counters are known to take. costlyCalls repeats it if they
	// are costly, and unanswered then says that they have not come in time.
	hardwareCalls, costlyCalls int
	unanswered                 bool

	fields []metric.Field
	bond   *BondStatus
}

// field returns the zero Field if there is none.
func (p portFacts) field(key string) metric.Field {
	f, _ := metric.Point{Fields: p.fields}.Field(key)
	return f
}

type sample struct {
	counterID
	value   uint64
	backend string
	// readAt is the time of an earlier poll, if this one has spared the counter.
	readAt *time.Time
}

func (s *sample) isOld() bool { return s.readAt != nil }

type counterID struct {
	set  CounterSet
	name string
}

type portPoint struct {
	port    int
	backend string
	metric.Point
	baseline bool
}

// Counter reports a raw counter of a port, or of the device with [NoPort]. The first value wins.
func (r *Report) Counter(port int, set CounterSet, name string, value uint64) {
	r.mu.Lock()
	if p := r.writable(port); p != nil {
		p.counters = append(p.counters, sample{counterID: counterID{set, name}, value: value, backend: r.backend})
		p.sets |= 1 << set
	}
	r.mu.Unlock()
}

// CounterValue returns what has been passed to Counter in this poll, and whether anything has.
func (r *Report) CounterValue(port int, set CounterSet, name string) (uint64, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	samples := r.facts(port).counters
	for i := range samples {
		if s := &samples[i]; s.set == set && s.name == name {
			return s.value, !s.isOld()
		}
	}
	return 0, false
}

// readLater has the rest of a backend's StageCounters called after the other stages.
func (r *Report) readLater(rest func() error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.sealed {
		r.deferred = append(r.deferred, deferredRead{r.backend, rest})
	}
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
	return r.facts(port).whole&(1<<set) != 0
}

// HasCounters reports whether any counter of a set has been reported.
func (r *Report) HasCounters(port int, set CounterSet) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.facts(port).sets&(1<<set) != 0
}

// Set reports a field of a port's rdma_port point. With [NoPort] it is a field of rdma_device
// or, from ReadHost, of the backend's rdma_collector. The first value of a field wins.
func (r *Report) Set(port int, field metric.Field) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.writable(port); p != nil && !hasField(p.fields, field.Key) {
		p.fields = append(p.fields, field)
	}
}

// Bond reports the bond that is a port's link, and takes it over.
func (r *Report) Bond(port int, bond *BondStatus) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.writable(port); p != nil {
		p.bond = bond
	}
}

// PCIe reports the links between the device and the CPU, and takes over the slice.
func (r *Report) PCIe(path PCIePath) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.sealed {
		r.pcie = path
	}
}

// Field returns what has been passed to Set under a key, and whether anything has.
func (r *Report) Field(port int, key string) (metric.Field, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return metric.Point{Fields: r.facts(port).fields}.Field(key)
}

// Add reports a point of the backend's own measurement, and takes over its slices. The collector
// cleans its text and adds the time and the tags of the host, device and port. From ReadHost,
// a "device" tag brings that device's tags.
func (r *Report) Add(port int, point metric.Point) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.sealed {
		r.points = append(r.points, portPoint{port, r.backend, point, false})
	}
}

// AddBaseline is for a [SlowReading]'s counters that are at 0 and may not be counting. They are in
// no point, but the [Status] has them, so that a first count is seen as a rise.
func (r *Report) AddBaseline(port int, point metric.Point) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.sealed {
		r.points = append(r.points, portPoint{port, r.backend, point, true})
	}
}

// AddStanding is like Add, for a point that an earlier poll's Read gave and that nothing has replaced
// yet. It keeps its own time, and goes among the batch's standing points.
func (r *Report) AddStanding(port int, point metric.Point) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.sealed {
		r.standing = append(r.standing, portPoint{port, r.backend, point, false})
	}
}

// Owner reports who holds a device's resources, for the [Status].
func (r *Report) Owner(o Owner) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.sealed {
		r.owners = append(r.owners, o)
	}
}

// Unreadable reports that one file or request gave no value. A nil error reports nothing.
func (r *Report) Unreadable(subject string, err error) { r.problem(Unreadable, subject, err) }

// UnreadableOn is like Unreadable, for a value of a port.
func (r *Report) UnreadableOn(port int, subject string, err error) {
	r.portProblem(Unreadable, port, counterID{}, subject, err)
}

// UnreadableCounter is like Unreadable, for what would have been passed to Counter.
func (r *Report) UnreadableCounter(port int, set CounterSet, name, subject string, err error) {
	r.portProblem(Unreadable, port, counterID{set, name}, subject, err)
}

// Notice explains why something is left out. It is logged once for each subject.
func (r *Report) Notice(subject string, why error) { r.problem(Notice, subject, why) }

// fail classifies the error that a backend returned.
func (r *Report) fail(err error) {
	switch {
	case err == nil:
	case errors.Is(err, ErrAbsent):
		r.problem(Absent, "", err)
	case errors.Is(err, fs.ErrPermission):
		r.problem(Denied, "", err)
	default:
		r.problem(Failed, "", err)
	}
}

func (r *Report) problem(cause Cause, subject string, err error) {
	r.portProblem(cause, NoPort, counterID{}, subject, err)
}

func (r *Report) portProblem(cause Cause, port int, counter counterID, subject string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sealed || err == nil {
		return
	}
	p := newProblem(cause, r.device, r.backend, subject, err)
	p.Port, p.Set, p.Counter = port, counter.set, counter.name
	r.problems = append(r.problems, p)
	r.stateFailed = r.stateFailed || r.stage == StageState && port != NoPort && isFault(err)
}

func (r *Report) facts(port int) portFacts {
	if i := port - NoPort; i >= 0 && i < len(r.ports) {
		return r.ports[i]
	}
	return portFacts{}
}

func (r *Report) writable(port int) *portFacts {
	if r.sealed || port < NoPort || port > maxPort {
		return nil
	}
	for len(r.ports) <= port-NoPort {
		r.ports = append(r.ports, portFacts{})
	}
	return &r.ports[port-NoPort]
}

// reset readies the report for another poll, and keeps its memory.
func (r *Report) reset() {
	for i, p := range r.ports {
		r.ports[i] = portFacts{counters: p.counters[:0], fields: p.fields[:0]}
	}
	r.stage, r.deferred, r.stateFailed, r.reopened = StageCounters, nil, false, false
	r.pcie, r.users, r.standing = nil, userList{}, r.standing[:0]
	r.overdue.Store(false)
	r.costlyBefore, r.costlyAfter = 0, 0
	r.sealed, r.points, r.owners, r.problems = false, r.points[:0], r.owners[:0], r.problems[:0]
}

func hasField(fields []metric.Field, key string) bool {
	return slices.ContainsFunc(fields, func(f metric.Field) bool { return f.Key == key })
}
