package schema

import "github.com/rdmastat/rdmastat/pkg/metric"

// Usage is the measurement that splits some fields of rdma_traffic by owner.
const Usage = "rdma_usage"

// UsageFields are those fields.
var UsageFields = [...]TrafficField{RxBytes, TxBytes, RxPackets, TxPackets, RetriesExceeded}

var usage = &metric.Measurement{
	Name: Usage,
	Kind: metric.Counter,
	About: "With `usage = true`, one point per port, [attribution and owner tags](owners.md#whose-traffic-it-is). " +
		"A port's points add up to the deltas of its `rdma_traffic`. " +
		"Those with `attribution=with_system` are upper bounds.",
	Tags:   []string{"attribution", "owner_type"},
	Fields: usageInfo(),
}

// UsageSeconds is the field of rdma_usage that is not one of rdma_traffic.
var UsageSeconds = usage.Float("seconds", "seconds", itself,
	"Time that the counts cover. While it is 0, there are none.")

func usageInfo() (fields []metric.FieldInfo) {
	for _, f := range UsageFields {
		fields = append(fields, metric.Info(f.String(), traffic[f].unit, "`rdma_traffic`", traffic[f].help))
	}
	return fields
}
