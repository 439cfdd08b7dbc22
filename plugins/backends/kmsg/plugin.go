package kmsg

import (
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func init() {
	collector.RegisterPlugin(collector.Plugin{
		Name:         backendName,
		New:          newBackend,
		Summary:      "What drivers, the PCIe bus and GPUs say in the kernel's log",
		Default:      true,
		Order:        55,
		Measurements: []metric.Measurement{*measurement, *facts},
	})
}

const (
	backendName = "kmsg"
	reasonTag   = "reason"
)

var (
	measurement = &metric.Measurement{
		Name: "rdma_kernel_log",
		Kind: metric.Counter,
		About: "One point per device and [reason](../../plugins/backends/kmsg/README.md#messages) that was logged. " +
			"`gpu_xid` has one for the host.",
		Tags: []string{reasonTag},
	}
	messagesField = measurement.Int("messages", "lines", "`/dev/kmsg`",
		"Lines in the kernel's log, with those of this boot that it still had when rdmastat started.")

	facts     = &metric.Measurement{Name: schema.Collector}
	lostField = facts.Int("lost_lines", "lines", "`/dev/kmsg`",
		"Lines of this boot, on any subject, that the kernel overwrote before this process read them; kmsg only.")
)
