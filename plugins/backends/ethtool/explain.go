package ethtool

import (
	"fmt"
	"slices"

	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

const inTable = " under [inputs.rdmastat.backend.ethtool]"

// ExplainSettings tells doctor what the options leave out.
func (b *backend) ExplainSettings(s *node.Frame) []collector.Gap {
	gaveCounters := func(d *node.Device) bool { return d.Gave(chosenMeasurement.Name) }
	gaps := b.explainLinkSettings(s)
	if !b.custom && !slices.ContainsFunc(s.Devices, gaveCounters) {
		return gaps
	}
	return append(gaps, collector.Gap{
		Code:   collector.CodeFiltered,
		What:   "of what ethtool -S lists, rdma_ethtool has only a selection",
		Remedy: "list the counters that you want in counters" + inTable,
	})
}

// ExplainDevice says why an Ethernet port lacks what its
// netdev counts.
func (b *backend) ExplainDevice(d *node.Device) (gaps []collector.Gap) {
	hasProblem := slices.ContainsFunc(d.Problems, func(p node.Problem) bool {
		return p.Backend == backendName && !p.Background
	})
	for _, p := range d.Ports {
		add := func(code node.Code, what, remedy string) {
			what = fmt.Sprintf("port %d %s%s", p.Number, pauseMeasurement.Name, what)
			gaps = append(gaps, collector.Gap{Code: code, What: what, Remedy: remedy})
		}
		const andTheRest = ", rdma_ethtool and carrier_downs: "
		switch {
		case p.LinkLayer != collector.Ethernet || p.Role != node.Link || slices.ContainsFunc(p.Counters, isPause):
		case p.Netdev == "":
			add(collector.CodeOtherNetns, andTheRest+"no netdev of the port is visible here", netdev.NamespaceRemedy)
		case p.NetdevPath == "":
			add(collector.CodeOtherNetns, andTheRest+p.Netdev+" is in another network namespace", netdev.NamespaceRemedy)
		case !b.env.Listed || hasProblem:
		case d.Virtual():
			add(collector.CodeUnsupported, " and rdma_ethtool: a virtual function is not asked",
				"read them on its physical function")
		case b.env.FiltersCounters():
			add(collector.CodeFiltered, ": no pause counter of "+p.Netdev+" matches the filters",
				"change counter_include or counter_exclude")
		default:
			add(collector.CodeUnsupported, ": "+p.Netdev+" shows no pause counter that rdmastat knows",
				"if ethtool -S lists some, name them in counters"+inTable)
		}
		gaps = append(gaps, b.explainLink(d, p)...)
	}
	return gaps
}

func isPause(c node.Counter) bool { return c.Measurement == pauseMeasurement.Name }
