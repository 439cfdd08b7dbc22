package usnic

import (
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func init() {
	collector.RegisterPlugin(collector.Plugin{
		Name:         "usnic",
		New:          newBackend,
		Summary:      "The flows of Cisco usNIC devices, from debugfs and sysfs",
		Default:      true,
		Order:        30,
		Measurements: measurements,
	})
}

const (
	flowFile  = "debugfs `flows/*`"
	qpSummary = "sysfs `qpn/*/summary`"
)

var measurements = []metric.Measurement{
	{
		Name:  "rdma_usnic",
		Kind:  metric.Gauge,
		About: "One point per host with the `usnic_verbs` module.",
		Tags:  []string{"driver_version"},
		Fields: []metric.FieldInfo{
			metric.Info("flows", "flows", flowFile, "Flows on all VICs."),
			metric.Info("build_date", "text", "debugfs `build-info`", "Date of the driver."),
		},
	},
	{
		Name:  "rdma_usnic_device",
		Kind:  metric.Gauge,
		About: "One point per usNIC device.",
		Fields: []metric.FieldInfo{
			metric.Info("qps", "objects", "sysfs `qpn/`", "Queue pair groups."),
			metric.Info("max_vf", "functions", "sysfs `max_vf`", "Virtual functions that are bound now."),
			metric.Info("qp_per_vf", "objects", "sysfs `qp_per_vf`",
				"Queue pairs that one virtual function can have."),
			metric.Info("cq_per_vf", "objects", "sysfs `cq_per_vf`",
				"Completion queues that one virtual function can have."),
		},
		Meanings: map[string]metric.Meaning{"qps": metric.Flows},
	},
	{
		Name: "rdma_usnic_flow",
		Kind: metric.Gauge,
		About: "One point per flow, with `device` where the join is certain. Upstream kernels count no bytes for " +
			"a flow; a further `Key: number` on its line becomes a snake_case field.",
		Tags: []string{"flow_id", "transport"},
		Fields: []metric.FieldInfo{
			metric.Info("qp_group", "number", flowFile, "The flow's queue pair group."),
			metric.Info("local_port", "number", flowFile, "Local UDP or custom port."),
			metric.Info("local_address", "text", flowFile, "Local IPv4 address of a UDP flow."),
			metric.Info("pid", "number", qpSummary, "Thread that made the group, in the host's first pid namespace."),
			metric.Info("vf", "number", qpSummary, "The group's virtual function."),
			metric.Info("state", "text", qpSummary, "State of the group."),
		},
	},
}
