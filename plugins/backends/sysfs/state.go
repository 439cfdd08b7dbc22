package sysfs

import (
	"context"
	"slices"

	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// stateReader reads a device's PCIe path and the state of its ports.
type stateReader struct {
	env   *collector.Env
	pcie  *pciePath // nil off the PCI bus
	ports []portState
	buf   [maxValueLen]byte
}

func newStateReader(b *backend, dev *collector.Device) *stateReader {
	host, s := b.env.Host, &stateReader{env: b.env}
	if dev.PCIPath != "" {
		s.pcie = newPCIePath(b, dev)
	}
	for _, p := range dev.Ports {
		port := portState{
			Port:     p,
			watch:    watch{handle: host.Keep(p.Path)},
			logical:  stateFile{file: newFile(host, p.Path+"/state"), key: "state", codeKey: "state_code"},
			physical: stateFile{file: newFile(host, p.Path+"/phys_state"), key: "phys_state", codeKey: "phys_state_code"},
			rate:     newFile(host, p.Path+"/rate"),
			lid:      newFile(host, p.Path+"/lid"),
			smLID:    newFile(host, p.Path+"/sm_lid"),
			known:    newKnownRate(b.env, dev, p),
			filler:   fillerRate(dev, p),
			meter:    meter{host: host},
		}
		if p.LinkNetdev != "" {
			port.ethernet = newEthernetLink(b.env, p)
		}
		port.rate.refusal = refusedRate
		port.logical.backoff = kernel.EagerBackoff()
		s.ports = append(s.ports, port)
	}
	return s
}

// read reports whether a port's state has changed, or has become readable.
func (s *stateReader) read(ctx context.Context, r *collector.Report) (changed bool) {
	p := pass{ctx: ctx, report: r, now: s.env.Host.Uptime(), buf: &s.buf, port: collector.NoPort}
	if s.pcie != nil {
		s.pcie.read(p)
	}
	// Backwards, so that an uplink does not wait behind its representors.
	for i := range slices.Backward(s.ports) {
		changed = s.ports[i].read(p, s.env.Recording) || changed
	}
	return changed
}

func (s *stateReader) close() {
	if s.pcie != nil {
		s.pcie.close()
	}
	for i := range s.ports {
		s.ports[i].watch.handle.Close()
		s.ports[i].reset()
	}
}

// portState holds the files of a port's state. Each read of one queries the driver.
type portState struct {
	collector.Port
	watch             watch
	logical, physical stateFile
	rate, lid, smLID  file
	ethernet          *ethernetLink // nil unless the link is a netdev's
	known             knownRate
	filler            int64
	meter             meter
	lastState         metric.Field
	polled            bool
}

type stateFile struct {
	file
	key, codeKey string
	name         string // the last one, which spares an allocation
}

func (s *portState) read(p pass, everything bool) (changed bool) {
	p.port = s.Number
	if s.watch.changed() {
		s.reset()
	}
	p = s.meter.start(p)
	defer s.meter.stop(p)
	missing := func(key string) bool {
		_, ok := p.report.Field(s.Number, key)
		return everything || !ok
	}
	if missing("state") {
		s.logical.read(p)
	}
	// A port that comes up must not wait out the backoff.
	state, known := p.report.Field(s.Number, "state_code")
	changed = known && s.polled && state != s.lastState
	if changed {
		for _, f := range s.files() {
			f.backoff.Clear()
		}
		s.ethernet.reset()
	}
	s.polled, s.lastState = true, state
	if missing("phys_state") {
		s.physical.read(p)
	}
	if rate := s.readRate(p); rate > 0 {
		p.report.Set(s.Number, metric.Int("rate_bits_per_second", rate))
	}
	readLID := func(key string, f *file) {
		if s.LinkLayer != collector.InfiniBand || !missing(key) {
			return
		}
		if lid, ok := read(p, f, parseLID); ok {
			p.report.Set(s.Number, metric.Int(key, lid))
		}
	}
	readLID("lid", &s.lid)
	readLID("sm_lid", &s.smLID)
	return changed
}

// readRate gives 0 for a filler, which any port shows while it is down, and for a representor,
// which would show its uplink's.
func (s *portState) readRate(p pass) int64 {
	if s.ethernet != nil {
		s.ethernet.look(p)
	}
	state, _ := p.report.Field(s.Number, "state")
	if collector.PortState(state.Text()) == collector.StateDown || s.Role == collector.Representor {
		s.known.forget()
		return 0
	}
	if s.ethernet != nil {
		if rate, ok := s.ethernet.readRate(p); ok {
			return rate
		}
	}
	if rate := s.known.read(p, &s.rate); rate != s.filler {
		return rate
	}
	return 0
}

func (f *stateFile) read(p pass) {
	state, ok := read(p, &f.file, parseState)
	if !ok {
		return
	}
	if f.name != string(state.name) {
		f.name = string(state.name)
	}
	p.report.Set(p.port, metric.Text(f.key, f.name))
	p.report.Set(p.port, metric.Int(f.codeKey, state.code))
}

func (s *portState) files() [5]*file {
	return [...]*file{&s.logical.file, &s.physical.file, &s.rate, &s.lid, &s.smLID}
}

func (s *portState) reset() {
	for _, f := range s.files() {
		f.reset()
	}
	s.known.forget()
	s.ethernet.reset()
}
