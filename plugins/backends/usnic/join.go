package usnic

import (
	"slices"

	"github.com/rdmastat/rdmastat/pkg/collector"
)

// joiner finds the device of each flow. A flow names only its group's id, which is its port
// number, so two VICs can both have it, and a UDP and a custom flow can share it.
type joiner struct {
	env  *collector.Env
	vics []*vic
	// partial says that some VIC did not answer, and so could own any flow.
	partial bool
}

// join gives each flow its device and its group's fields, where those are certain.
func (j joiner) join(flows []flow) []flow {
	rivals := map[int64][]int{}
	for i, f := range flows {
		rivals[f.group] = append(rivals[f.group], i)
	}
	owners := make([]*vic, len(flows))
	for i, f := range flows {
		owners[i] = j.owner(f, len(rivals[f.group]) > 1)
	}
	for i, v := range owners {
		if v == nil {
			continue
		}
		f := &flows[i]
		f.device = v.device.Name
		// A device has one qpn/<id> however many groups have that id, and it may be the other's.
		if !slices.ContainsFunc(rivals[f.group], func(k int) bool { return k != i && (owners[k] == nil || owners[k] == v) }) {
			f.fields = append(f.fields, v.groups[f.group]...)
		}
	}
	return flows
}

func (j joiner) owner(f flow, contested bool) *vic {
	var candidates []*vic
	for _, v := range j.vics {
		if _, ok := v.groups[f.group]; ok {
			candidates = append(candidates, v)
		}
	}
	if contested || j.partial || len(candidates) > 1 {
		// A UDP flow's address must be its device's (validate_filter_locked).
		candidates = slices.DeleteFunc(candidates, func(v *vic) bool { return !j.hasAddress(v, f) })
	}
	if len(candidates) != 1 {
		return nil
	}
	return candidates[0]
}

func (j joiner) hasAddress(v *vic, f flow) bool {
	return f.address.IsValid() && slices.ContainsFunc(v.device.Ports, func(p collector.Port) bool {
		if p.Netdev == "" {
			return false
		}
		addresses, _ := j.env.Host.Addresses(p.Netdev)
		return slices.Contains(addresses, f.address)
	})
}
