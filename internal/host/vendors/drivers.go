package vendors

// Drivers holds one table per driver. The counter names are those in each driver's source under
// drivers/infiniband; docs/drivers.md is generated from here. Among one vendor's drivers, those
// that list PCIDevices come first.
var Drivers = []Driver{
	{
		Name: "mlx4", Vendor: "mellanox", Bound: []string{"mlx4_core"}, Prefixes: []string{"mlx4_"},
		PCIVendors: []uint16{0x15b3}, PCIDevices: []Range{{0x1002, 0x1010}, {0x6340, 0x676e}}, VFs: []uint16{0x1002, 0x1004},
		ZeroErrorsOnEthernet: true,
		Traffic: []Mapping{
			{"timeouts", []string{"sq_num_to"}},
			{"out_of_sequence", []string{"rq_num_oos"}},
			{"sequence_naks", []string{"sq_num_oos"}},
			{"out_of_buffer", []string{"rq_num_rnr"}},
			{"rnr_naks", []string{"sq_num_rnr"}},
		},
	},
	{
		Name: "mthca", Vendor: "mellanox", Bound: []string{"ib_mthca"}, Prefixes: []string{"mthca"},
		PCIVendors: []uint16{0x15b3, 0x1867}, PCIDevices: []Range{{0x5a44, 0x6282}},
	},
	{
		Name: "mlx5", Vendor: "mellanox", Bound: []string{"mlx5_core", "mlx5_core.sf"}, Prefixes: []string{"mlx5_"},
		PCIVendors: []uint16{0x15b3}, VFs: []uint16{0x1012, 0x1014, 0x1016, 0x1018, 0x101a, 0x101c, 0x101e, 0xa2d3},
		// mlx5_ib_get_hw_stats renews the cache only for index 0.
		CacheKey: "rx_write_requests",
		// A representor's vport_* counters are not mapped: its VF reports them, and the uplink's are always 0.
		Representors: true,
		Traffic: []Mapping{
			{"cnp_sent", []string{"np_cnp_sent"}},
			{"cnp_received", []string{"rp_cnp_handled"}},
			{"ecn_marked", []string{"np_ecn_marked_roce_packets"}},
			{"timeouts", []string{"local_ack_timeout_err"}},
			{"out_of_sequence", []string{"out_of_sequence"}},
			{"sequence_naks", []string{"packet_seq_err"}},
			{"out_of_buffer", []string{"out_of_buffer"}},
			{"rnr_naks", []string{"rnr_nak_retry_err"}},
			{"icrc_errors", []string{"rx_icrc_encapsulated"}},
		},
	},
	{
		Name: "bnxt_re", Vendor: "broadcom", Bound: []string{"bnxt_en", "bnxt_re"}, Prefixes: []string{"bnxt_re"},
		PCIVendors: []uint16{0x14e4},
		Gauges:     []string{"active_*", "watermark_*", "db_fifo_register"},
		Traffic: []Mapping{
			{"rx_bytes", []string{"rx_bytes"}},
			{"tx_bytes", []string{"tx_bytes"}},
			{"rx_packets", []string{"rx_pkts"}},
			{"tx_packets", []string{"tx_pkts"}},
			{"cnp_sent", []string{"tx_cnp_pkts", "np_cnp_pkts", "np_cnp_sent"}},
			{"cnp_received", []string{"rx_cnp_pkts", "rp_cnp_handled"}},
			{"ecn_marked", []string{"rx_ecn_marked_pkts", "np_ecn_marked_roce_packets"}},
			{"timeouts", []string{"to_retransmits", "local_ack_timeout_err"}},
			{"out_of_sequence", []string{"oos_drop_count", "out_of_sequence"}},
			{"sequence_naks", []string{"seq_err_naks_rcvd", "packet_seq_err"}},
			{"out_of_buffer", []string{"rx_out_of_buffer", "out_of_buffer"}},
			{"rnr_naks", []string{"rnr_naks_rcvd", "rnr_nak_retry_err"}},
		},
	},
	{
		Name: "hfi1", Vendor: "intel", Protocol: "opa", Bound: []string{"hfi1"}, Prefixes: []string{"hfi1_"},
		PCIVendors: []uint16{0x8086}, PCIDevices: []Range{{0x24f0, 0x24f1}},
		// pma_get_opa_port_dctrs reports flits.
		WordSize: 8,
		Gauges:   []string{"DRIVER_CtxtsOpen"},
		Traffic: []Mapping{
			{"link_downs", []string{"SwLinkDown,32", Standard + "link_downed"}},
			{"timeouts", []string{"RcTimeOut"}},
			{"rnr_naks", []string{"RnrNak"}},
			{"icrc_errors", []string{"RxICrcErr,32"}},
		},
	},
	{
		Name: "irdma", Vendor: "intel", Bound: []string{"ice", "i40e", "idpf", "iavf"}, Prefixes: []string{"irdma", "i40iw"},
		PCIVendors: []uint16{0x8086}, VFs: []uint16{0x145c, 0x154c, 0x1889, 0x37cd},
		Traffic: []Mapping{
			{"rx_bytes", []string{"ip4InOctets+ip6InOctets"}},
			{"tx_bytes", []string{"ip4OutOctets+ip6OutOctets"}},
			{"rx_packets", []string{"ip4InPkts+ip6InPkts"}},
			{"tx_packets", []string{"ip4OutPkts+ip6OutPkts"}},
			{"cnp_sent", []string{"cnpSent"}},
			{"cnp_received", []string{"cnpHandled"}},
			{"ecn_marked", []string{"RxECNMrkd"}},
			{"timeouts", []string{"RTO"}},
			{"retransmits", []string{"tcpRetransSegs", "RetransSegs"}},
			{"out_of_sequence", []string{"Rcvd Out of order packets"}},
			{"out_of_buffer", []string{"RNR sent"}},
			{"rnr_naks", []string{"RNR received"}},
			{"icrc_errors", []string{"CRC errors"}},
		},
	},
	{
		Name: "efa", Vendor: "amazon", Bound: []string{"efa"}, Prefixes: []string{"efa_"}, PCIVendors: []uint16{0x1d0f},
		Traffic: []Mapping{
			{"rx_bytes", []string{"rx_bytes"}},
			{"tx_bytes", []string{"tx_bytes"}},
			{"rx_packets", []string{"rx_pkts"}},
			{"tx_packets", []string{"tx_pkts"}},
			{"timeouts", []string{"retrans_timeout_events"}},
			{"retransmits", []string{"retrans_pkts"}},
		},
	},
	{
		Name: "erdma", Vendor: "alibaba", Bound: []string{"erdma"}, Prefixes: []string{"erdma_"}, PCIVendors: []uint16{0x1ded},
		Traffic: []Mapping{
			{"rx_bytes", []string{"rx_bytes_cnt", "hw_rx_bytes_cnt"}},
			{"tx_bytes", []string{"tx_bytes_cnt", "hw_tx_bytes_cnt"}},
			{"rx_packets", []string{"rx_packets_cnt", "hw_rx_packets_cnt"}},
			{"tx_packets", []string{"tx_packets_cnt", "hw_tx_packets_cnt"}},
		},
	},
	{
		Name: "ionic", Vendor: "amd", Bound: []string{"ionic"}, Prefixes: []string{"ionic_"}, PCIVendors: []uint16{0x1dd8},
		Traffic: []Mapping{
			{"rx_bytes", []string{"rx_rdma_ucast_bytes+rx_rdma_mcast_bytes"}},
			{"tx_bytes", []string{"tx_rdma_ucast_bytes+tx_rdma_mcast_bytes"}},
			{"rx_packets", []string{"rx_rdma_ucast_pkts+rx_rdma_mcast_pkts"}},
			{"tx_packets", []string{"tx_rdma_ucast_pkts+tx_rdma_mcast_pkts"}},
			{"cnp_sent", []string{"tx_rdma_cnp_pkts"}},
			{"cnp_received", []string{"rx_rdma_cnp_pkts"}},
			{"ecn_marked", []string{"rx_rdma_ecn_pkts"}},
			{"out_of_sequence", []string{"resp_rx_outouf_seq"}},
			{"sequence_naks", []string{"req_rx_pkt_seq_err"}},
			{"out_of_buffer", []string{"resp_rx_outof_buf"}},
		},
	},
	{
		Name: "mana", Vendor: "microsoft", Bound: []string{"mana"}, Prefixes: []string{"mana_", "manae_"}, PCIVendors: []uint16{0x1414},
		Gauges: []string{"current_rate"},
		Traffic: []Mapping{
			{"rx_bytes", []string{"rx_bytes"}},
			{"tx_bytes", []string{"tx_bytes"}},
			{"rx_packets", []string{"rx_packets"}},
			{"tx_packets", []string{"tx_packets"}},
			{"cnp_sent", []string{"sent_cnps"}},
			{"cnp_received", []string{"received_cnps"}},
			{"ecn_marked", []string{"received_ecns"}},
			{"timeouts", []string{"requester_timeout"}},
			{"out_of_sequence", []string{"responder_oos"}},
			{"sequence_naks", []string{"requester_oos_nak"}},
			{"out_of_buffer", []string{"responder_rnr_nak"}},
			{"rnr_naks", []string{"requester_rnr_nak"}},
		},
	},
	{
		Name: "hns", Vendor: "huawei", Bound: []string{"hns3"}, Prefixes: []string{"hns_"}, PCIVendors: []uint16{0x19e5},
		Traffic: []Mapping{
			{"rx_packets", []string{"rx_pkt"}},
			{"tx_packets", []string{"tx_pkt"}},
			{"cnp_sent", []string{"tx_cnp_pkt"}},
			{"cnp_received", []string{"rx_cnp_pkt"}},
		},
	},
	{
		Name: "qib", Vendor: "qlogic", Bound: []string{"ib_qib"}, Prefixes: []string{"qib"},
		PCIVendors: []uint16{0x1077, 0x1fc1}, PCIDevices: []Range{{0x0010, 0x0010}, {0x7220, 0x7322}},
	},
	{
		Name: "qedr", Vendor: "qlogic", Bound: []string{"qede"}, Prefixes: []string{"qedr"}, PCIVendors: []uint16{0x1077},
	},
	{
		Name: "cxgb4", Vendor: "chelsio", Protocol: "iw", Bound: []string{"cxgb4"}, Prefixes: []string{"cxgb4_"}, PCIVendors: []uint16{0x1425},
		Traffic: []Mapping{
			{"retransmits", []string{"ip4RetransSegs+ip6RetransSegs"}},
		},
	},
	{
		Name: "ocrdma", Vendor: "emulex", Bound: []string{"be2net"}, Prefixes: []string{"ocrdma"}, PCIVendors: []uint16{0x10df, 0x19a2},
		ZeroErrorsOnEthernet: true, Wraps: true,
	},
	{
		Name: "usnic", Vendor: "cisco", Protocol: "usnic", Bound: []string{"enic", "usnic_verbs"}, Prefixes: []string{"usnic_"}, PCIVendors: []uint16{0x1137},
	},
	{
		Name: "vmw_pvrdma", Vendor: "vmware", Bound: []string{"vmw_pvrdma"}, Prefixes: []string{"vmw_pvrdma"}, PCIVendors: []uint16{0x15ad},
	},
	{
		Name: "rxe", Vendor: "software", Prefixes: []string{"rxe"},
		Traffic: []Mapping{
			{"rx_packets", []string{"rcvd_pkts"}},
			{"tx_packets", []string{"sent_pkts"}},
			{"link_downs", []string{"link_downed"}},
			{"out_of_sequence", []string{"out_of_seq_request"}},
			{"sequence_naks", []string{"rcvd_seq_err"}},
			{"out_of_buffer", []string{"send_rnr_err"}},
			{"rnr_naks", []string{"rcvd_rnr_err"}},
		},
	},
	{
		Name: "siw", Vendor: "software", Protocol: "iw", Prefixes: []string{"siw"},
	},
}
