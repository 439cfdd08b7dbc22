package vendors

import "github.com/rdmastat/rdmastat/pkg/metric"

// Pause is how one netdev driver spells a pair of pause counters. In the names, X stands for rx
// or tx and P for a priority. No two drivers give one name different meanings, so a netdev
// needs no identifying, and Soft-RoCE on any of these cards gets them too.
type Pause struct {
	Driver           string
	Field            PauseField
	Priority, Global string
}

// PauseField is a field of rdma_pause, without its direction.
type PauseField uint8

// The fields of rdma_pause.
const (
	PauseFrames PauseField = iota
	PauseDuration
)

// Pauses is from each driver's ethtool source under drivers/net/ethernet.
var Pauses = []Pause{
	{"mlx5_core", PauseFrames, "X_prioP_pause", "X_global_pause"},
	{"mlx5_core", PauseDuration, "X_prioP_pause_duration", "X_global_pause_duration"},
	{"bnxt_en", PauseFrames, "X_pfc_ena_frames_priP", "X_pause_frames"},
	{"bnxt_en", PauseDuration, "pfc_priP_X_duration_us", ""},
	{"ice", PauseFrames, "X_priority_P_xoff.nic", "link_xoff_X.nic"},
	{"i40e", PauseFrames, "port.X_priority_P_xoff_X", "port.link_xoff_X"},
	{"mlx4_en", PauseFrames, "X_pause_prio_P", "X_pause"},
	{"mlx4_en", PauseDuration, "X_pause_duration_prio_P", "X_pause_duration"},
	{"ionic", PauseFrames, "", "frames_X_pause"},
	{"ionic", PauseDuration, "X_pripause_P_1us_count", "X_pause_1us_count"},
	{"hns3", PauseFrames, "mac_X_pfc_priP_pkt_num", "mac_X_mac_pause_num"},
	{"cxgb4", PauseFrames, "X_pppP_frames", "X_pause_frames"},
	{"qede", PauseFrames, "", "X_pause_frames"},
	{"be2net", PauseFrames, "", "X_pauseframes"}, // its other direction is rx_pause_frames
}

// EthtoolCounters is the default choice for rdma_ethtool: discards, pause storms, PHY errors
// and PCIe stalls.
var EthtoolCounters = []string{
	// mlx5_core. Without _events, outbound_pci_stalled_* are percentages and not counters.
	"rx_prio?_{discards,buf_discard,cong_discard,marked}", "[rt]x_discards_phy", "tx_pause_storm_*_events",
	"rx_{crc_errors,pcs_symbol_err,corrected_bits}_phy", "link_down_events_phy", "outbound_pci_stalled_*_events",
	// bnxt_en
	"rx_discard_packets_cos?", "rx_{fcs_err_frames,pcs_symbol_err,corrected_bits}", "link_down_events",
	// ice and i40e
	"rx_{dropped,crc_errors}.nic", "port.rx_{discards,crc_errors}",
	// ionic, which counts the pause frames of all priorities together
	"frames_rx_{bad_fcs,dropped}", "frames_[rt]x_pripause",
	// hns3
	"mac_rx_fcs_err_pkt_num",
}

// EthtoolFaults are the error counters of rdma_ethtool.
var EthtoolFaults = map[string]metric.Fault{
	// mlx5_core
	"rx_crc_errors_phy":     metric.Damaged,
	"rx_pcs_symbol_err_phy": metric.BitErrors,
	"rx_discards_phy":       metric.Discarded,
	"tx_discards_phy":       metric.Discarded,
	// bnxt_en
	"rx_fcs_err_frames": metric.Damaged,
	"rx_pcs_symbol_err": metric.BitErrors,
	// ice and i40e
	"rx_crc_errors.nic":  metric.Damaged,
	"port.rx_crc_errors": metric.Damaged,
	// ionic and hns3
	"frames_rx_bad_fcs":      metric.Damaged,
	"mac_rx_fcs_err_pkt_num": metric.Damaged,
}

// EthtoolMeanings says what the counters of rdma_ethtool tell about their link.
var EthtoolMeanings = func() map[string]metric.Meaning {
	meanings := map[string]metric.Meaning{
		"link_down_events_phy": metric.LinkDowns, // mlx5_core
		"link_down_events":     metric.LinkDowns, // bnxt_en
		"frames_rx_pripause":   metric.Pauses,    // ionic
		"frames_tx_pripause":   metric.Pauses,

		"tx_pause_storm_error_events": metric.PauseStorms, // mlx5_core
	}
	for name := range EthtoolFaults {
		meanings[name] = metric.Errors
	}
	return meanings
}()

// PHYField is a field of rdma_phy.
type PHYField uint8

// The fields of rdma_phy, and their number.
const (
	CorrectedBits PHYField = iota
	CorrectedBlocks
	UncorrectableBlocks
	SymbolErrors
	CRCErrors
	LinkDowns
	PHYFields
)

// PHYCounters are the statistics behind each field. The first that a netdev has is taken.
var PHYCounters = [PHYFields][]string{
	CorrectedBits:       {"rx_corrected_bits_phy", "rx_corrected_bits"}, // mlx5_core, bnxt_en
	CorrectedBlocks:     {"rx_fec_corrected_blocks"},                    // bnxt_en
	UncorrectableBlocks: {"rx_fec_uncorrectable_blocks"},                // bnxt_en
	SymbolErrors:        {"rx_pcs_symbol_err_phy", "rx_pcs_symbol_err"}, // mlx5_core, bnxt_en
	LinkDowns:           {"link_down_events_phy", "link_down_events"},   // mlx5_core, bnxt_en
	CRCErrors: {
		"rx_crc_errors_phy",      // mlx5_core
		"rx_fcs_err_frames",      // bnxt_en
		"rx_crc_errors.nic",      // ice
		"port.rx_crc_errors",     // i40e
		"frames_rx_bad_fcs",      // ionic
		"mac_rx_fcs_err_pkt_num", // hns3
		"rx_crc_errors",          // mlx4_en
	},
}
