// Package where gives each device and port of a frame its [node.Where]. The far end of a cable vanishes
// with its link, so it remembers that, also across a reboot.
package where

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Options say what a [Locator] has beside its frames.
type Options struct {
	// Tags returns the user's own for a port, or with [node.NoPort] for its device.
	Tags func(d *node.Identity, port int) map[string]string
	// Directory is the state directory, or "" for none. With ReadOnly nothing is written there.
	Directory string
	ReadOnly  bool
	Log       *slog.Logger
}

// Locator follows the frames of one host.
type Locator struct {
	tags   func(*node.Identity, int) map[string]string
	memory memory
	file   *file // nil for none

	// What it gave the last frame holds until there is another device or a slow reading.
	placed []placed
}

type placed struct {
	identity *node.Identity
	device   *node.Where
	ports    []*node.Where
}

// New touches no file yet.
func New(opts Options) *Locator {
	return &Locator{tags: opts.Tags, memory: memory{}, file: newFile(opts)}
}

// Fill sets the Where of each device and port.
func (l *Locator) Fill(f *node.Frame) {
	if l.placed == nil && !f.Reads(metric.Switch) {
		l.file = nil // nothing would keep it up to date
	}
	if loaded := l.file.load(); loaded != nil {
		l.memory, l.placed = loaded, nil
	}
	if l.placed == nil || !slices.EqualFunc(l.placed, f.Devices, placed.holds) {
		l.place(f)
		l.file.touch()
	}
	for i, d := range f.Devices {
		d.Where = l.placed[i].device
		for j, p := range d.Ports {
			p.Where = l.placed[i].ports[j]
		}
	}
	l.file.save(l.memory, f.Uptime)
}

// Close saves the memory.
func (l *Locator) Close() { l.file.close(l.memory) }

func (p placed) holds(d *node.Device) bool {
	return p.identity == d.Identity && len(p.ports) == len(d.Ports) &&
		!slices.ContainsFunc(d.Details, func(detail node.Detail) bool { return detail.Fresh })
}

func (l *Locator) place(f *node.Frame) {
	cards, physical := make([]*card, len(f.Devices)), map[string]*card{}
	for i, d := range f.Devices {
		cards[i] = l.memory.learn(d, f.Time)
		if d.Function == "pf" && d.Layout != node.Planes {
			physical[d.PCIAddress] = cards[i]
		}
	}
	gone := l.memory.gone(cards, f.Time)

	l.placed = make([]placed, len(f.Devices))
	for i, d := range f.Devices {
		c := cards[i]
		if j := slices.IndexFunc(gone, func(g *card) bool { return g.Name == d.Name }); j >= 0 && len(d.Identity.Ports) == 0 {
			c = gone[j] // it has hung since the start, and only its name is known
		} else if parent := physical[d.Parent]; parent != nil && d.Virtual() {
			c = c.beneath(parent)
		}
		device, ports := l.describe(c)
		l.placed[i] = placed{identity: d.Identity, device: device}
		for _, p := range d.Ports {
			l.placed[i].ports = append(l.placed[i].ports, cmp.Or(ports[p.Number], device))
		}
	}
}

// describe gives a device that has one link the ticket of that, since a card that is gone has no port.
func (l *Locator) describe(c *card) (device *node.Where, ports map[int]*node.Where) {
	identity := &node.Identity{Name: c.Name, Vendor: c.Vendor}
	own := node.Where{PCIAddress: c.PCIAddress, Slot: c.Slot, GPU: c.GPU, Tags: l.tags(identity, node.NoPort)}
	device, ports = &own, map[int]*node.Where{}
	for _, number := range slices.Sorted(maps.Keys(c.Ports)) {
		w := own
		w.Tags = l.tags(identity, number)
		c.Ports[number].describe(&w)
		if ports[number] = &w; len(c.Ports) == 1 {
			device = &w
		}
	}
	return device, ports
}

func (p *port) describe(w *node.Where) {
	w.PortGUID = p.GUID
	if len(p.Members) == 0 {
		w.SetCable(p.Cables[""].Cable)
		return
	}
	var switches, switchPorts, serials []string
	var all node.Cable
	for _, member := range p.Members {
		c := p.Cables[member].Cable
		c.Netdev = member
		w.Members = append(w.Members, c)
		if c.Switch != "" {
			switches, switchPorts = append(switches, c.Switch), append(switchPorts, c.SwitchPort)
			if all.Seen.IsZero() || c.Seen.Before(all.Seen) {
				all.Seen = c.Seen
			}
		}
		if c.Serial != "" {
			serials = append(serials, c.Serial)
		}
	}
	all.Switch, all.SwitchPort = strings.Join(switches, ","), strings.Join(switchPorts, ",")
	all.Serial = strings.Join(serials, ",")
	w.SetCable(all)
}
