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
		Measurements: measurements,
	})
}

const (
	backendName = "roce"
	measurement = "rdma_roce"

	mtuField      = "mtu"
	gidField      = "gid_index"
	pfcField      = "pfc_mask"
	trustField    = "trust"
	settingsField = "settings"
)

var measurements = []metric.Measurement{{
	Name:  measurement,
	Kind:  metric.Gauge,
	About: "One point per [RoCE port](link.md#roce-settings), each `slow_interval`.",
	Fields: []metric.FieldInfo{
		metric.Info(mtuField, "bytes", "the netdev's `mtu`", "The port's RoCE MTU, from 256 to 4096."),
		metric.Info(gidField, "number", "`gids/`", "The first RoCE v2 GID that is routable, with IPv4 before IPv6."),
		metric.Info(pfcField, "number", "DCB", "The priorities with flow control, a bit each: 8 is priority 3 alone."),
		metric.Info(trustField, "text", "DCB", "What gives a packet its priority: dscp, pcp, or on a bond mixed."),
		metric.Info(settingsField, "text", "the other fields", "A digest of mtu, pfc_mask and trust."),
	},
	Meanings: map[string]metric.Meaning{
		mtuField: metric.Setting, pfcField: metric.Setting, trustField: metric.Setting, settingsField: metric.Settings,
	},
}}
