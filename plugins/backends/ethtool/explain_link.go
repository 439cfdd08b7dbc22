package ethtool

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// explainLinkSettings names the options that would give more on this host.
func (b *backend) explainLinkSettings(s *node.Frame) (gaps []collector.Gap) {
	has := func(linkLayer string) bool {
		return slices.ContainsFunc(s.Devices, func(d *node.Device) bool {
			return !d.Virtual() && !d.Management && slices.ContainsFunc(d.Identity.Ports, func(p collector.Port) bool {
				return p.LinkLayer == linkLayer && p.Role == node.Link
			})
		})
	}
	if b.env.Listed && !b.modules && has(collector.Ethernet) {
		gaps = append(gaps, collector.Gap{
			Code: collector.CodeOff, What: moduleMeasurement.Name,
			Remedy: "set modules = true" + inTable + ", and grant CAP_NET_ADMIN",
		})
	}
	if b.env.Listed && !b.infiniBand && has(collector.InfiniBand) {
		gaps = append(gaps, collector.Gap{
			Code: collector.CodeOff, What: "rdma_phy and rdma_link on InfiniBand", Remedy: "set infiniband = true" + inTable,
		})
	}
	return gaps
}

// explainLink says what a port lacks of the slow readings, where no problem says it.
func (b *backend) explainLink(d *node.Device, p *node.Port) []collector.Gap {
	if !b.env.Listed || !b.reads(p.PortIdentity) {
		return nil
	}
	unreadable := slices.ContainsFunc(d.Problems, func(p node.Problem) bool {
		return p.Backend == backendName && p.Cause >= node.Unreadable
	})
	gaps := explainUnasked(d, p)
	if len(gaps) == 0 && !unreadable {
		given := givenValues(d, p.Number)
		gaps = append(b.explainPHY(p, given), b.explainModule(p, given)...)
	}
	for i := range gaps {
		gaps[i].What = fmt.Sprintf("port %d %s", p.Number, gaps[i].What)
	}
	return gaps
}

func gap(code node.Code, what, remedy string) []collector.Gap {
	return []collector.Gap{{Code: code, What: what, Remedy: remedy}}
}

func explainUnasked(d *node.Device, p *node.Port) []collector.Gap {
	const all = "rdma_phy, rdma_link and rdma_module: "
	switch {
	case d.Virtual():
		return gap(collector.CodeUnsupported, all+"a virtual function is not asked", "read them on its physical function")
	case p.NetdevPath != "":
		return nil
	case p.LinkLayer == collector.InfiniBand:
		return gap(collector.CodeNotLoaded, all+"no IPoIB netdev of the port is visible here",
			"modprobe ib_ipoib, or "+netdev.NamespaceRemedy)
	}
	return gap(collector.CodeOtherNetns, all+"no netdev of the port is visible here", netdev.NamespaceRemedy)
}

func (b *backend) explainPHY(p *node.Port, given values) (gaps []collector.Gap) {
	wanted := []declared{fecField}
	for _, field := range phyFields {
		wanted = append(wanted, field)
	}
	if !given.has(phyFields[vendors.CorrectedBits]) || given[fecField.Key()].Text() == fecOff {
		wanted = append(wanted, berField)
	} else if !given.has(berField) {
		gaps = gap(collector.CodeAbsent, "raw_ber: it needs two readings of a steady link, slow_interval apart",
			"watch it in top, or in the daemon's points")
	}
	if p.State == node.StateDown {
		wanted = append(wanted, downReasonField)
	}

	const both = "rdma_phy and rdma_link: "
	lacking := given.lacking(wanted...)
	switch {
	case lacking == "":
		return gaps
	case b.env.FiltersCounters():
		what := both + "the driver or the filters leave out " + lacking
		return append(gaps, gap(collector.CodeFiltered, what, "change counter_include or counter_exclude")...)
	}
	what := both + "the driver, or the recording, does not give " + lacking
	return append(gaps, gap(collector.CodeUnsupported, what, "")...)
}

func (b *backend) explainModule(p *node.Port, given values) []collector.Gap {
	if b.modules && p.LinkLayer == collector.InfiniBand {
		return gap(collector.CodeUnsupported, "rdma_module: the kernel cannot read an InfiniBand port's module", "")
	}
	wanted := []declared{temperatureField, temperatureAlarmField, rxLowField}
	// A dark lane is measured, though it has no power.
	if !given.has(rxDarkField) {
		wanted = append(wanted, rxPowerField)
	}
	if !given.has(txDarkField) {
		wanted = append(wanted, txPowerField)
	}
	identified := given.has(manufacturerField) || given.has(partField) || given.has(serialField)
	if lacking := given.lacking(wanted...); identified && lacking != "" {
		return gap(collector.CodeUnsupported, "rdma_module: the module gives no valid value for "+lacking, "")
	}
	return nil
}

// values are those of a port's slow readings, by their fields' names.
type values map[string]node.Value

func givenValues(d *node.Device, port int) values {
	given := values{}
	for _, detail := range d.Details {
		if detail.Backend == backendName && detail.Port == port {
			for _, v := range detail.Values {
				given[v.Key] = v
			}
		}
	}
	return given
}

// declared is the handle of a field of any type.
type declared interface{ Key() string }

func (v values) has(field declared) bool { return v[field.Key()].Key != "" }

func (v values) lacking(wanted ...declared) string {
	var names []string
	for _, field := range wanted {
		if !v.has(field) {
			names = append(names, field.Key())
		}
	}
	return strings.Join(names, ", ")
}
