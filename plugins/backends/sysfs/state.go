package sysfs

import (
	"context"
	"slices"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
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
			logical:  stateFile{file: newFile(host, p.Path+"/state")},
			physical: stateFile{file: newFile(host, p.Path+"/phys_state")},
			rate:     newFile(host, p.Path+"/rate"),
			lid:      newFile(host, p.Path+"/lid"),
			smLID:    newFile(host, p.Path+"/sm_lid"),
			known:    newKnownRate(b.env, dev, p),
			filler:   fillerRate(dev, p),
			netdev:   newNetdevState(host, dev, p),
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
	netdev            netdevState
	meter             meter
	lastState         node.PortState
	polled            bool
}

type stateFile struct {
	file
	name string // the last one, which spares an allocation
}

func (s *portState) read(p pass, everything bool) (changed bool) {
	p.port = s.Number
	if s.watch.changed() {
		s.reset()
	}
	p = s.meter.start(p)
	defer s.meter.stop(p)
	var link node.LinkState
	if known := p.report.Link(s.Number); everything || known.State == "" {
		link.State, link.StateCode = readState[node.PortState](p, &s.logical)
		p.report.SetLink(s.Number, link)
	}
	// A port that comes up must not wait out the backoff.
	known := p.report.Link(s.Number)
	changed = known.State != "" && s.polled && known.State != s.lastState
	if changed {
		for _, f := range s.files() {
			f.backoff.Clear()
		}
		s.ethernet.reset()
	}
	s.polled, s.lastState = true, known.State

	s.netdev.read(p, known.State)

	// Each is reported at once, since the next may hang.
	if everything || known.PhysState == "" {
		link.PhysState, link.PhysCode = readState[node.PhysState](p, &s.physical)
		p.report.SetLink(s.Number, link)
	}
	p.report.SetLink(s.Number, node.LinkState{Rate: float64(s.readRate(p))})
	if s.LinkLayer == collector.InfiniBand && (everything || !known.LID.Known) {
		p.report.SetLink(s.Number, node.LinkState{LID: readLID(p, &s.lid)})
	}
	if s.LinkLayer == collector.InfiniBand && (everything || !known.SMLID.Known) {
		p.report.SetLink(s.Number, node.LinkState{SMLID: readLID(p, &s.smLID)})
	}
	return changed
}

func readLID(p pass, f *file) node.Optional[int64] {
	if lid, ok := read(p, f, parseLID); ok {
		return node.Some(lid)
	}
	return node.Optional[int64]{}
}

// readRate gives 0 for a filler, which any port shows while it is down, and for a representor,
// which would show its uplink's.
func (s *portState) readRate(p pass) int64 {
	if s.ethernet != nil {
		s.ethernet.look(p)
	}
	if p.report.Link(s.Number).State == node.StateDown || s.Role == node.Representor {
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

func readState[T ~string](p pass, f *stateFile) (name T, code int64) {
	state, ok := read(p, &f.file, parseState)
	if !ok {
		return "", 0
	}
	if f.name != string(state.name) {
		f.name = string(state.name)
	}
	return T(f.name), state.code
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
