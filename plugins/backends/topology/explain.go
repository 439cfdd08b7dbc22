package topology

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rdmastat/rdmastat/internal/host/netdev"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/backends/internal/card"
)

// firmwareAgents says, by RDMA driver, what has the card keep LLDP frames for itself.
var firmwareAgents = map[string]string{
	"irdma":   "ethtool's private flag fw-lldp-agent is on (ice) or disable-fw-lldp is off (i40e)",
	"mlx5":    "mlxconfig shows LLDP_NB_RX_MODE_P1 or _P2 set",
	"bnxt_re": "its nearest-bridge LLDP agent is on",
}

// ExplainDevice implements [collector.DeviceExplainer].
func (b *backend) ExplainDevice(d *node.Device) (gaps []collector.Gap) {
	if !b.env.Listed || len(cabledPorts(d.Identity)) == 0 {
		return nil
	}
	for _, p := range d.Ports {
		for _, cable := range p.Where.Cables() {
			if p.Role == node.Link && cable.Switch == "" && !card.Troubled(d, "fabric_file") {
				gap := b.explainFarEnd(p, cmp.Or(cable.Netdev, p.LinkNetdev))
				gap.What = fmt.Sprintf("port %d %s switch: %s", p.Number, measurement.Name, gap.What)
				gaps = append(gaps, gap)
			}
		}
	}
	if d.PCIAddress != "" {
		gaps = append(gaps, explainCard(d)...)
	}
	return gaps
}

func (b *backend) explainFarEnd(p *node.Port, link string) collector.Gap {
	gap := func(code node.Code, what, remedy string) collector.Gap {
		return collector.Gap{Code: code, What: what, Remedy: remedy}
	}
	switch {
	case p.LinkLayer == collector.InfiniBand && b.fabric == nil:
		return gap(collector.CodeOff, "there is no fabric_file", "save the output of ibnetdiscover as fabric_file")
	case p.LinkLayer == collector.InfiniBand:
		return gap(collector.CodeAbsent, "fabric_file lacks its GUID "+p.GUID, "run ibnetdiscover again while the link is up")
	case p.LinkLayer != collector.Ethernet:
		return gap(collector.CodeUnsupported, "the link is neither Ethernet nor InfiniBand", "")
	case link == "":
		return gap(collector.CodeOtherNetns, "the netdev with its cable is not visible here", netdev.NamespaceRemedy)
	}
	remedy := "run the service, which listens with CAP_NET_RAW, and have the switch send LLDP"
	if agent := firmwareAgents[p.Device.Driver]; agent != "" {
		remedy += "; the firmware may keep the frames if " + agent + ", which also decides who negotiates PFC"
	}
	return gap(collector.CodeAbsent, "no LLDP frame has been heard on "+link+", which is no fault", remedy)
}

func explainCard(d *node.Device) (gaps []collector.Gap) {
	var lacking []string
	for _, field := range []struct {
		metric.TextField
		meaning metric.Meaning
	}{{slotField, metric.Slot}, {gpuField, metric.GPU}, {iommuField, metric.IOMMU}} {
		if d.Text(field.meaning) == "" {
			lacking = append(lacking, field.Key())
		}
	}
	if len(lacking) > 0 {
		gaps = append(gaps, collector.Gap{
			Code: collector.CodeAbsent,
			What: fmt.Sprintf("%s %s: the PCI tree has none, or is a guest's and cannot tell",
				measurement.Name, text.Join(", ", lacking...)),
		})
	}
	if slices.Contains([]string{"PIX", "PXB"}, d.Text(metric.GPUPath)) && d.Text(metric.ACS) == "" {
		gaps = append(gaps, collector.Gap{
			Code: collector.CodeDenied, What: measurement.Name + " acs: a bridge's settings need CAP_SYS_ADMIN",
			Remedy: "run doctor or check as root",
		})
	}
	return gaps
}
