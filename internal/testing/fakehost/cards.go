package fakehost

import "strings"

// The names are from each driver's source. A card may lack some that Linux 6.12 has.

func narrowCounters() []string {
	return strings.Fields(`symbol_error link_error_recovery link_downed port_rcv_errors port_rcv_remote_physical_errors
		port_rcv_switch_relay_errors port_xmit_discards port_xmit_constraint_errors port_rcv_constraint_errors
		local_link_integrity_errors excessive_buffer_overrun_errors VL15_dropped port_xmit_wait
		port_xmit_data port_rcv_data port_xmit_packets port_rcv_packets`)
}

// MLX5 is a ConnectX-7 on InfiniBand, with 21 standard and 25 hardware counters.
func MLX5() Card {
	return Card{
		Bound: "mlx5_core", PCIVendor: 0x15b3, PCIDevice: 0x1021, Protocol: "ib", LinkLayer: "InfiniBand", Rate: "400 Gb/sec (4X NDR)",
		Files:    map[string]string{"hca_type": "MT4129", "board_id": "MT_0000000838", "fw_ver": "28.41.1000", "node_desc": "node1 HCA-1"},
		Standard: append(narrowCounters(), "unicast_rcv_packets", "unicast_xmit_packets", "multicast_rcv_packets", "multicast_xmit_packets"),
		Hardware: strings.Fields(`rx_write_requests rx_read_requests rx_atomic_requests rx_dct_connect out_of_buffer out_of_sequence
			duplicate_request rnr_nak_retry_err packet_seq_err implied_nak_seq_err local_ack_timeout_err resp_local_length_error
			resp_cqe_error req_cqe_error req_remote_invalid_request req_remote_access_errors resp_remote_access_errors
			resp_cqe_flush_error req_cqe_flush_error roce_adp_retrans roce_adp_retrans_to roce_slow_restart
			roce_slow_restart_cnps roce_slow_restart_trans rx_icrc_encapsulated`),
	}
}

// MLX5RoCE is a ConnectX-7 on Ethernet.
func MLX5RoCE(netdev string) Card {
	c := MLX5()
	c.Protocol, c.LinkLayer, c.Netdev = "roce", "Ethernet", netdev
	c.Hardware = append(c.Hardware, "rp_cnp_ignored", "rp_cnp_handled", "np_ecn_marked_roce_packets", "np_cnp_sent")
	return c
}

// MLX4 is a two-port ConnectX-3, with 32-bit traffic counters and the same hardware counters at both levels.
func MLX4() Card {
	hardware := strings.Fields("rq_num_lle sq_num_lle rq_num_rnr sq_num_rnr rq_num_oos sq_num_oos rq_num_dup sq_num_to")
	return Card{
		Bound: "mlx4_core", PCIVendor: 0x15b3, PCIDevice: 0x1003, Protocol: "ib", Ports: 2, LinkLayer: "InfiniBand", Rate: "56 Gb/sec (4X FDR)",
		Files:    map[string]string{"hca_type": "MT4099", "board_id": "MT_1090120019", "fw_ver": "2.42.5000"},
		Standard: narrowCounters(), Hardware: hardware, DeviceHardware: append([]string{"num_cqovf"}, hardware...),
	}
}

// CXGB4 is a Chelsio T6, which is iWARP and has counters only for the whole adapter.
func CXGB4(netdev string) Card {
	return Card{
		Bound: "cxgb4", PCIVendor: 0x1425, PCIDevice: 0x6408, NodeType: "4: RNIC", Protocol: "iw",
		LinkLayer: "Ethernet", Rate: "100 Gb/sec (4X EDR)", Netdev: netdev, Files: map[string]string{"fw_ver": "1.27.5.0"},
		DeviceHardware: strings.Fields("ip4InSegs ip4OutSegs ip4RetransSegs ip4OutRsts ip6InSegs ip6OutSegs ip6RetransSegs ip6OutRsts"),
	}
}

// USNIC is a Cisco VIC.
func USNIC(netdev string) Card {
	return Card{
		Bound: "enic", PCIVendor: 0x1137, PCIDevice: 0x43, NodeType: "6: usNIC UDP", Protocol: "usnic",
		LinkLayer: "Ethernet", Rate: "40 Gb/sec (4X QDR)", Netdev: netdev,
		Files: map[string]string{"fw_ver": "4.4(1c)", "board_id": "300", "iface": netdev, "max_vf": "16", "qp_per_vf": "6", "cq_per_vf": "6"},
	}
}

// Generic is any other card, on Ethernet, with the given hardware counters.
func Generic(bound string, hardware ...string) Card {
	return Card{Bound: bound, LinkLayer: "Ethernet", Rate: "100 Gb/sec (4X EDR)", Hardware: hardware}
}

// WithStandard returns the card with the 17 files of counters/ that every driver with a PMA has.
func (c Card) WithStandard() Card {
	c.Standard = narrowCounters()
	return c
}
