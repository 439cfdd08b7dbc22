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
		Summary:      "Pause frames, discards, link errors, FEC and optics of Ethernet ports, from their netdevs",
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
	phyMeasurement    = "rdma_phy"
	linkMeasurement   = "rdma_link"
	moduleMeasurement = "rdma_module"

	statistics = "ethtool statistics"
	orFEC      = statistics + ", else `FEC_GET`"
	eeprom     = "`MODULE_EEPROM_GET`"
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
	{
		Name:  phyMeasurement,
		Kind:  metric.Counter,
		About: "One point per port and physical netdev, each `slow_interval`, under the same names on every vendor.",
		Tags:  []string{"netdev"},
		Fields: []metric.FieldInfo{
			metric.Info("corrected_bits", "bits", orFEC, "Bits that error correction mended."),
			metric.Info("corrected_blocks", "blocks", orFEC, "Blocks that error correction mended."),
			metric.Info("uncorrectable_blocks", "blocks", orFEC, "Blocks that error correction could not mend."),
			metric.Info("symbol_errors", "errors", statistics, "Wrong symbols that were left after correction."),
			metric.Info("crc_errors", "frames", statistics, "Ethernet frames received with a bad checksum."),
			metric.Info("link_downs", "events", statistics+", else `LINKSTATE_GET`", "Times that the PHY lost the link."),
		},
		// The last three have their meanings in rdma_ethtool and rdma_traffic.
		Meanings: map[string]metric.Meaning{
			"corrected_blocks": metric.CorrectedErrors, "uncorrectable_blocks": metric.UncorrectedErrors,
		},
		// These are events, and Prometheus takes "bits" for an amount of data.
		BaseUnits: map[string]metric.BaseUnit{
			"corrected_bits": {Name: "corrected_bit_errors", Divisor: 1, Help: "Bits that error correction mended."},
		},
	},
	{
		Name:  linkMeasurement,
		Kind:  metric.Gauge,
		About: "One point per port and physical netdev, each `slow_interval`.",
		Tags:  []string{"netdev"},
		Fields: []metric.FieldInfo{
			metric.Info("fec", "text", "`FEC_GET`", "The error correction in use: rs, llrs, baser or off."),
			metric.Info("down_reason", "text", "`LINKSTATE_GET`", "Why the link is down, if it is and the driver knows."),
			metric.Info("raw_ber", "float", "`corrected_bits`, the link's rate and the time",
				"An estimate of the bit error rate before correction."),
		},
		Meanings: map[string]metric.Meaning{"down_reason": metric.DownReason, "raw_ber": metric.BitErrorRate},
	},
	{
		Name: moduleMeasurement,
		Kind: metric.Gauge,
		About: "With `modules = true`, one point per port and physical netdev, each `slow_interval`, " +
			"and one for each optical lane with the last four fields.",
		Tags: []string{"netdev", "lane"},
		Fields: []metric.FieldInfo{
			metric.Info("manufacturer", "text", eeprom, "Who made the optic or cable."),
			metric.Info("part", "text", eeprom, "Its part number."),
			metric.Info("serial", "text", eeprom, "Its serial number."),
			metric.Info("temperature_celsius", "float, °C", eeprom, "The module's temperature."),
			metric.Info("temperature_warning_celsius", "float, °C", eeprom, "The temperature above which the module warns."),
			metric.Info("temperature_alarm_celsius", "float, °C", eeprom, "The temperature above which it raises an alarm."),
			metric.Info("rx_power_low_dbm", "float, dBm", eeprom, "The received power below which it raises an alarm."),
			metric.Info("rx_power_high_dbm", "float, dBm", eeprom, "The received power above which it raises an alarm."),
			metric.Info("tx_power_low_dbm", "float, dBm", eeprom, "The sent power below which it raises an alarm."),
			metric.Info("tx_power_high_dbm", "float, dBm", eeprom, "The sent power above which it raises an alarm."),
			metric.Info("rx_power_dbm", "float, dBm", eeprom, "The power that a lane receives, unless it is dark."),
			metric.Info("tx_power_dbm", "float, dBm", eeprom, "The power that a lane sends, unless it is dark."),
			metric.Info("rx_dark", "0 or 1", eeprom, "1 if the lane receives no light."),
			metric.Info("tx_dark", "0 or 1", eeprom, "1 if the lane sends no light, or its laser is switched off."),
		},
		Meanings: map[string]metric.Meaning{
			"temperature_celsius":         metric.Temperature,
			"temperature_warning_celsius": metric.TemperatureWarning,
			"temperature_alarm_celsius":   metric.TemperatureAlarm,
			"rx_power_dbm":                metric.RxPower,
			"rx_power_low_dbm":            metric.RxPowerLow,
			"rx_power_high_dbm":           metric.RxPowerHigh,
			"tx_power_dbm":                metric.TxPower,
			"tx_power_low_dbm":            metric.TxPowerLow,
			"tx_power_high_dbm":           metric.TxPowerHigh,
		},
	},
}

func pauseLabel(p metric.Point) string {
	if priority := p.Tag("priority"); priority != "global" {
		return "priority " + priority + " pause"
	}
	return "global pause"
}
