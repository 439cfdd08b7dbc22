package doctor

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// layout says what a device's ports are, where they are not one link each.
func layout(d *node.Device) (facts []string) {
	switch {
	case d.Layout == node.Planes:
		facts = append(facts, fmt.Sprintf("%s of the link of %s, which alone has its rdma_traffic and its verdict",
			text.Plural(d.PortCount, "plane"), cmp.Or(d.Parent, "another device")))
	case d.Layout == node.Switchdev && !d.LacksUplink():
		facts = append(facts, switchdev(d))
	}
	for _, p := range d.Ports {
		if bond := p.BondStatus; bond != nil {
			name := text.Join(" ", bond.Mode, "bond", p.Bond)
			facts = append(facts, fmt.Sprintf("port %d is the %s, of %s", p.Number, name, members(bond)))
		}
	}
	return facts
}

func switchdev(d *node.Device) string {
	var uplinks []string
	for _, p := range d.Identity.Ports {
		if p.Role == node.Link {
			uplinks = append(uplinks, text.Join(" ", fmt.Sprint("port ", p.Number), p.Netdev))
		}
	}
	fact := fmt.Sprintf("switchdev, with %s and %s: %s", text.Plural(d.PortCount-len(uplinks), "representor"),
		text.Plural(len(uplinks), "uplink"), strings.Join(uplinks, ", "))
	if len(uplinks) > 1 {
		fact += ". They share their counters, so the traffic is on the device"
	}
	return fact
}

func members(bond *node.BondStatus) string {
	var names []string
	for _, m := range bond.Members {
		if m.Up.Known && !m.Up.Value {
			m.Netdev += " (down)"
		}
		names = append(names, m.Netdev)
	}
	return cmp.Or(strings.Join(names, ", "), "no members")
}

// layoutGaps explains what is missing because of the layout.
func layoutGaps(d *node.Device) (gaps []node.Gap) {
	add := func(code node.Code, remedy, format string, args ...any) {
		gaps = append(gaps, node.Gap{Code: code, What: fmt.Sprintf(format, args...), Remedy: remedy})
	}
	if d.LacksUplink() {
		add(node.CodeAbsent, `have "nldev" in backends, and `+netdev.NamespaceRemedy,
			"the uplinks: the device has the ports of several functions in switchdev mode, and netlink has not named "+
				"their netdevs. So all count as representors, and the traffic is on the device")
	}
	if hidden := d.PortCount - len(d.Identity.Ports); hidden > 0 {
		add(node.CodeFiltered, "set representors = true", "%s", text.Plural(hidden, "representor"))
	}
	return gaps
}
