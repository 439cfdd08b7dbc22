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
		Measurements: []metric.Measurement{*hostMeasurement, *deviceMeasurement, *flowMeasurement},
	})
}

const (
	flowFile  = "debugfs `flows/*`"
	qpSummary = "sysfs `qpn/*/summary`"
)

const (
	versionTag   = "driver_version"
	flowTag      = "flow_id"
	transportTag = "transport"
)

var (
	hostMeasurement = &metric.Measurement{
		Name:  "rdma_usnic",
		Kind:  metric.Gauge,
		About: "One point per host with the `usnic_verbs` module.",
		Tags:  []string{versionTag},
	}
	flowsField     = hostMeasurement.Int("flows", "flows", flowFile, "Flows on all VICs.")
	buildDateField = hostMeasurement.Text("build_date", "debugfs `build-info`", "Date of the driver.")
)

var (
	deviceMeasurement = &metric.Measurement{
		Name:  "rdma_usnic_device",
		Kind:  metric.Gauge,
		About: "One point per usNIC device.",
	}
	qpsField = deviceMeasurement.Int("qps", "objects", "sysfs `qpn/`", "Queue pair groups.", metric.Flows)
	// fileFields are named after their files.
	fileFields = []metric.IntField{
		fileField("max_vf", "functions", "Virtual functions that are bound now."),
		fileField("qp_per_vf", "objects", "Queue pairs that one virtual function can have."),
		fileField("cq_per_vf", "objects", "Completion queues that one virtual function can have."),
	}
)

func fileField(name, unit, help string) metric.IntField {
	return deviceMeasurement.Int(name, unit, "sysfs `"+name+"`", help)
}

var (
	flowMeasurement = &metric.Measurement{
		Name: "rdma_usnic_flow",
		Kind: metric.Gauge,
		About: "One point per flow, with `device` where the join is certain. Upstream kernels count no bytes for " +
			"a flow; a further `Key: number` on its line becomes a snake_case field.",
		Tags: []string{flowTag, transportTag},
	}
	groupField   = flowMeasurement.Int("qp_group", "number", flowFile, "The flow's queue pair group.")
	portField    = flowMeasurement.Int("local_port", "number", flowFile, "Local UDP or custom port.")
	addressField = flowMeasurement.Text("local_address", flowFile, "Local IPv4 address of a UDP flow.")
	pidField     = flowMeasurement.Int("pid", "number", qpSummary,
		"Thread that made the group, in the host's first pid namespace.")
	vfField    = flowMeasurement.Int("vf", "number", qpSummary, "The group's virtual function.")
	stateField = flowMeasurement.Text("state", qpSummary, "State of the group.")
)
