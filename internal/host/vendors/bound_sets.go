package vendors

import (
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/schema"
)

// boundTraffic has the sources that only a bound counter set is read from. mlx5's are optional
// counters of Linux 6.15, which the operator has to switch on.
var boundTraffic = map[string][]Mapping{
	"mlx5": {
		{schema.RxBytes, []string{"rdma_rx_bytes"}},
		{schema.TxBytes, []string{"rdma_tx_bytes"}},
		{schema.RxPackets, []string{"rdma_rx_packets"}},
		{schema.TxPackets, []string{"rdma_tx_packets"}},
	},
}

// BoundValue returns a field of rdma_traffic from the counters of a set that is bound to queue pairs.
func (d Driver) BoundValue(field schema.TrafficField, counters map[string]uint64) (value uint64, ok bool) {
	for _, table := range [][]Mapping{boundTraffic[d.Name], d.Traffic} {
		i := slices.IndexFunc(table, func(m Mapping) bool { return m.Field == field })
		if i < 0 {
			continue
		}
		for _, source := range table[i].Sources {
			if value, ok := sumOf(source, counters); ok {
				return value, true
			}
		}
	}
	return 0, false
}

func sumOf(source string, counters map[string]uint64) (total uint64, ok bool) {
	for name := range strings.SplitSeq(source, "+") {
		value, ok := counters[name]
		if !ok {
			return 0, false
		}
		total += value
	}
	return total, true
}
