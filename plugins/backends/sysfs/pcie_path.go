package sysfs

import (
	"errors"
	"io/fs"
	"path"
	"sync"
	"sync/atomic"

	"github.com/rdmastat/rdmastat/internal/guard"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// bridges holds the PCI bridges above the devices, so that one that they share is read once a poll.
type bridges struct {
	poll atomic.Int64 // rises when one ends

	mu     sync.Mutex
	byPath map[string]*bridge
}

type bridge struct {
	path  string
	users int // guarded by the set's lock
	aer   sharedAER

	gate guard.Gate // guards the rest
	link *pcieLink
	// The latest reading, the poll that made it, and how many there have been.
	state    node.PCIeLink
	failures []failure
	poll     int64
	readings int
}

func (s *bridges) acquire(host kernel.Host, path string) *bridge {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byPath == nil {
		s.byPath = map[string]*bridge{}
	}
	if s.byPath[path] == nil {
		s.byPath[path] = &bridge{path: path, link: newPCIeLink(host, path)}
	}
	s.byPath[path].users++
	return s.byPath[path]
}

func (s *bridges) release(b *bridge) {
	s.mu.Lock()
	b.users--
	unused := b.users == 0
	if unused {
		delete(s.byPath, b.path)
	}
	s.mu.Unlock()
	if unused {
		b.link.close()
	}
}

// pciePath is one device's way to the CPU. From the card up, bridges are by turns the upper end of
// a link, which is a root port or a switch's downstream port, and the lower end of the next.
type pciePath struct {
	set     *bridges
	address string
	card    *pcieLink
	above   []bridgeUse
}

type bridgeUse struct {
	*bridge
	// had is the last of its readings that this device took. To ask for that again is to be in a
	// later poll, though the last was never seen to end if the reading of the host hangs.
	had int
}

func newPCIePath(b *backend, dev *collector.Device) *pciePath {
	host := b.env.Host
	p := &pciePath{set: &b.bridges, address: dev.PCIAddress, card: newPCIeLink(host, dev.PCIPath)}
	for _, directory := range dev.PCIBridges {
		p.above = append(p.above, bridgeUse{bridge: b.bridges.acquire(host, directory)})
	}
	return p
}

func (w *pciePath) read(p pass) {
	card, failures := w.card.read(p, true)
	report(p, failures)
	p.report.PCIe(card, nil) // in case a bridge hangs
	hops := make(node.PCIePath, 1, 1+len(w.above)/2)
	hops[0] = node.PCIeHop{PCIeLink: card, Lower: w.address}
	for i := range w.above {
		use, lowerEnd := &w.above[i], i%2 == 1
		state := use.read(p, w.set.poll.Load(), lowerEnd)
		if lowerEnd {
			hops = append(hops, node.PCIeHop{PCIeLink: state, Lower: path.Base(use.path)})
			continue
		}
		hop := &hops[len(hops)-1]
		if state.MaxWidth > 0 && hop.Width > state.MaxWidth || state.MaxSpeed > 0 && hop.Speed > state.MaxSpeed {
			break // no link outruns its own end: a hypervisor has made up the rest of the path
		}
		hop.Upper, hop.UpperMaxWidth, hop.UpperMaxSpeed = path.Base(use.path), state.MaxWidth, state.MaxSpeed
	}
	p.report.PCIe(card, hops)
}

// read gives nothing while another device's reading of the bridge hangs.
func (u *bridgeUse) read(p pass, poll int64, lowerEnd bool) node.PCIeLink {
	if !u.gate.Enter(p.ctx) {
		return node.PCIeLink{}
	}
	defer u.gate.Leave()
	if u.poll != poll || u.had == u.readings {
		state, failures := u.link.read(p, lowerEnd)
		if p.ctx.Err() != nil {
			return node.PCIeLink{} // cut short, and so of no use to the others
		}
		u.state, u.failures, u.poll = state, failures, poll
		u.readings++
	}
	u.had = u.readings
	report(p, u.failures)
	return u.state
}

func (w *pciePath) close() {
	w.card.close()
	for _, use := range w.above {
		w.set.release(use.bridge)
	}
}

func report(p pass, failures []failure) {
	for _, f := range failures {
		if !errors.Is(f.err, fs.ErrNotExist) {
			p.report.Unreadable(f.path, f.err)
		}
	}
}
