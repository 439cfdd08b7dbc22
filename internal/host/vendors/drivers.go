package vendors

import (
	"slices"

	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Drivers holds one table per driver. The counter names are those in each driver's source under
// drivers/infiniband; docs/reference/drivers.md is generated from here. Among one vendor's drivers, those
// that list PCIDevices come first.
var Drivers = []Driver{
	{
		Name: "mlx4", Vendor: "mellanox", Bound: []string{"mlx4_core"}, Prefixes: []string{"mlx4_"},
		PCIVendors: []uint16{0x15b3}, PCIDevices: []Range{{0x1002, 0x1010}, {0x6340, 0x676e}}, VFs: []uint16{0x1002, 0x1004},
		// Elsewhere iboe_process_mad answers, with the traffic alone.
		NativeErrors: true,
		Traffic: []Mapping{
			{schema.Timeouts, []string{"sq_num_to"}},
			{schema.OutOfSequence, []string{"rq_num_oos"}},
			{schema.SequenceNAKs, []string{"sq_num_oos"}},
			{schema.OutOfBuffer, []string{"rq_num_rnr"}},
			{schema.RNRNAKs, []string{"sq_num_rnr"}},
			{schema.RetriesExceeded, []string{"sq_num_tree+sq_num_rree"}},
			// All causes but the flushes, which are *_num_wrfe.
			{schema.CompletionErrors, []string{sum(
				"sq_num_lle", "sq_num_lqpoe", "sq_num_lpe", "sq_num_mwbe", "sq_num_bre", "sq_num_rire",
				"sq_num_rae", "sq_num_roe", "rq_num_lle", "rq_num_lqpoe", "rq_num_lpe",
			)}},
		},
		Faults: map[string]metric.Fault{
			"num_cqovf": metric.Failed,
		},
	},
	{
		Name: "mthca", Vendor: "mellanox", Bound: []string{"ib_mthca"}, Prefixes: []string{"mthca"},
		PCIVendors: []uint16{0x15b3, 0x1867}, PCIDevices: []Range{{0x5a44, 0x6282}},
	},
	{
		Name: "mlx5", Vendor: "mellanox", Bound: []string{"mlx5_core", "mlx5_core.sf"}, Prefixes: []string{"mlx5_"},
		OwnEthernetRate: true,
		PCIVendors:      []uint16{0x15b3}, VFs: []uint16{0x1012, 0x1014, 0x1016, 0x1018, 0x101a, 0x101c, 0x101e, 0xa2d3},
		// mlx5_ib_get_hw_stats renews the cache only for index 0.
		CacheKey: "rx_write_requests",
		// A representor's vport_* counters are not mapped: its VF reports them, and the uplink's are always 0.
		Representors:  true,
		ManagementVPD: "SMDL=SW_MNG",
		// Those of HGX B200 and B300.
		ManagementBoards: []string{"MT_0000001121", "NVD0000000079"},
		// mlx5_hwmon_read gives temp_threshold_hi of the register MTMP.
		ModuleSensors: "Module",
		Traffic: []Mapping{
			{schema.CNPSent, []string{"np_cnp_sent"}},
			{schema.CNPReceived, []string{"rp_cnp_handled"}},
			{schema.ECNMarked, []string{"np_ecn_marked_roce_packets"}},
			{schema.Timeouts, []string{"local_ack_timeout_err"}},
			{schema.OutOfSequence, []string{"out_of_sequence"}},
			{schema.SequenceNAKs, []string{"packet_seq_err"}},
			{schema.OutOfBuffer, []string{"out_of_buffer"}},
			{schema.RNRNAKs, []string{"rnr_nak_retry_err"}},
			{schema.ICRCErrors, []string{"rx_icrc_encapsulated"}},
			{schema.RetriesExceeded, []string{
				"req_transport_retries_exceeded+req_rnr_retries_exceeded", "req_transport_retries_exceeded",
			}},
			{schema.CompletionErrors, []string{
				"req_cqe_error+resp_cqe_error-req_cqe_flush_error-resp_cqe_flush_error",
			}},
		},
		// It counts only the adaptive resends, and not in packets.
		Faults: map[string]metric.Fault{
			"roce_adp_retrans": metric.Resent,
		},
		// These come from the register PPCNT, which is the physical port's.
		Shared: slices.Concat(errorFiles, []string{"rx_icrc_encapsulated"}),
		Log:    mlx5Log,
	},
	broadcom(Driver{
		Name: "bng_re", Bound: []string{"bng_en"}, Prefixes: []string{"bng_re"}, PCIDevices: []Range{{0x1780, 0x1780}},
	}),
	broadcom(Driver{
		Name: "bnxt_re", Bound: []string{"bnxt_en", "bnxt_re"}, Prefixes: []string{"bnxt_re"},
		VFs: []uint16{
			0x1606, 0x1607, 0x1608, 0x1609, 0x16bd, 0x16c1, 0x16c2, 0x16c3, 0x16c4, 0x16c5, 0x16cb, 0x16d3,
			0x16dc, 0x16e1, 0x16e5, 0x16e6, 0x1806, 0x1807, 0x1808, 0x1809, 0x1819, 0x181b, 0xd800,
		},
	}),
	{
		Name: "hfi1", Vendor: "intel", Protocol: "opa", Bound: []string{"hfi1"}, Prefixes: []string{"hfi1_"},
		PCIVendors: []uint16{0x8086}, PCIDevices: []Range{{0x24f0, 0x24f1}},
		// pma_get_opa_port_dctrs reports flits.
		WordSize: 8,
		Gauges:   []string{"DRIVER_CtxtsOpen"},
		Traffic: []Mapping{
			{schema.LinkDowns, []string{"SwLinkDown,32", Standard + "link_downed"}},
			{schema.Timeouts, []string{"RcTimeOut"}},
			{schema.RNRNAKs, []string{"RnrNak"}},
			{schema.ICRCErrors, []string{"RxICrcErr,32"}},
			{schema.TxDiscards, []string{"XmitDscd,32", Standard + "port_xmit_discards"}},
			{schema.TxWait, []string{"TxWait"}},
			{schema.Retransmits, []string{"RcResend"}},
			{schema.OutOfSequence, []string{"RcSeqNak"}},
			{schema.SequenceNAKs, []string{"SeqNak"}},
			{schema.RxDiscards, []string{"PktDrop"}},
		},
		Faults: map[string]metric.Fault{
			"OtherNak": metric.Failed,
			Standard + "excessive_buffer_overrun_errors": metric.Discarded, // RcvOverflow, in packets
		},
		// pma_get_ib_portcounters fills the first with the link's replays, which lose nothing, and the rest with 0.
		Unsound: files("local_link_integrity_errors", "symbol_error", "port_xmit_wait", "VL15_dropped",
			"port_rcv_switch_relay_errors"),
		Uncounted: []schema.TrafficField{schema.SymbolErrors},
		Log:       hfi1Log,
	},
	{
		Name: "irdma", Vendor: "intel", Bound: []string{"ice", "i40e", "idpf", "iavf"}, Prefixes: []string{"irdma", "i40iw"},
		PCIVendors: []uint16{0x8086}, VFs: []uint16{0x145c, 0x154c, 0x1571, 0x1889, 0x37cd},
		Traffic: []Mapping{
			{schema.RxBytes, []string{"ip4InOctets+ip6InOctets"}},
			{schema.TxBytes, []string{"ip4OutOctets+ip6OutOctets"}},
			{schema.RxPackets, []string{"ip4InPkts+ip6InPkts"}},
			{schema.TxPackets, []string{"ip4OutPkts+ip6OutPkts"}},
			{schema.CNPSent, []string{"cnpSent"}},
			{schema.CNPReceived, []string{"cnpHandled"}},
			{schema.ECNMarked, []string{"RxECNMrkd"}},
			{schema.Timeouts, []string{"RTO"}},
			{schema.Retransmits, []string{"tcpRetransSegs", "RetransSegs"}},
			{schema.OutOfSequence, []string{"Rcvd Out of order packets"}},
			{schema.OutOfBuffer, []string{"RNR sent"}},
			{schema.RNRNAKs, []string{"RNR received"}},
			{schema.ICRCErrors, []string{"CRC errors"}},
			{schema.SequenceNAKs, []string{"Nak Sequence Error"}},
			{schema.RxDiscards, []string{"ip4InDiscards+ip6InDiscards"}},
		},
		Faults: map[string]metric.Fault{
			"ip4InTruncatedPkts": metric.Corrupted,
			"ip6InTruncatedPkts": metric.Corrupted,
			"ip4OutNoRoutes":     metric.Discarded,
			"ip6OutNoRoutes":     metric.Discarded,
		},
		Uncounted: []schema.TrafficField{
			schema.LinkDowns, schema.SymbolErrors, schema.TxWait, schema.RetriesExceeded, schema.CompletionErrors,
		},
		Log: irdmaLog,
	},
	{
		Name: "efa", Vendor: "amazon", Bound: []string{"efa"}, Prefixes: []string{"efa_"}, PCIVendors: []uint16{0x1d0f},
		VFs: []uint16{0xefa0, 0xefa1, 0xefa2, 0xefa3},
		// Up to Linux 6.12 efa_query_port gives no other, and later it is the default.
		FillerRate: 100e9,
		// A command that times out clears EFA_AQ_STATE_RUNNING_BIT, and only a new probe sets it.
		AlwaysActive: true, Stalled: "no_completion_cmds",
		Traffic: []Mapping{
			{schema.RxBytes, []string{"rx_bytes"}},
			{schema.TxBytes, []string{"tx_bytes"}},
			{schema.RxPackets, []string{"rx_pkts"}},
			{schema.TxPackets, []string{"tx_pkts"}},
			{schema.Timeouts, []string{"retrans_timeout_events"}},
			{schema.Retransmits, []string{"retrans_pkts"}},
			{schema.RxDiscards, []string{"rx_drops"}},
			{schema.CompletionErrors, []string{"rdma_read_wr_err+rdma_write_wr_err", "rdma_read_wr_err"}},
		},
		Faults: map[string]metric.Fault{
			"unresponsive_remote_events":  metric.Failed,
			"impaired_remote_conn_events": metric.Failed,
			"no_completion_cmds":          metric.Internal,
		},
		Uncounted: []schema.TrafficField{
			schema.LinkDowns, schema.SymbolErrors, schema.TxWait,
			schema.CNPSent, schema.CNPReceived, schema.ECNMarked,
		},
		Log: efaLog,
	},
	{
		Name: "erdma", Vendor: "alibaba", Bound: []string{"erdma"}, Prefixes: []string{"erdma_"},
		PCIVendors: []uint16{0x1ded}, Description: "Elastic RDMA", LateCounters: true, MirrorsNetdev: true,
		Traffic: []Mapping{
			{schema.RxBytes, []string{"rx_bytes_cnt", "hw_rx_bytes_cnt"}},
			{schema.TxBytes, []string{"tx_bytes_cnt", "hw_tx_bytes_cnt"}},
			{schema.RxPackets, []string{"rx_packets_cnt", "hw_rx_packets_cnt"}},
			{schema.TxPackets, []string{"tx_packets_cnt", "hw_tx_packets_cnt"}},
			{schema.RxDiscards, []string{
				"rx_disable_drop_cnt+rx_bps_limit_drop_cnt+rx_pps_limit_drop_cnt",
				"hw_rx_disable_drop_cnt+hw_rx_bps_limit_drop_cnt+hw_rx_pps_limit_drop_cnt",
			}},
			{schema.TxDiscards, []string{
				"tx_disable_drop_cnt+tx_bps_limit_drop_cnt+tx_pps_limit_drop_cnt",
				"hw_disable_drop_cnt+hw_bps_limit_drop_cnt+hw_pps_limit_drop_cnt",
			}},
		},
		Uncounted: []schema.TrafficField{schema.LinkDowns, schema.SymbolErrors, schema.TxWait},
	},
	{
		Name: "ionic", Vendor: "amd", Bound: []string{"ionic"}, Prefixes: []string{"ionic_"}, PCIVendors: []uint16{0x1dd8},
		VFs: []uint16{0x1003},
		// The firmware gives the names, so these are from AMD's tools and not from the driver.
		Traffic: []Mapping{
			{schema.RxBytes, []string{"rx_rdma_ucast_bytes+rx_rdma_mcast_bytes"}},
			{schema.TxBytes, []string{"tx_rdma_ucast_bytes+tx_rdma_mcast_bytes"}},
			{schema.RxPackets, []string{"rx_rdma_ucast_pkts+rx_rdma_mcast_pkts"}},
			{schema.TxPackets, []string{"tx_rdma_ucast_pkts+tx_rdma_mcast_pkts"}},
			{schema.CNPSent, []string{"tx_rdma_cnp_pkts"}},
			{schema.CNPReceived, []string{"rx_rdma_cnp_pkts"}},
			{schema.ECNMarked, []string{"rx_rdma_ecn_pkts"}},
			{schema.OutOfSequence, []string{"resp_rx_outouf_seq"}},
			{schema.SequenceNAKs, []string{"req_rx_pkt_seq_err"}},
			{schema.OutOfBuffer, []string{"resp_rx_outof_buf"}},
			{schema.Timeouts, []string{"tx_rdma_ack_timeout"}},
			{schema.Retransmits, []string{"tx_rdma_retx_pkts"}},
			{schema.RNRNAKs, []string{"req_rx_rnr_retry_err"}},
			{schema.RxDiscards, []string{"rx_rdma_mtu_discard_pkts"}},
			{schema.RetriesExceeded, []string{"req_tx_retry_excd_err"}},
			// By cause, since nothing says whether *_cqe_err includes the flushes.
			{schema.CompletionErrors, []string{sum(
				"req_rx_rmt_acc_err", "req_rx_rmt_req_err", "req_rx_oper_err", "req_tx_loc_acc_err",
				"req_tx_loc_oper_err", "req_tx_loc_sgl_inv_err", "req_tx_mem_mgmt_err",
				"resp_rx_loc_len_err", "resp_rx_loc_oper_err",
			)}},
		},
		Log: ionicLog,
	},
	{
		Name: "mana", Vendor: "microsoft", Bound: []string{"mana"}, Prefixes: []string{"mana_", "manae_"},
		PCIVendors: []uint16{0x1414}, VFs: []uint16{0x00ba}, LateCounters: true, MirrorsNetdev: true,
		Gauges: []string{"current_rate"},
		Traffic: []Mapping{
			{schema.RxBytes, []string{"rx_bytes"}},
			{schema.TxBytes, []string{"tx_bytes"}},
			{schema.RxPackets, []string{"rx_packets"}},
			{schema.TxPackets, []string{"tx_packets"}},
			{schema.CNPSent, []string{"sent_cnps"}},
			{schema.CNPReceived, []string{"received_cnps"}},
			{schema.ECNMarked, []string{"received_ecns"}},
			{schema.Timeouts, []string{"requester_timeout"}},
			{schema.OutOfSequence, []string{"responder_oos"}},
			{schema.SequenceNAKs, []string{"requester_oos_nak"}},
			{schema.OutOfBuffer, []string{"responder_rnr_nak"}},
			{schema.RNRNAKs, []string{"requester_rnr_nak"}},
			{schema.RetriesExceeded, []string{"requester_retries_exceeded+requester_rnr_nak_retries_exceeded"}},
			{schema.CompletionErrors, []string{sum(
				"nak_inv_req", "nak_access_error", "nak_opp_error", "nak_inv_read", "requestor_local_prot_error",
				"responder_local_len_error", "responder_rem_access_error", "responder_local_qp_error",
				"responder_malformed_wqe",
			)}},
		},
		Faults: map[string]metric.Fault{
			"general_hw_error": metric.Internal,
		},
		Uncounted: []schema.TrafficField{schema.LinkDowns, schema.SymbolErrors, schema.TxWait},
	},
	{
		Name: "hns", Vendor: "huawei", Bound: []string{"hns3"}, Prefixes: []string{"hns_"}, PCIVendors: []uint16{0x19e5},
		VFs: []uint16{0xa22e, 0xa22f}, LateCounters: true,
		Traffic: []Mapping{
			{schema.RxPackets, []string{"rx_pkt"}},
			{schema.TxPackets, []string{"tx_pkt"}},
			{schema.CNPSent, []string{"tx_cnp_pkt"}},
			{schema.CNPReceived, []string{"rx_cnp_pkt"}},
			{schema.RxErrors, []string{"rx_err_pkt"}},
		},
		Faults: map[string]metric.Fault{
			"tx_err_pkt": metric.Discarded,
		},
		Uncounted: []schema.TrafficField{
			schema.RxBytes, schema.TxBytes, schema.LinkDowns, schema.SymbolErrors, schema.TxWait,
		},
	},
	{
		Name: "qib", Vendor: "qlogic", Bound: []string{"ib_qib"}, Prefixes: []string{"qib"},
		PCIVendors: []uint16{0x1077, 0x1fc1}, PCIDevices: []Range{{0x0010, 0x0010}, {0x7220, 0x7322}},
		// pma_get_portcounters leaves it 0.
		Unsound: files("port_xmit_wait"),
	},
	{
		Name: "qedr", Vendor: "qlogic", Bound: []string{"qede"}, Prefixes: []string{"qedr"}, PCIVendors: []uint16{0x1077},
		VFs: []uint16{0x1664, 0x8090},
	},
	{
		Name: "cxgb4", Vendor: "chelsio", Protocol: "iw", Bound: []string{"cxgb4"}, Prefixes: []string{"cxgb4_"},
		PCIVendors: []uint16{0x1425},
		Traffic: []Mapping{
			{schema.Retransmits, []string{"ip4RetransSegs+ip6RetransSegs"}},
			{schema.RxPackets, []string{"ip4InSegs+ip6InSegs"}},
			{schema.TxPackets, []string{"ip4OutSegs+ip6OutSegs"}},
		},
		Uncounted: []schema.TrafficField{
			schema.RxBytes, schema.TxBytes, schema.LinkDowns, schema.SymbolErrors, schema.TxWait,
		},
	},
	{
		Name: "ocrdma", Vendor: "emulex", Bound: []string{"be2net"}, Prefixes: []string{"ocrdma"},
		PCIVendors: []uint16{0x10df, 0x19a2}, VFs: []uint16{0x0728, 0xe228},
		// ocrdma_pma_counters fills only the traffic, and cuts it to 32 bits. The data wraps in seconds.
		Unsound: slices.Concat(errorFiles, files("port_rcv_data", "port_xmit_data")), Wraps: true,
	},
	{
		Name: "usnic", Vendor: "cisco", Protocol: "usnic", Bound: []string{"enic", "usnic_verbs"},
		Prefixes: []string{"usnic_"}, PCIVendors: []uint16{0x1137},
	},
	{
		Name: "vmw_pvrdma", Vendor: "vmware", Bound: []string{"vmw_pvrdma"}, Prefixes: []string{"vmw_pvrdma"},
		PCIVendors: []uint16{0x15ad},
	},
	{
		Name: "rxe", Vendor: "software", Prefixes: []string{"rxe"},
		PollsWithoutCarrier: true, MirrorsNetdev: true,
		Traffic: []Mapping{
			{schema.RxBytes, []string{"rcvd_bytes"}},
			{schema.TxBytes, []string{"sent_bytes"}},
			{schema.RxPackets, []string{"rcvd_pkts"}},
			{schema.TxPackets, []string{"sent_pkts"}},
			{schema.LinkDowns, []string{"link_downed"}},
			{schema.OutOfSequence, []string{"out_of_seq_request"}},
			{schema.SequenceNAKs, []string{"rcvd_seq_err"}},
			{schema.OutOfBuffer, []string{"send_rnr_err"}},
			{schema.RNRNAKs, []string{"rcvd_rnr_err"}},
			{schema.TxDiscards, []string{"send_err"}},
			{schema.RetriesExceeded, []string{"retry_exceeded_err+retry_rnr_exceeded_err"}},
		},
		// It counts rounds of resending, after a timeout or a NAK alike.
		Faults: map[string]metric.Fault{
			"completer_retry_err": metric.Resent,
		},
		Uncounted: []schema.TrafficField{
			schema.RxBytes, schema.TxBytes, schema.SymbolErrors, schema.RxErrors, schema.TxWait, schema.CNPSent,
			schema.CNPReceived, schema.ECNMarked, schema.ICRCErrors, schema.RxDiscards, schema.CompletionErrors,
		},
	},
	{
		Name: "siw", Vendor: "software", Protocol: "iw", Prefixes: []string{"siw"}, Description: "Software iWARP",
		MirrorsNetdev: true,
	},
}

// broadcom adds what bnxt_re and bng_re have in common. The second has only the later spellings.
func broadcom(d Driver) Driver {
	// The driver's own req_cqe_error and resp_cqe_error, where it has them, are these sums.
	causes := sum("bad_resp_err", "local_qp_op_err", "local_protection_err", "mem_mgmt_op_err", "remote_op_err",
		"res_cmp_err", "res_cq_load_err")

	d.Vendor, d.PCIVendors = "broadcom", []uint16{0x14e4}
	d.Gauges = []string{"active_*", "watermark_*", "db_fifo_register"}
	d.Traffic = []Mapping{
		{schema.RxBytes, []string{"rx_bytes"}},
		{schema.TxBytes, []string{"tx_bytes"}},
		{schema.RxPackets, []string{"rx_pkts"}},
		{schema.TxPackets, []string{"tx_pkts"}},
		{schema.RxErrors, []string{"rx_roce_errors"}},
		{schema.RxDiscards, []string{"rx_roce_discards"}},
		{schema.TxDiscards, []string{"tx_roce_discards"}},
		{schema.CNPSent, []string{"tx_cnp_pkts", "np_cnp_pkts", "np_cnp_sent"}},
		{schema.CNPReceived, []string{"rx_cnp_pkts", "rp_cnp_handled"}},
		{schema.ECNMarked, []string{"rx_ecn_marked_pkts", "np_ecn_marked_roce_packets"}},
		{schema.Timeouts, []string{"to_retransmits", "local_ack_timeout_err"}},
		{schema.OutOfSequence, []string{"oos_drop_count", "out_of_sequence"}},
		{schema.SequenceNAKs, []string{"seq_err_naks_rcvd", "packet_seq_err"}},
		{schema.OutOfBuffer, []string{"rx_out_of_buffer", "out_of_buffer"}},
		{schema.RNRNAKs, []string{"rnr_naks_rcvd", "rnr_nak_retry_err"}},
		{schema.RetriesExceeded, []string{"max_retry_exceeded"}},
		{schema.CompletionErrors, []string{
			sum(causes, "remote_invalid_req_err", "remote_access_err"),
			sum(causes, "req_remote_invalid_request", "req_remote_access_errors"),
		}},
	}
	d.Faults = map[string]metric.Fault{
		"tx_roce_errors":    metric.Discarded,
		"unrecoverable_err": metric.Failed,
		"res_tx_pci_err":    metric.Internal,
		"res_rx_pci_err":    metric.Internal,
	}
	// bnxt_re_assign_pma_port_counters cuts some hardware counters to 8 or 16 bits, and leaves the rest 0.
	d.Unsound, d.Wraps = errorFiles, true
	d.Log = broadcomLog
	return d
}
