// Package schema lists the measurements, tags and fields that rdmastat names itself. The
// configuration check, the Prometheus help texts and docs/metrics.md all come from it.
package schema

import (
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Measurement describes one measurement.
type Measurement struct {
	Name string
	Kind metric.Kind
	// About says what one point stands for, and covers the fields that a driver names.
	About string
	// Tags are those beyond host, device, port and the vendor tags.
	Tags   []string
	Fields []Field
}

// Field describes a field. Its Unit is "text" for a string, and begins with "float" for a float.
type Field struct {
	Name, Unit, Source, Help string
}

// DeviceTags and PortTags are what vendor_tags chooses from, and OwnerTags what owner_tags does.
var (
	DeviceTags = []string{
		"vendor", "driver", "protocol", "node_type", "model", "board_id", "fw_version", "node_guid",
		"sys_image_guid", "node_desc", "pci_address", "numa_node", "function", "parent",
	}
	PortTags  = []string{"link_layer", "netdev", "port_guid"}
	OwnerTags = []string{"comm", "job_id", "step_id", "pod_name", "pod_namespace", "container_id", "username", "pid", "cgroup"}
)

// RateSuffix turns a field of rdma_traffic into its field in rdma_rates.
const RateSuffix = "_per_second"

// Help returns one sentence about a field, or "" if a driver named it.
func Help(measurement, field string) string {
	if counted, ok := strings.CutSuffix(field, RateSuffix); ok && measurement == "rdma_rates" {
		if help := Help("rdma_traffic", counted); help != "" {
			return "Per second: " + help
		}
	}
	for _, m := range Measurements {
		if i := slices.IndexFunc(m.Fields, func(f Field) bool { return f.Name == field }); m.Name == measurement && i >= 0 {
			return m.Fields[i].Help
		}
	}
	return ""
}

// IsCommonTag reports whether a key can be a tag of any measurement.
func IsCommonTag(key string) bool {
	return key == "host" || key == "device" || key == "port" || slices.Contains(DeviceTags, key) || slices.Contains(PortTags, key)
}

// Owns reports whether a key is one of our tags or fields.
func Owns(key string) bool {
	return IsCommonTag(key) || slices.Contains(OwnerTags, key) ||
		slices.ContainsFunc(Measurements, func(m Measurement) bool {
			return slices.Contains(m.Tags, key) || Help(m.Name, key) != ""
		})
}
