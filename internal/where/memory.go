package where

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const (
	// So many devices that have gone are kept, for so long.
	maxGone  = 64
	keepGone = 90 * 24 * time.Hour
	// keepSerial is how long a serial holds while its link is up and nobody reads it.
	keepSerial = 24 * time.Hour
)

// memory goes by the hardware, since after a reboot without one card the others have its name.
type memory map[string]*card

type card struct {
	Name       string        `json:"name"`
	Vendor     string        `json:"vendor,omitempty"`
	PCIAddress string        `json:"pci_address,omitempty"`
	Slot       string        `json:"slot,omitempty"`
	GPU        string        `json:"gpu,omitempty"`
	Ports      map[int]*port `json:"ports,omitempty"`
	Seen       time.Time     `json:"seen"`
}

type port struct {
	GUID string `json:"guid,omitempty"`
	// Members are those of its bond. Cables has each one's by name, or the port's own under "".
	Members []string         `json:"members,omitempty"`
	Cables  map[string]cable `json:"cables,omitempty"`
}

type cable struct {
	node.Cable
	SwitchID   string    `json:"switch_id,omitempty"`
	SerialSeen time.Time `json:"serial_seen,omitzero"`
}

// learn adds what a frame says of a device. It keeps no function that comes and goes with its jobs.
func (m memory) learn(d *node.Device, now time.Time) *card {
	key := cmp.Or(text.Join(" ", d.PCIAddress, d.NodeGUID), d.Name)
	c := m[key]
	if lasting := len(d.Identity.Ports) > 0 && d.Layout != node.Planes && (!d.Virtual() || d.Parent == ""); !lasting {
		c = &card{}
	} else if c == nil {
		c = &card{}
		m[key] = c
	}
	c.Name, c.Vendor, c.PCIAddress, c.Seen = d.Name, d.Vendor, d.PCIAddress, now
	if slot, gpu := d.Text(metric.Slot), d.Text(metric.GPU); slot+gpu+d.Text(metric.IOMMU) != "" {
		c.Slot, c.GPU = text.Printable(slot), text.Printable(gpu)
	}
	for _, p := range d.Ports {
		if p.Role != node.Link {
			continue
		}
		if c.Ports == nil {
			c.Ports = map[int]*port{}
		}
		c.Ports[p.Number] = cmp.Or(c.Ports[p.Number], &port{})
		c.Ports[p.Number].learn(p, d.Details, now)
	}
	return c
}

func (p *port) learn(live *node.Port, details []node.Detail, now time.Time) {
	p.GUID = cmp.Or(text.Printable(live.GUID), p.GUID)
	switch {
	case live.BondStatus != nil:
		p.Members = nil
		for _, member := range live.BondStatus.Members {
			p.Members = append(p.Members, text.Printable(member.Netdev))
		}
	case live.Bond == "" && live.LinkNetdev != "":
		p.Members = nil
	}
	if p.Cables == nil {
		p.Cables = map[string]cable{}
	}
	for _, d := range details {
		if d.Port != live.Number {
			continue
		}
		var member string
		if live.Bond != "" {
			member = text.Printable(d.Netdev)
		}
		if c := p.Cables[member]; c.learn(d) {
			p.Cables[member] = c
			if member != "" && !slices.Contains(p.Members, member) && live.BondStatus == nil {
				p.Members = append(p.Members, member)
			}
		}
	}
	for member, c := range p.Cables {
		if c.Serial != "" && live.Active() && len(p.Members) == 0 && now.Sub(c.SerialSeen) > keepSerial {
			c.Serial = ""
			p.Cables[member] = c
		}
	}
}

// learn reports whether a detail was about the cable.
func (c *cable) learn(d node.Detail) bool {
	read := func(meaning metric.Meaning) string {
		v, _ := d.Find(meaning)
		return text.Printable(v.Text())
	}
	if serial := read(metric.CableSerial); serial != "" {
		c.Serial, c.SerialSeen = serial, d.Time
		return true
	}
	name, id, port, seen := read(metric.Switch), read(metric.SwitchID), read(metric.SwitchPort), d.Time
	if name == "" {
		return false
	}
	if v, ok := d.Find(metric.SwitchSeen); ok {
		seen = time.Unix(v.Int(), 0).UTC()
	}
	// A switch that is renamed, or replaced under its name, is still where it was.
	if c.Switch != "" && (port != c.SwitchPort || name != c.Switch && (id != c.SwitchID || id == "")) {
		c.Before = &node.FarEnd{Switch: c.Switch, SwitchPort: c.SwitchPort, Seen: c.Seen, Replaced: d.Time}
	}
	c.Switch, c.SwitchID, c.SwitchPort, c.Seen = name, id, port, seen
	return true
}

// gone returns the cards that are not present, the latest first, and forgets those of long ago.
func (m memory) gone(present []*card, now time.Time) []*card {
	here := map[*card]bool{}
	for _, c := range present {
		here[c] = true
	}
	gone := slices.DeleteFunc(slices.Collect(maps.Values(m)), func(c *card) bool {
		return here[c] || now.Sub(c.Seen) > keepGone
	})
	slices.SortFunc(gone, func(a, b *card) int { return cmp.Or(b.Seen.Compare(a.Seen), cmp.Compare(a.Name, b.Name)) })
	gone = gone[:min(len(gone), maxGone)]
	maps.DeleteFunc(m, func(_ string, c *card) bool { return !here[c] && !slices.Contains(gone, c) })
	return gone
}

// beneath gives a virtual function the slot, the GPU and the cables of its physical one.
func (c *card) beneath(parent *card) *card {
	c.Slot, c.GPU = parent.Slot, parent.GPU
	for number, p := range c.Ports {
		if above := parent.Ports[number]; above != nil && len(parent.Ports) == len(c.Ports) {
			p.Members, p.Cables = above.Members, above.Cables
		}
	}
	return c
}
