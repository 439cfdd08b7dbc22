// Package all registers every built-in output.
package all

import (
	_ "github.com/rdmastat/rdmastat/plugins/outputs/file"       // registers file
	_ "github.com/rdmastat/rdmastat/plugins/outputs/influxdb"   // registers influxdb, influxdb_v2 and influxdb_v3
	_ "github.com/rdmastat/rdmastat/plugins/outputs/kubernetes" // registers kubernetes
	_ "github.com/rdmastat/rdmastat/plugins/outputs/prometheus" // registers prometheus
)
