package roce

import (
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func init() {
	collector.RegisterPlugin(collector.Plugin{
		Name:         backendName,
		New:          newBackend,
		Summary:      "The MTU, GID, flow control and trust of RoCE ports, from sysfs and DCB",
		Default:      true,
		Order:        50,
		Measurements: []metric.Measurement{*measurement},
	})
}

const backendName = "roce"

var (
	measurement = &metric.Measurement{
		Name:  "rdma_roce",
		Kind:  metric.Gauge,
		About: "One point per [RoCE port](link.md#roce-settings), each `slow_interval`.",
	}
	mtuField = measurement.Int("mtu", "bytes", "the netdev's `mtu`",
		"The port's RoCE MTU, from 256 to 4096.", metric.Setting)
	gidField = measurement.Int("gid_index", "number", "`gids/`",
		"The first RoCE v2 GID with an IP address: IPv4, else IPv6, else one from 169.254.0.0/16.", metric.GIDIndex)
	gidsField = measurement.Text("gids", "`gids/`",
		"What the table has: an address, only default GIDs, foreign ones of another namespace, or empty.", metric.GIDTable)
	pfcField = measurement.Int("pfc_mask", "number", "DCB",
		"The priorities with flow control, a bit each: 8 is priority 3 alone.", metric.Setting)
	trustField = measurement.Text("trust", "DCB",
		"What gives a packet its priority: dscp, pcp, or on a bond mixed.", metric.Setting)
	settingsField = measurement.Text("settings", "the other fields",
		"A digest of mtu, pfc_mask and trust.", metric.Settings)
)
