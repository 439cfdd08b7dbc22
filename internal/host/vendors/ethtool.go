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

func (f PauseField) String() string { return [...]string{"frames", "duration_us"}[f] }

// Pauses is from each driver's ethtool source under drivers/net/ethernet.
var Pauses = []Pause{
	{"mlx5_core", PauseFrames, "X_prioP_pause", "X_global_pause"},
	{"mlx5_core", PauseDuration, "X_prioP_pause_duration", "X_global_pause_duration"},
	{"bnxt_en", PauseFrames, "X_pfc_ena_frames_priP", "X_pause_frames"},
	{"bnxt_en", PauseDuration, "pfc_priP_X_duration_us", ""},
	{"ice", PauseFrames, "X_priority_P_xoff.nic", "link_xoff_X.nic"},
	{"i40e", PauseFrames, "port.X_priority_P_xoff_X", "port.link_xoff_X"},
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
}

// EthtoolMeanings says what the counters of rdma_ethtool tell about their link.
var EthtoolMeanings = map[string]metric.Meaning{
	// mlx5_core
	"rx_crc_errors_phy":     metric.Errors,
	"rx_pcs_symbol_err_phy": metric.Errors,
	"rx_discards_phy":       metric.Errors,
	"tx_discards_phy":       metric.Errors,
	"link_down_events_phy":  metric.LinkDowns,
	// bnxt_en
	"rx_fcs_err_frames": metric.Errors,
	"rx_pcs_symbol_err": metric.Errors,
	"link_down_events":  metric.LinkDowns,
	// ice and i40e
	"rx_crc_errors.nic":  metric.Errors,
	"port.rx_crc_errors": metric.Errors,
}
