package ethtool

import (
	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const (
	netdevTag   = "netdev"
	priorityTag = "priority"
	laneTag     = "lane"
)

// The sources of fields.
const (
	statistics = "ethtool statistics"
	orFEC      = statistics + ", else `FEC_GET`"
	eeprom     = "`MODULE_EEPROM_GET`"
)

var (
	pauseMeasurement = &metric.Measurement{
		Name:  "rdma_pause",
		Kind:  metric.Counter,
		About: "One point per port, physical netdev and priority (0 to 7, or `global`).",
		Tags:  []string{netdevTag, priorityTag},
		Label: pauseLabel,
	}
	pauseFields = [...]struct{ rx, tx metric.IntField }{
		vendors.PauseFrames: {
			pauseMeasurement.Int("rx_frames", "frames", statistics,
				"Pause frames received: the peer stopped this NIC.", metric.Pauses),
			pauseMeasurement.Int("tx_frames", "frames", statistics,
				"Pause frames sent: this NIC stopped the peer.", metric.Pauses),
		},
		vendors.PauseDuration: {
			pauseMeasurement.Int("rx_duration_us", "µs", statistics, "Time for which the peer stopped this NIC.",
				metric.PeerPauseTime, metric.BaseUnit{
					Name: "rx_duration_seconds", Divisor: 1e6, Help: "Time for which the peer paused this port, in seconds.",
				}),
			pauseMeasurement.Int("tx_duration_us", "µs", statistics, "Time for which this NIC stopped the peer.",
				metric.OwnPauseTime, metric.BaseUnit{
					Name: "tx_duration_seconds", Divisor: 1e6, Help: "Time for which this port paused its peer, in seconds.",
				}),
		},
	}
)

func pauseLabel(p metric.Point) string {
	if priority := p.Tag(priorityTag); priority != "global" {
		return "priority " + priority + " pause"
	}
	return "global pause"
}

var chosenMeasurement = &metric.Measurement{
	Name:     "rdma_ethtool",
	Kind:     metric.Counter,
	About:    "One point per port and physical netdev, with the chosen ethtool counters under their own names.",
	Tags:     []string{netdevTag},
	Meanings: vendors.EthtoolMeanings,
	Faults:   vendors.EthtoolFaults,
}

var (
	phyMeasurement = &metric.Measurement{
		Name:  "rdma_phy",
		Kind:  metric.Counter,
		About: "One point per port and physical netdev, each `slow_interval`, under the same names on every vendor.",
		Tags:  []string{netdevTag},
	}
	phyFields = [vendors.PHYFields]metric.IntField{
		// These are events, and Prometheus takes "bits" for an amount of data.
		vendors.CorrectedBits: phyMeasurement.Int("corrected_bits", "bits", orFEC, "Bits that FEC corrected.",
			metric.BaseUnit{Name: "corrected_bit_errors", Divisor: 1, Help: "Bits that FEC corrected."}),
		vendors.CorrectedBlocks: phyMeasurement.Int("corrected_blocks", "blocks", orFEC,
			"Blocks that FEC corrected.", metric.CorrectedErrors),
		vendors.UncorrectableBlocks: phyMeasurement.Int("uncorrectable_blocks", "blocks", orFEC,
			"Blocks that FEC could not correct.", metric.UncorrectedErrors),
		// The last three have their meanings in rdma_ethtool and rdma_traffic.
		vendors.SymbolErrors: phyMeasurement.Int("symbol_errors", "errors", statistics,
			"Wrong symbols that were left after correction."),
		vendors.CRCErrors: phyMeasurement.Int("crc_errors", "frames", statistics,
			"Ethernet frames received with a bad checksum."),
		vendors.LinkDowns: phyMeasurement.Int("link_downs", "events", statistics+", else `LINKSTATE_GET`",
			"Times that the PHY lost the link."),
	}
)

var (
	linkMeasurement = &metric.Measurement{
		Name:  "rdma_link",
		Kind:  metric.Gauge,
		About: "One point per port and physical netdev, each `slow_interval`.",
		Tags:  []string{netdevTag},
	}
	fecField        = linkMeasurement.Text("fec", "`FEC_GET`", "The error correction in use: rs, llrs, baser or off.")
	downReasonField = linkMeasurement.Text("down_reason", "`LINKSTATE_GET`",
		"Why the link is down, if it is and the driver knows.", metric.DownReason)
	berField = linkMeasurement.Float("raw_ber", "", "`corrected_bits`, the link's rate and the time",
		"An estimate of the bit error rate before correction.", metric.BitErrorRate)
)

var (
	moduleMeasurement = &metric.Measurement{
		Name: "rdma_module",
		Kind: metric.Gauge,
		About: "With `modules = true`, one point per port and physical netdev, each `slow_interval`, " +
			"and one for each optical lane with the last four fields.",
		Tags: []string{netdevTag, laneTag},
	}
	manufacturerField = moduleMeasurement.Text("manufacturer", eeprom, "Who made the optic or cable.")
	partField         = moduleMeasurement.Text("part", eeprom, "Its part number.")
	serialField       = moduleMeasurement.Text("serial", eeprom, "Its serial number.", metric.CableSerial)

	temperatureField = moduleMeasurement.Float("temperature_celsius", "°C", eeprom,
		"The module's temperature.", metric.Temperature)
	temperatureWarningField = moduleMeasurement.Float("temperature_warning_celsius", "°C", eeprom,
		"The temperature above which the module warns.", metric.TemperatureWarning)
	temperatureAlarmField = moduleMeasurement.Float("temperature_alarm_celsius", "°C", eeprom,
		"The temperature above which it raises an alarm.", metric.TemperatureAlarm)

	rxLowField = moduleMeasurement.Float("rx_power_low_dbm", "dBm", eeprom,
		"The received power below which it raises an alarm.", metric.RxPowerLow)
	rxHighField = moduleMeasurement.Float("rx_power_high_dbm", "dBm", eeprom,
		"The received power above which it raises an alarm.", metric.RxPowerHigh)
	txLowField = moduleMeasurement.Float("tx_power_low_dbm", "dBm", eeprom,
		"The sent power below which it raises an alarm.", metric.TxPowerLow)
	txHighField = moduleMeasurement.Float("tx_power_high_dbm", "dBm", eeprom,
		"The sent power above which it raises an alarm.", metric.TxPowerHigh)

	rxPowerField = moduleMeasurement.Float("rx_power_dbm", "dBm", eeprom,
		"The power that a lane receives, unless it is dark.", metric.RxPower)
	txPowerField = moduleMeasurement.Float("tx_power_dbm", "dBm", eeprom,
		"The power that a lane sends, unless it is dark.", metric.TxPower)
	rxDarkField = moduleMeasurement.Int("rx_dark", "0 or 1", eeprom, "1 if the lane receives no light.")
	txDarkField = moduleMeasurement.Int("tx_dark", "0 or 1", eeprom,
		"1 if the lane sends no light, or its laser is switched off.")
)
