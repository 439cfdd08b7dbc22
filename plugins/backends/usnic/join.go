package usnic

import (
	"net/netip"
	"slices"

	"github.com/rdmastat/rdmastat/pkg/collector"
)

// joiner finds the device and the group of each flow. A flow names only its group's id, which is
// its port number, so two VICs can both have it, and a UDP and a custom flow can share it. A device
// then shows only the first group with that id. Likewise each VIC numbers its own flows, and debugfs
// shows only the first flow with a number.
type joiner struct {
	env  *collector.Env
	vics []*vic
	// partial says that there may be a VIC that was not read, which could own any flow.
	partial bool
	// doubted are the groups whose summary could not be trusted in the last poll.
	doubted   map[groupID]bool
	addresses map[*vic][]netip.Addr
}

type groupID struct {
	device string
	id     int64
}

// join gives each flow its device and its group's fields, where those are certain. It returns the
// groups that are in doubt.
func (j joiner) join(flows []flow) (doubted map[groupID]bool) {
	j.addresses = map[*vic][]netip.Addr{}
	sharing := map[int64]int{}
	for _, f := range flows {
		sharing[f.group]++
	}
	owners, shown, claims := make([]*vic, len(flows)), map[*vic]int{}, map[groupID]int{}
	for i, f := range flows {
		owners[i] = j.owner(f, sharing[f.group] > 1)
		if v := owners[i]; v != nil {
			flows[i].device = v.device.Name
			shown[v]++
			claims[groupID{v.device.Name, f.group}]++
		}
	}

	doubted = map[groupID]bool{}
	for _, v := range j.vics {
		// Any flow that is not this VIC's may hide one that is, also after it has ended.
		mayHide := shown[v] < len(flows) && (j.partial || len(j.vics) > 1)
		for id, summary := range v.groups {
			group := groupID{v.device.Name, id}
			// A group that fails gives up its flow, and another may then take its port.
			failed := slices.Contains(summary, stateField.Of("ERR"))
			if mayHide || failed || claims[group] > 1 || j.doubted[group] {
				doubted[group] = true
			}
		}
	}
	for i, v := range owners {
		f := &flows[i]
		if v != nil && !doubted[groupID{f.device, f.group}] {
			f.fields = append(f.fields, v.groups[f.group]...)
		}
	}
	return doubted
}

func (j joiner) owner(f flow, contested bool) *vic {
	// A VIC whose qpn/ has gone can have any group.
	candidates := slices.DeleteFunc(slices.Clone(j.vics), func(v *vic) bool {
		_, has := v.groups[f.group]
		return !has && v.groups != nil
	})
	if j.partial || len(candidates) > 1 || contested && len(j.vics) > 1 {
		// A UDP flow's address must be its device's (validate_filter_locked).
		candidates = slices.DeleteFunc(candidates, func(v *vic) bool { return !j.hasAddress(v, f) })
	}
	if len(candidates) != 1 {
		return nil
	}
	return candidates[0]
}

func (j joiner) hasAddress(v *vic, f flow) bool {
	if !f.address.IsValid() {
		return false
	}
	addresses, asked := j.addresses[v]
	for _, p := range v.device.Ports {
		if !asked && p.Netdev != "" {
			more, _ := j.env.Host.Addresses(p.Netdev)
			addresses = append(addresses, more...)
		}
	}
	j.addresses[v] = addresses
	return slices.Contains(addresses, f.address)
}
