package vendors

import "github.com/rdmastat/rdmastat/internal/schema"

// Drivers holds one table per driver. The counter names are those in each driver's source under
// drivers/infiniband; docs/drivers.md is generated from here. Among one vendor's drivers, those
// that list PCIDevices come first.
var Drivers = []Driver{
	{
		Name: "mlx4", Vendor: "mellanox", Bound: []string{"mlx4_core"}, Prefixes: []string{"mlx4_"},
		PCIVendors: []uint16{0x15b3}, PCIDevices: []Range{{0x1002, 0x1010}, {0x6340, 0x676e}}, VFs: []uint16{0x1002, 0x1004},
		ZeroErrorsOnEthernet: true,
		Traffic: []Mapping{
			{schema.Timeouts, []string{"sq_num_to"}},
			{schema.OutOfSequence, []string{"rq_num_oos"}},
			{schema.SequenceNAKs, []string{"sq_num_oos"}},
			{schema.OutOfBuffer, []string{"rq_num_rnr"}},
			{schema.RNRNAKs, []string{"sq_num_rnr"}},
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
		Representors:  true,
		ManagementVPD: "SMDL=SW_MNG",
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
		},
	},
	{
		Name: "bnxt_re", Vendor: "broadcom", Bound: []string{"bnxt_en", "bnxt_re"}, Prefixes: []string{"bnxt_re"},
		PCIVendors: []uint16{0x14e4},
		Gauges:     []string{"active_*", "watermark_*", "db_fifo_register"},
		Traffic: []Mapping{
			{schema.RxBytes, []string{"rx_bytes"}},
			{schema.TxBytes, []string{"tx_bytes"}},
			{schema.RxPackets, []string{"rx_pkts"}},
			{schema.TxPackets, []string{"tx_pkts"}},
			{schema.CNPSent, []string{"tx_cnp_pkts", "np_cnp_pkts", "np_cnp_sent"}},
			{schema.CNPReceived, []string{"rx_cnp_pkts", "rp_cnp_handled"}},
			{schema.ECNMarked, []string{"rx_ecn_marked_pkts", "np_ecn_marked_roce_packets"}},
			{schema.Timeouts, []string{"to_retransmits", "local_ack_timeout_err"}},
			{schema.OutOfSequence, []string{"oos_drop_count", "out_of_sequence"}},
			{schema.SequenceNAKs, []string{"seq_err_naks_rcvd", "packet_seq_err"}},
			{schema.OutOfBuffer, []string{"rx_out_of_buffer", "out_of_buffer"}},
			{schema.RNRNAKs, []string{"rnr_naks_rcvd", "rnr_nak_retry_err"}},
		},
	},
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
		},
	},
	{
		Name: "irdma", Vendor: "intel", Bound: []string{"ice", "i40e", "idpf", "iavf"}, Prefixes: []string{"irdma", "i40iw"},
		PCIVendors: []uint16{0x8086}, VFs: []uint16{0x145c, 0x154c, 0x1889, 0x37cd},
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
		},
	},
	{
		Name: "efa", Vendor: "amazon", Bound: []string{"efa"}, Prefixes: []string{"efa_"}, PCIVendors: []uint16{0x1d0f},
		Traffic: []Mapping{
			{schema.RxBytes, []string{"rx_bytes"}},
			{schema.TxBytes, []string{"tx_bytes"}},
			{schema.RxPackets, []string{"rx_pkts"}},
			{schema.TxPackets, []string{"tx_pkts"}},
			{schema.Timeouts, []string{"retrans_timeout_events"}},
			{schema.Retransmits, []string{"retrans_pkts"}},
		},
	},
	{
		Name: "erdma", Vendor: "alibaba", Bound: []string{"erdma"}, Prefixes: []string{"erdma_"},
		PCIVendors: []uint16{0x1ded},
		Traffic: []Mapping{
			{schema.RxBytes, []string{"rx_bytes_cnt", "hw_rx_bytes_cnt"}},
			{schema.TxBytes, []string{"tx_bytes_cnt", "hw_tx_bytes_cnt"}},
			{schema.RxPackets, []string{"rx_packets_cnt", "hw_rx_packets_cnt"}},
			{schema.TxPackets, []string{"tx_packets_cnt", "hw_tx_packets_cnt"}},
		},
	},
	{
		Name: "ionic", Vendor: "amd", Bound: []string{"ionic"}, Prefixes: []string{"ionic_"}, PCIVendors: []uint16{0x1dd8},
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
		},
	},
	{
		Name: "mana", Vendor: "microsoft", Bound: []string{"mana"}, Prefixes: []string{"mana_", "manae_"},
		PCIVendors: []uint16{0x1414},
		Gauges:     []string{"current_rate"},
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
		},
	},
	{
		Name: "hns", Vendor: "huawei", Bound: []string{"hns3"}, Prefixes: []string{"hns_"}, PCIVendors: []uint16{0x19e5},
		Traffic: []Mapping{
			{schema.RxPackets, []string{"rx_pkt"}},
			{schema.TxPackets, []string{"tx_pkt"}},
			{schema.CNPSent, []string{"tx_cnp_pkt"}},
			{schema.CNPReceived, []string{"rx_cnp_pkt"}},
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
		Name: "cxgb4", Vendor: "chelsio", Protocol: "iw", Bound: []string{"cxgb4"}, Prefixes: []string{"cxgb4_"},
		PCIVendors: []uint16{0x1425},
		Traffic: []Mapping{
			{schema.Retransmits, []string{"ip4RetransSegs+ip6RetransSegs"}},
		},
	},
	{
		Name: "ocrdma", Vendor: "emulex", Bound: []string{"be2net"}, Prefixes: []string{"ocrdma"},
		PCIVendors:           []uint16{0x10df, 0x19a2},
		ZeroErrorsOnEthernet: true, Wraps: true,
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
		PollsWithoutCarrier: true,
		Traffic: []Mapping{
			{schema.RxPackets, []string{"rcvd_pkts"}},
			{schema.TxPackets, []string{"sent_pkts"}},
			{schema.LinkDowns, []string{"link_downed"}},
			{schema.OutOfSequence, []string{"out_of_seq_request"}},
			{schema.SequenceNAKs, []string{"rcvd_seq_err"}},
			{schema.OutOfBuffer, []string{"send_rnr_err"}},
			{schema.RNRNAKs, []string{"rcvd_rnr_err"}},
		},
	},
	{
		Name: "siw", Vendor: "software", Protocol: "iw", Prefixes: []string{"siw"},
	},
}
