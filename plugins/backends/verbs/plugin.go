package verbs

import (
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func init() {
	collector.RegisterPlugin(collector.Plugin{
		Name:         "verbs",
		New:          newBackend,
		Summary:      "The most objects that a device can have, from rdma-core's ibv_devinfo",
		Order:        60,
		Measurements: []metric.Measurement{limits},
	})
}

// limits names each field as ibv_devinfo does, without its "max_".
var limits = metric.Measurement{
	Name:  "rdma_limits",
	Kind:  metric.Gauge,
	About: "One point per device, once for each registration: the [maxima](link.md#device-limits) of `rdma_resources`.",
	Fields: []metric.FieldInfo{
		metric.Info("pd", "objects", "`max_pd`", "The most protection domains."),
		metric.Info("cq", "objects", "`max_cq`", "The most completion queues."),
		metric.Info("qp", "objects", "`max_qp`", "The most queue pairs."),
		metric.Info("mr", "objects", "`max_mr`", "The most memory regions."),
		metric.Info("srq", "objects", "`max_srq`", "The most shared receive queues."),
	},
	Meanings: map[string]metric.Meaning{
		"qp": metric.MaxQueuePairs, "cq": metric.MaxCompletionQueues, "mr": metric.MaxMemoryRegions,
	},
}
