package topology

import (
	_ "embed"

	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const (
	backendName = "topology"
	netdevTag   = "netdev"
)

//go:embed sample.conf
var sample string

func init() {
	collector.RegisterPlugin(collector.Plugin{
		Name:         backendName,
		New:          newBackend,
		Summary:      "The switch port, the slot and the nearest GPU, from LLDP, a fabric's file and sysfs",
		Default:      true,
		Order:        90,
		Measurements: []metric.Measurement{*measurement},
		Sample:       sample,
	})
}

const farEnd = "LLDP, or `fabric_file`"

var (
	measurement = &metric.Measurement{
		Name: "rdma_topology",
		Kind: metric.Gauge,
		About: "The port's [topology](topology.md). One point per port, or with `netdev` per member of its bond, " +
			"each `slow_interval` and when it has a new neighbour.",
		Tags: []string{netdevTag},
	}
	switchField     = measurement.Text("switch", farEnd, "The name of what is at the cable's far end.", metric.Switch)
	switchIDField   = measurement.Text("switch_id", farEnd, "Its chassis id or GUID.", metric.SwitchID)
	switchPortField = measurement.Text("switch_port", farEnd, "The port there.", metric.SwitchPort)
	switchSeenField = measurement.Int("switch_seen", "Unix seconds", farEnd,
		"When its last frame came, or the file was written.", metric.SwitchSeen)

	slotField    = measurement.Text("slot", "sysfs `slots/`, `label`", "The card's PCI slot.", metric.Slot)
	gpuField     = measurement.Text("gpu", "the PCI tree", "The PCI address of the nearest GPU.", metric.GPU)
	gpuPathField = measurement.Text("gpu_path", "the PCI tree",
		"NCCL's name for the way to it: PIX, PXB, PHB or SYS.", metric.GPUPath)
	iommuField = measurement.Text("iommu", "`iommu_group/type`",
		"The IOMMU's mode for the card, such as identity, DMA-FQ or off.", metric.IOMMU)
	acsField = measurement.Text("acs", "each bridge's `config`",
		"What ACS does with traffic to that GPU: direct, or redirect through the CPU. It takes root.", metric.ACS)
)
