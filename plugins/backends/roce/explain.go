package roce

import (
	"fmt"
	"slices"

	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// ExplainDevice says why a port lacks a field that no problem accounts for.
func (b *backend) ExplainDevice(d *node.Device) (gaps []collector.Gap) {
	for _, p := range rocePorts(d.Identity) {
		hasProblem := slices.ContainsFunc(d.Problems, func(problem node.Problem) bool {
			return problem.Backend == backendName && (problem.Port == p.Number || problem.Port == collector.NoPort)
		})
		if !b.listed || hasProblem {
			continue
		}
		for _, gap := range explainPort(d.Identity, p, reported(d, p)) {
			gap.What = fmt.Sprintf("port %d %s %s", p.Number, measurement.Name, gap.What)
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

func reported(d *node.Device, p collector.Port) map[string]bool {
	fields := map[string]bool{}
	for _, detail := range d.Details {
		if detail.Measurement == measurement.Name && detail.Port == p.Number {
			for _, v := range detail.Values {
				fields[v.Key] = true
			}
		}
	}
	return fields
}

func explainPort(dev *collector.Device, p collector.Port, has map[string]bool) (gaps []collector.Gap) {
	add := func(code node.Code, what, remedy string) {
		gaps = append(gaps, collector.Gap{Code: code, What: what, Remedy: remedy})
	}
	const fromDCB = "pfc_mask and trust: "
	switch {
	case p.NetdevPath == "":
		add(collector.CodeOtherNetns, "mtu, "+fromDCB+"the port's netdev is not visible here", netdev.NamespaceRemedy)
	case !has[mtuField.Key()]:
		// Nor then do we know that its GIDs were read, as in a recording of an earlier release.
		add(collector.CodeAbsent, "settings: sysfs, or the recording, has no MTU for "+p.Netdev, "")
		return gaps
	case !has[settingsField.Key()]:
		add(collector.CodeOtherNetns, fromDCB+"netlink knows no such netdev as "+p.Netdev, netdev.NamespaceRemedy)
	case dev.Virtual():
		add(collector.CodeUnsupported, fromDCB+"a virtual function is not asked", "read them on its physical function")
	case !has[pfcField.Key()]:
		add(collector.CodeUnsupported, fromDCB+p.Netdev+" has no DCB", "")
	case !has[trustField.Key()]:
		add(collector.CodeUnsupported, "trust: "+p.Netdev+" maps no DSCP, which leaves it open with this driver", "")
	}
	switch {
	case has[gidField.Key()]:
	case dev.Layout == node.Switchdev:
		add(collector.CodeUnsupported, "gid_index: an uplink has no GIDs", "read it on the functions")
	default:
		add(collector.CodeAbsent, "gid_index: no RoCE v2 GID is routable", "give the port's netdev an IP address")
	}
	return gaps
}
