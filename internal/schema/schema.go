// Package schema knows the measurements, tags and fields that rdmastat names itself: the
// collector's own, and those that the backends have registered.
package schema

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/rdmastat/rdmastat/pkg/metric"
)

// DeviceTags and PortTags are what vendor_tags chooses from.
var (
	DeviceTags = []string{
		"vendor", "driver", "protocol", "node_type", "model", "board_id", "fw_version", "node_guid",
		"sys_image_guid", "node_desc", "pci_address", "numa_node", "function", "parent",
	}
	PortTags = []string{"link_layer", "netdev", "port_guid"}
)

// IsCommonTag reports whether a key can be a tag of any measurement.
func IsCommonTag(key string) bool {
	return key == "host" || key == "device" || key == "port" ||
		slices.Contains(DeviceTags, key) || slices.Contains(PortTags, key)
}

// IsReserved reports whether no field may have a name: InfluxDB reserves "time", and refuses or
// renames a field that is also a tag.
func IsReserved(key string) bool { return key == "" || key == "time" || IsCommonTag(key) }

var (
	mu    sync.RWMutex
	known = map[string]*metric.Measurement{}
)

// Register adds a backend's measurements. One that is known already only gains fields, meanings and faults.
func Register(measurements []metric.Measurement) {
	mu.Lock()
	defer mu.Unlock()
	for _, m := range measurements {
		if earlier := known[m.Name]; earlier != nil {
			fields := slices.Concat(earlier.Fields, m.Fields)
			meanings := map[string]metric.Meaning{}
			maps.Copy(meanings, m.Meanings)
			maps.Copy(meanings, earlier.Meanings)
			faults := map[string]metric.Fault{}
			maps.Copy(faults, m.Faults)
			maps.Copy(faults, earlier.Faults)
			m = *earlier
			m.Fields, m.Meanings, m.Faults = fields, meanings, faults
		}
		known[m.Name] = &m
	}
}

// All returns every measurement, by name.
func All() []*metric.Measurement {
	mu.RLock()
	defer mu.RUnlock()
	return slices.SortedFunc(maps.Values(known), func(a, b *metric.Measurement) int { return cmp.Compare(a.Name, b.Name) })
}

var undescribed metric.Measurement

// Lookup returns a measurement's description, which is empty if nobody gave one. It must not be changed.
func Lookup(name string) *metric.Measurement {
	mu.RLock()
	defer mu.RUnlock()
	if m := known[name]; m != nil {
		return m
	}
	return &undescribed
}

// Help returns one sentence about a field, or "" if a driver named it.
func Help(measurement, field string) string {
	if counted, ok := strings.CutSuffix(field, RateSuffix); ok && measurement == Rates {
		if help := Help(Traffic, counted); help != "" {
			return "Per second: " + help
		}
	}
	for _, f := range Lookup(measurement).Fields {
		if f.Name == field {
			return f.Help
		}
	}
	return ""
}
