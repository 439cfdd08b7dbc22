package burst

import (
	_ "embed"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

//go:embed sample.conf
var sampleConfig string

func init() {
	collector.RegisterPlugin(collector.Plugin{
		Name:         "burst",
		New:          newBackend,
		Summary:      "The peaks of each port's traffic, from samples between the polls",
		Order:        70,
		Measurements: []metric.Measurement{*measurement},
		Sample:       sampleConfig,
	})
}

const source = "[samples](bursts.md#samples)"

var (
	measurement = &metric.Measurement{
		Name:  "rdma_burst",
		Kind:  metric.Gauge,
		About: "One point per active link, on the [bursts](bursts.md) since the last poll.",
	}
	peakFields = [sampled]metric.FloatField{
		schema.RxBytes: measurement.Float("rx_peak_bytes_per_second", "bytes/s", source,
			"The highest rate of bytes received.", metric.PeakBytesIn),
		schema.TxBytes: measurement.Float("tx_peak_bytes_per_second", "bytes/s", source,
			"The highest rate of bytes sent.", metric.PeakBytesOut),
		schema.RxPackets: measurement.Float("rx_peak_packets_per_second", "packets/s", source,
			"The highest rate of packets received.", metric.PeakPacketsIn),
		schema.TxPackets: measurement.Float("tx_peak_packets_per_second", "packets/s", source,
			"The highest rate of packets sent.", metric.PeakPacketsOut),
	}
	busyFields = [...]metric.FloatField{
		schema.RxBytes: measurement.Float("rx_busy", "0 to 1", source,
			"Share of the samples that received above 90% of the link's rate."),
		schema.TxBytes: measurement.Float("tx_busy", "0 to 1", source,
			"Share of the samples that sent above 90% of the link's rate."),
	}
	idleField = measurement.Float("longest_idle_seconds", "seconds", source,
		"The longest time without traffic either way.")
	samplesField = measurement.Int("samples", "samples", source, "Samples that were timed well enough to count.")
	periodField  = measurement.Float("period_seconds", "seconds", source,
		"The mean length of those samples.", metric.PeakPeriod)
)
