package node

import (
	"maps"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Where is what a person needs to find a port or a card. What is not known is empty.
type Where struct {
	PCIAddress string `json:"pci_address,omitempty"`
	Slot       string `json:"slot,omitempty"`
	PortGUID   string `json:"port_guid,omitempty"`
	// Switch and SwitchPort are the far end of the cable, as last seen.
	Switch      string `json:"switch,omitempty"`
	SwitchPort  string `json:"switch_port,omitempty"`
	CableSerial string `json:"cable_serial,omitempty"`
	// GPU is the PCI address of the nearest one.
	GPU string `json:"gpu,omitempty"`
	// Tags are the user's own for the device and the port.
	Tags map[string]string `json:"tags,omitempty"`

	// SwitchSeen and Before are those of the [Cable].
	SwitchSeen time.Time `json:"switch_seen,omitzero"`
	Before     *FarEnd   `json:"before,omitempty"`
	// Members are the cables of a bond. The fields above then list theirs, with commas.
	Members []Cable `json:"members,omitempty"`
}

// Brief is what someone needs who walks to the rack, such as "to leaf07 swp5, cable MT2318, slot 7,
// GPU 0000:04:00.0, rack=r12". It is "" where none of that is known, and the Where may be nil.
func (w *Where) Brief() string {
	if w == nil {
		return ""
	}
	label := func(name, value string) string {
		if value == "" {
			return ""
		}
		return name + " " + value
	}
	var parts []string
	for _, c := range w.Cables() {
		cable := text.Join(", ", label("to", text.Join(" ", c.Switch, c.SwitchPort)), label("cable", c.Serial))
		if cable != "" {
			parts = append(parts, text.Join(" ", c.Netdev, cable))
		}
	}
	parts = append(parts, label("slot", w.Slot), label("GPU", w.GPU))
	for _, key := range slices.Sorted(maps.Keys(w.Tags)) {
		parts = append(parts, key+"="+w.Tags[key])
	}
	return text.Printable(text.Join(", ", parts...))
}

// Cable is what is known of one. Its text is printable.
type Cable struct {
	// Netdev is set on a bond's member.
	Netdev     string `json:"netdev,omitempty"`
	Switch     string `json:"switch,omitempty"`
	SwitchPort string `json:"switch_port,omitempty"`
	Serial     string `json:"cable_serial,omitempty"`
	// Seen is when the far end was last heard, or listed.
	Seen time.Time `json:"switch_seen,omitzero"`
	// Before is nil unless it has had another far end.
	Before *FarEnd `json:"before,omitempty"`
}

// FarEnd is one that a cable had. It got the next after Seen, and no later than Replaced.
type FarEnd struct {
	Switch     string    `json:"switch"`
	SwitchPort string    `json:"switch_port"`
	Seen       time.Time `json:"switch_seen"`
	Replaced   time.Time `json:"replaced"`
}

// SetCable is for a Where that has not been handed on.
func (w *Where) SetCable(c Cable) {
	w.Switch, w.SwitchPort, w.CableSerial, w.SwitchSeen, w.Before = c.Switch, c.SwitchPort, c.Serial, c.Seen, c.Before
}

// Cables returns the port's own, or those of its bond. The Where may be nil.
func (w *Where) Cables() []Cable {
	switch {
	case w == nil:
		return nil
	case len(w.Members) > 0:
		return w.Members
	}
	return []Cable{{
		Switch: w.Switch, SwitchPort: w.SwitchPort, Serial: w.CableSerial, Seen: w.SwitchSeen, Before: w.Before,
	}}
}

// Member narrows a bond's Where to the cable of one member. Any other comes back as it is.
func (w *Where) Member(netdev string) *Where {
	i := slices.IndexFunc(w.Cables(), func(c Cable) bool { return c.Netdev == netdev })
	if i < 0 || netdev == "" {
		return w
	}
	narrow := *w
	narrow.SetCable(w.Members[i])
	narrow.Members = nil
	return &narrow
}

// Text returns the first of the device's slow readings that has a meaning, or "".
func (d *Device) Text(meaning metric.Meaning) string {
	for _, detail := range d.Details {
		if v, ok := detail.Find(meaning); ok {
			return v.Text()
		}
	}
	return ""
}
