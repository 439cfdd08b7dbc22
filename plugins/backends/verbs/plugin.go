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
		Measurements: []metric.Measurement{*limits},
	})
}

var (
	limits = &metric.Measurement{
		Name:  "rdma_limits",
		Kind:  metric.Gauge,
		About: "One point per device, once for each registration: the [maxima](link.md#device-limits) of `rdma_resources`.",
	}
	// limitFields are named as in ibv_devinfo, without its "max_".
	limitFields = []metric.IntField{
		limits.Int("pd", "objects", "`max_pd`", "The most protection domains."),
		limits.Int("cq", "objects", "`max_cq`", "The most completion queues.", metric.MaxCompletionQueues),
		limits.Int("qp", "objects", "`max_qp`", "The most queue pairs.", metric.MaxQueuePairs),
		limits.Int("mr", "objects", "`max_mr`", "The most memory regions.", metric.MaxMemoryRegions),
		limits.Int("srq", "objects", "`max_srq`", "The most shared receive queues."),
	}
)
