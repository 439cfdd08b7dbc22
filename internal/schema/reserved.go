package schema

import (
	"slices"
	"strings"
)

// IsReserved reports whether a name is refused for a user's tag.
func IsReserved(key string) bool { return slices.Contains(strings.Fields(reserved), key) }

// reserved holds the tags and fields of the first release. It is frozen, since any name added here
// would stop a daemon whose configuration has it. A later name yields to the user's tag instead.
const reserved = `
	adaptive_moderation backend board_id build_date bytes carrier_downs carrier_downs_per_second cgroup cm_id
	cm_idn cnp_received cnp_received_per_second cnp_sent cnp_sent_per_second comm container_id counter_id cq
	cq_per_vf cqe cqn ctx ctxn device driver driver_version dropped dst_addr duration_ns ecn_marked
	ecn_marked_per_second flow_id flows function fw_version host icrc_errors icrc_errors_per_second job_id lid
	link_downs link_downs_per_second link_layer local_address local_port lqpn max_vf model mr mr_bytes mrn netdev
	netns_mode node_desc node_guid node_type numa_node out_of_buffer out_of_buffer_per_second out_of_sequence
	out_of_sequence_per_second output owner_pid owner_type parent path_mig_state pci_address pcie_speed_gts
	pcie_speed_max_gts pcie_width pcie_width_max pd pdn phys_state phys_state_code pid pod_name pod_namespace
	points poll_ctx port port_guid port_space ports priority processes protocol qp qp_err qp_group qp_init
	qp_per_vf qp_reset qp_rtr qp_rts qp_sqd qp_sqe qp_type qps rate_bits_per_second rejected retransmits
	retransmits_per_second retries rnr_naks rnr_naks_per_second rq_psn rqpn rx_bytes rx_bytes_per_second
	rx_duration_us rx_errors rx_errors_per_second rx_frames rx_packets rx_packets_per_second rx_utilization
	saturated_counters sequence_naks sequence_naks_per_second sm_lid sq_psn src_addr srq srqn state state_changes
	state_changes_per_second state_code status step_id subtype symbol_errors symbol_errors_per_second
	sys_image_guid timeouts timeouts_per_second transport tx_bytes tx_bytes_per_second tx_discards
	tx_discards_per_second tx_duration_us tx_frames tx_packets tx_packets_per_second tx_utilization tx_wait
	tx_wait_per_second type unreadable up username users vendor vf written`
