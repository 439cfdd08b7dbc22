package ethtool

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// explainLinkSettings names the options that would give more on this host.
func (b *backend) explainLinkSettings(s *collector.Status) (gaps []collector.Gap) {
	has := func(linkLayer string) bool {
		return slices.ContainsFunc(s.Devices, func(d *collector.DeviceStatus) bool {
			return !d.Virtual() && !d.Management && slices.ContainsFunc(d.Device.Ports, func(p collector.Port) bool {
				return p.LinkLayer == linkLayer && p.Role == collector.Link
			})
		})
	}
	if b.env.Listed && !b.modules && has(collector.Ethernet) {
		gaps = append(gaps, collector.Gap{
			Code: collector.CodeOff, What: moduleMeasurement,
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
func (b *backend) explainLink(d *collector.DeviceStatus, p *collector.PortStatus) (gaps []collector.Gap) {
	add := func(code collector.Code, what, remedy string) {
		gaps = append(gaps, collector.Gap{Code: code, What: fmt.Sprintf("port %d %s", p.Number, what), Remedy: remedy})
	}
	const all = "rdma_phy, rdma_link and rdma_module: "
	infiniBand := p.LinkLayer == collector.InfiniBand
	switch {
	case !b.env.Listed || !b.reads(p.Port):
		return nil
	case d.Virtual():
		add(collector.CodeUnsupported, all+"a virtual function is not asked", "read them on its physical function")
	case p.NetdevPath == "" && infiniBand:
		add(collector.CodeNotLoaded, all+"no IPoIB netdev of the port is visible here",
			"modprobe ib_ipoib, or "+netdev.NamespaceRemedy)
	case p.NetdevPath == "":
		add(collector.CodeOtherNetns, all+"no netdev of the port is visible here", netdev.NamespaceRemedy)
	}
	unreadable := slices.ContainsFunc(d.Problems, func(p collector.Problem) bool {
		return p.Backend == backendName && p.Cause >= collector.Unreadable
	})
	if len(gaps) > 0 || unreadable {
		return gaps
	}

	given := givenFields(d, p.Number)
	wanted := []string{"fec"}
	for field := range vendors.PHYFields {
		wanted = append(wanted, field.String())
	}
	if !given["corrected_bits"] || given["fec="+fecOff] {
		wanted = append(wanted, "raw_ber")
	} else if !given["raw_ber"] {
		add(collector.CodeAbsent, "raw_ber: it needs two readings of a steady link, slow_interval apart",
			"watch it in top, or in the daemon's points")
	}
	if p.State == collector.StateDown {
		wanted = append(wanted, "down_reason")
	}
	lacking := func(wanted ...string) string {
		return strings.Join(slices.DeleteFunc(wanted, func(field string) bool { return given[field] }), ", ")
	}
	if fields := lacking(wanted...); fields != "" && b.env.FiltersCounters() {
		add(collector.CodeFiltered, "rdma_phy and rdma_link: the driver or the filters leave out "+fields,
			"change counter_include or counter_exclude")
	} else if fields != "" {
		add(collector.CodeUnsupported, "rdma_phy and rdma_link: the driver, or the recording, does not give "+fields, "")
	}

	fields := lacking("temperature_celsius", "temperature_alarm_celsius", "rx_dark", "rx_power_low_dbm", "tx_dark")
	if given[moduleMeasurement] && fields != "" {
		fields = strings.NewReplacer("rx_dark", "rx_power_dbm", "tx_dark", "tx_power_dbm").Replace(fields)
		add(collector.CodeUnsupported, "rdma_module: the module gives no sound value for "+fields, "")
	}
	if b.modules && infiniBand {
		add(collector.CodeUnsupported, "rdma_module: the kernel cannot read an InfiniBand port's module", "")
	}
	return gaps
}

// givenFields has the names of a port's measurements and fields, and each text as "name=text".
func givenFields(d *collector.DeviceStatus, port int) map[string]bool {
	given := map[string]bool{}
	for _, detail := range d.Details {
		if detail.Backend == backendName && detail.Port == port {
			given[detail.Measurement] = true
			for _, v := range detail.Values {
				given[v.Key], given[v.Key+"="+v.Text()] = true, true
			}
		}
	}
	return given
}
