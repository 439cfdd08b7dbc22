package collector

import (
	"errors"
	"io/fs"
	"slices"
	"sync"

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

	mu sync.Mutex
	// sealed ends all writing, after which the poll reads without the lock.
	sealed   bool
	backend  string
	ports    []portFacts // by number, from NoPort
	points   []portPoint
	problems []Problem
}

type portFacts struct {
	counters []sample
	sets     uint8 // a bit for each CounterSet among counters
	fields   []metric.Field
}

type sample struct {
	counterID
	value uint64
}

type counterID struct {
	set  CounterSet
	name string
}

type portPoint struct {
	port int
	metric.Point
}

// Counter reports a raw counter of a port, or of the device with [NoPort].
func (r *Report) Counter(port int, set CounterSet, name string, value uint64) {
	r.mu.Lock()
	if p := r.writable(port); p != nil {
		p.counters = append(p.counters, sample{counterID{set, name}, value})
		p.sets |= 1 << set
	}
	r.mu.Unlock()
}

// HasCounters reports whether a set has been filled, so that it need not be read again.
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
		r.points = append(r.points, portPoint{port, point})
	}
}

// Unreadable reports that one file or request gave no value.
func (r *Report) Unreadable(subject string, err error) { r.problem(Unreadable, subject, err) }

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
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.sealed && err != nil {
		r.problems = append(r.problems, Problem{Cause: cause, Device: r.device, Backend: r.backend, Subject: subject, Err: err})
	}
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
	r.sealed, r.points, r.problems = false, r.points[:0], r.problems[:0]
}

func hasField(fields []metric.Field, key string) bool {
	return slices.ContainsFunc(fields, func(f metric.Field) bool { return f.Key == key })
}
