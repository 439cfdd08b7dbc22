package ethtool

import (
	_ "embed"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

//go:embed sample.conf
var sample string

func init() {
	collector.RegisterPlugin(collector.Plugin{
		Name:         backendName,
		New:          newBackend,
		Summary:      "Pause frames, discards and link errors of Ethernet ports, from their netdevs",
		Default:      true,
		Order:        40,
		Measurements: measurements,
		Sample:       sample,
		Examines:     "errors of Ethernet links",
	})
}

const (
	backendName = "ethtool"

	pauseMeasurement  = "rdma_pause"
	chosenMeasurement = "rdma_ethtool"

	statistics = "ethtool statistics"
)

var measurements = []metric.Measurement{
	{
		Name:  pauseMeasurement,
		Kind:  metric.Counter,
		About: "One point per port, physical netdev and priority (0 to 7, or `global`).",
		Tags:  []string{"netdev", "priority"},
		Fields: []metric.FieldInfo{
			metric.Info("rx_frames", "frames", statistics, "Pause frames received: the peer stopped this NIC."),
			metric.Info("tx_frames", "frames", statistics, "Pause frames sent: this NIC stopped the peer."),
			metric.Info("rx_duration_us", "µs", statistics, "Time for which the peer stopped this NIC."),
			metric.Info("tx_duration_us", "µs", statistics, "Time for which this NIC stopped the peer."),
		},
		Meanings: map[string]metric.Meaning{"rx_frames": metric.Pauses, "tx_frames": metric.Pauses},
		BaseUnits: map[string]metric.BaseUnit{
			"rx_duration_us": {
				Name: "rx_duration_seconds", Divisor: 1e6, Help: "Time for which the peer paused this port, in seconds.",
			},
			"tx_duration_us": {
				Name: "tx_duration_seconds", Divisor: 1e6, Help: "Time for which this port paused its peer, in seconds.",
			},
		},
		Label: pauseLabel,
	},
	{
		Name:     chosenMeasurement,
		Kind:     metric.Counter,
		About:    "One point per port and physical netdev, with the chosen ethtool counters under their own names.",
		Tags:     []string{"netdev"},
		Meanings: vendors.EthtoolMeanings,
		Faults:   vendors.EthtoolFaults,
	},
}

func pauseLabel(p metric.Point) string {
	if priority := p.Tag("priority"); priority != "global" {
		return "priority " + priority + " pause"
	}
	return "global pause"
}
