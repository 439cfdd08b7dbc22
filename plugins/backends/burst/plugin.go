package burst

import (
	_ "embed"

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
		Measurements: []metric.Measurement{measurement},
		Sample:       sampleConfig,
	})
}

const samples = "[samples](bursts.md#samples)"

var measurement = metric.Measurement{
	Name:  "rdma_burst",
	Kind:  metric.Gauge,
	About: "One point per active link, on the [bursts](bursts.md) since the last poll.",
	Fields: []metric.FieldInfo{
		metric.Info("rx_peak_bytes_per_second", "float, bytes/s", samples, "The highest rate of bytes received."),
		metric.Info("tx_peak_bytes_per_second", "float, bytes/s", samples, "The highest rate of bytes sent."),
		metric.Info("rx_peak_packets_per_second", "float, packets/s", samples, "The highest rate of packets received."),
		metric.Info("tx_peak_packets_per_second", "float, packets/s", samples, "The highest rate of packets sent."),
		metric.Info("rx_busy", "float, 0 to 1", samples, "Share of the samples that received above 90% of the link's rate."),
		metric.Info("tx_busy", "float, 0 to 1", samples, "Share of the samples that sent above 90% of the link's rate."),
		metric.Info("longest_idle_seconds", "float, seconds", samples, "The longest time without traffic either way."),
		metric.Info("samples", "samples", samples, "Samples that were timed well enough to count."),
		metric.Info("period_seconds", "float, seconds", samples, "The mean length of those samples."),
	},
	Meanings: map[string]metric.Meaning{
		"rx_peak_bytes_per_second":   metric.PeakBytesIn,
		"tx_peak_bytes_per_second":   metric.PeakBytesOut,
		"rx_peak_packets_per_second": metric.PeakPacketsIn,
		"tx_peak_packets_per_second": metric.PeakPacketsOut,
		"period_seconds":             metric.PeakPeriod,
	},
}
