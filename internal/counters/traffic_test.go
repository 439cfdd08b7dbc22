package counters_test

import (
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

type fields = polltest.Fields

func TestTrafficHasOneSchemaOnEveryDriver(t *testing.T) {
	for _, tc := range []struct {
		name, bound string
		raw, want   fields
	}{
		{
			"mlx5", "mlx5_core",
			fields{
				"np_cnp_sent": 1, "rp_cnp_handled": 2, "rp_cnp_ignored": 99, "np_ecn_marked_roce_packets": 3, "local_ack_timeout_err": 4,
				"out_of_sequence": 5, "packet_seq_err": 6, "out_of_buffer": 7, "rnr_nak_retry_err": 8, "rx_icrc_encapsulated": 9,
			},
			fields{
				"cnp_sent": 1, "cnp_received": 2, "ecn_marked": 3, "timeouts": 4, "out_of_sequence": 5, "sequence_naks": 6,
				"out_of_buffer": 7, "rnr_naks": 8, "icrc_errors": 9,
			},
		},
		{
			"mlx4", "mlx4_core",
			fields{"sq_num_to": 1, "rq_num_oos": 2, "sq_num_oos": 3, "rq_num_rnr": 4, "sq_num_rnr": 5},
			fields{"timeouts": 1, "out_of_sequence": 2, "sequence_naks": 3, "out_of_buffer": 4, "rnr_naks": 5},
		},
		{
			"bnxt_re 6.12", "bnxt_en",
			fields{
				"rx_bytes": 1, "tx_bytes": 2, "rx_pkts": 3, "tx_pkts": 4, "tx_cnp_pkts": 5, "rx_cnp_pkts": 6, "rx_ecn_marked_pkts": 7,
				"to_retransmits": 8, "oos_drop_count": 9, "seq_err_naks_rcvd": 10, "rx_out_of_buffer": 11, "rnr_naks_rcvd": 12,
			},
			fields{
				"rx_bytes": 1, "tx_bytes": 2, "rx_packets": 3, "tx_packets": 4, "cnp_sent": 5, "cnp_received": 6, "ecn_marked": 7,
				"timeouts": 8, "out_of_sequence": 9, "sequence_naks": 10, "out_of_buffer": 11, "rnr_naks": 12,
			},
		},
		{
			"bnxt_re later", "bnxt_en",
			fields{
				"np_cnp_sent": 5, "rp_cnp_handled": 6, "np_ecn_marked_roce_packets": 7, "local_ack_timeout_err": 8, "out_of_sequence": 9,
				"packet_seq_err": 10, "out_of_buffer": 11, "rnr_nak_retry_err": 12,
			},
			fields{"cnp_sent": 5, "cnp_received": 6, "ecn_marked": 7, "timeouts": 8, "out_of_sequence": 9, "sequence_naks": 10, "out_of_buffer": 11, "rnr_naks": 12},
		},
		{
			"irdma 6.12", "ice",
			fields{
				"ip4InOctets": 1, "ip6InOctets": 10, "ip4OutOctets": 2, "ip6OutOctets": 20, "ip4InPkts": 3, "ip6InPkts": 30,
				"ip4OutPkts": 4, "ip6OutPkts": 40, "cnpSent": 5, "cnpHandled": 6, "RxECNMrkd": 7, "tcpRetransSegs": 8,
			},
			fields{"rx_bytes": 11, "tx_bytes": 22, "rx_packets": 33, "tx_packets": 44, "cnp_sent": 5, "cnp_received": 6, "ecn_marked": 7, "retransmits": 8},
		},
		{
			"irdma later, with half a sum", "idpf",
			fields{"ip4InOctets": 99, "RetransSegs": 1, "RTO": 2, "Rcvd Out of order packets": 3, "RNR sent": 4, "RNR received": 5, "CRC errors": 6},
			fields{"retransmits": 1, "timeouts": 2, "out_of_sequence": 3, "out_of_buffer": 4, "rnr_naks": 5, "icrc_errors": 6},
		},
		{
			"efa", "efa",
			fields{"rx_bytes": 1, "tx_bytes": 2, "rx_pkts": 3, "tx_pkts": 4, "retrans_timeout_events": 5, "retrans_pkts": 6, "send_bytes": 99},
			fields{"rx_bytes": 1, "tx_bytes": 2, "rx_packets": 3, "tx_packets": 4, "timeouts": 5, "retransmits": 6},
		},
		{
			"erdma", "erdma",
			fields{"rx_bytes_cnt": 1, "tx_bytes_cnt": 2, "rx_packets_cnt": 3, "tx_packets_cnt": 4},
			fields{"rx_bytes": 1, "tx_bytes": 2, "rx_packets": 3, "tx_packets": 4},
		},
		{
			"erdma with hw_", "erdma",
			fields{"hw_rx_bytes_cnt": 1, "hw_tx_bytes_cnt": 2, "hw_rx_packets_cnt": 3, "hw_tx_packets_cnt": 4},
			fields{"rx_bytes": 1, "tx_bytes": 2, "rx_packets": 3, "tx_packets": 4},
		},
		{
			"ionic, with one unreadable", "ionic",
			fields{
				"rx_rdma_ucast_bytes": 1, "rx_rdma_mcast_bytes": 10, "tx_rdma_ucast_bytes": 2, "tx_rdma_mcast_bytes": "18446744073709551615",
				"tx_rdma_ucast_pkts": 3, "tx_rdma_mcast_pkts": 30, "tx_rdma_cnp_pkts": 4, "rx_rdma_cnp_pkts": 5, "rx_rdma_ecn_pkts": 6,
				"resp_rx_outouf_seq": 7, "req_rx_pkt_seq_err": 8, "resp_rx_outof_buf": 9,
			},
			fields{"rx_bytes": 11, "tx_packets": 33, "cnp_sent": 4, "cnp_received": 5, "ecn_marked": 6, "out_of_sequence": 7, "sequence_naks": 8, "out_of_buffer": 9},
		},
		{
			"mana", "mana",
			fields{
				"rx_bytes": 1, "tx_packets": 2, "requester_timeout": 3, "responder_oos": 4, "requester_oos_nak": 5,
				"responder_rnr_nak": 6, "requester_rnr_nak": 7, "current_rate": 99,
			},
			fields{"rx_bytes": 1, "tx_packets": 2, "timeouts": 3, "out_of_sequence": 4, "sequence_naks": 5, "out_of_buffer": 6, "rnr_naks": 7},
		},
		{
			"hns", "hns3",
			fields{"rx_pkt": 1, "tx_pkt": 2, "tx_cnp_pkt": 3, "rx_cnp_pkt": 4},
			fields{"rx_packets": 1, "tx_packets": 2, "cnp_sent": 3, "cnp_received": 4},
		},
		{"hfi1", "hfi1", fields{"SwLinkDown,32": 1, "RcTimeOut": 2, "RnrNak": 3}, fields{"link_downs": 1, "timeouts": 2, "rnr_naks": 3}},
		{
			"rxe", "",
			fields{"rcvd_pkts": 1, "sent_pkts": 2, "link_downed": 255, "out_of_seq_request": 4, "rcvd_seq_err": 5, "send_rnr_err": 6, "rcvd_rnr_err": 7},
			fields{"rx_packets": 1, "tx_packets": 2, "link_downs": 255, "out_of_sequence": 4, "sequence_naks": 5, "out_of_buffer": 6, "rnr_naks": 7},
		},
		{"a stranger's names mean nothing", "newnic", fields{"rx_bytes": 1}, fields{}},
	} {
		for _, backend := range []string{"nldev", "sysfs"} {
			t.Run(tc.name+" by "+backend, func(t *testing.T) {
				h := fakehost.New(t.TempDir())
				d := h.Add("rxe0", fakehost.Generic(tc.bound, slices.Collect(maps.Keys(tc.raw))...))
				for name, value := range tc.raw {
					d.Set("ports/1/hw_counters/"+name, value)
				}
				got := polltest.New(t, h, `backends = ["`+backend+`"]`).Next().Fields("rdma_traffic")
				delete(got, "state_changes")
				assert.Equal(t, tc.want, got)
			})
		}
	}
}

// What each driver's process_mad fills, and with how many bits.
func TestStandardCountersByDriver(t *testing.T) {
	const packets, bytes = "rx_packets tx_packets ", "rx_bytes tx_bytes "
	const all = packets + bytes + "link_downs rx_errors tx_discards symbol_errors tx_wait"
	for _, tc := range []struct {
		bound, linkLayer string
		virtual          bool
		wordSize         int
		want             string
	}{
		{"newnic", "InfiniBand", false, 4, all},
		{"mlx4_core", "InfiniBand", false, 4, all},
		{"mlx4_core", "InfiniBand", true, 4, packets + bytes},
		{"mlx4_core", "Ethernet", false, 4, packets + bytes},
		{"ib_qib", "InfiniBand", false, 4, packets + bytes + "link_downs rx_errors tx_discards symbol_errors"},
		{"hfi1", "InfiniBand", false, 8, packets + bytes + "link_downs rx_errors tx_discards"},
		{"be2net", "Ethernet", false, 0, packets},
		{"bnxt_en", "Ethernet", false, 0, ""},
	} {
		h := fakehost.New(t.TempDir())
		card := fakehost.Generic(tc.bound).WithStandard()
		card.LinkLayer = tc.linkLayer
		d := h.Add("dev0", card)
		d.Set("ports/1/counters/port_rcv_data", 1000)
		if tc.virtual {
			h.Link(d.PCIPath+"/physfn", "../0000:01:00.0")
		}
		want := fields{"state_changes": 0}
		for name := range strings.FieldsSeq(tc.want) {
			want[name] = 0
		}
		if tc.wordSize != 0 {
			want["rx_bytes"] = 1000 * tc.wordSize
		}
		assert.Equal(t, want, polltest.New(t, h, "").Next().Fields("rdma_traffic"), "%+v", tc)
	}
}

func TestDeviceLevelTrafficIsOnlyWhatNoPortCounts(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx4_0", fakehost.MLX4())
	d := h.Add("cxgb4_0", fakehost.CXGB4("eth0"))
	d.Set("hw_counters/ip4RetransSegs", 3)
	d.Set("hw_counters/ip6RetransSegs", 4)
	poll := polltest.New(t, h, "").Next()
	assert.Equal(t, fields{"retransmits": 7, "rx_packets": 0, "tx_packets": 0}, poll.Fields("rdma_traffic port="))
	assert.Len(t, poll.Fields("rdma_hw_counters device=mlx4_0 port="), 9)
}

func TestALesserSourceNeverStandsIn(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("hfi1_0", fakehost.Generic("hfi1", "SwLinkDown,32").WithStandard()).Set("ports/1/hw_counters/SwLinkDown,32", 400)
	p := polltest.New(t, h, `backends = ["sysfs"]`)
	assert.Equal(t, 400, p.Next().Fields("rdma_traffic")["link_downs"])
	h.Intercept(polltest.Fail("SwLinkDown", syscall.EIO))
	assert.NotContains(t, p.Next().Fields("rdma_traffic"), "link_downs")
}

func TestRates(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("mlx5_0", fakehost.MLX5())
	p := polltest.New(t, h, "rates = true")
	after := func(words int) polltest.Poll {
		h.Advance(10 * time.Second)
		d.Set("ports/1/counters/port_xmit_data", words)
		return p.Next()
	}
	assert.Empty(t, after(1000).All("rdma_rates"), "first poll")

	// 25 GB/s is half of 400 Gb/s.
	assert.Subset(t, after(62_500_001_000).Fields("rdma_rates"), fields{"tx_bytes_per_second": 25e9, "tx_utilization": 0.5, "rx_utilization": 0.0})

	rates := after(5).Fields("rdma_rates")
	assert.NotContains(t, rates, "tx_bytes_per_second", "decrease")
	assert.NotContains(t, rates, "tx_utilization", "decrease")
	assert.Contains(t, rates, "rx_bytes_per_second")
	assert.InDelta(t, 4.0, after(15).Fields("rdma_rates")["tx_bytes_per_second"], 1e-9)

	d.Set("ports/1/rate", "2.5 Gb/sec (1X SDR)")
	d.Set("ports/1/counters/link_downed", 1)
	assert.NotContains(t, after(62_500_000_000).Fields("rdma_rates"), "tx_utilization", "ten times the link rate")

	d.Unregister()
	d = h.Add("mlx5_0", fakehost.MLX5())
	assert.Empty(t, after(99_000_000_000).All("rdma_rates"), "registered anew")

	h.Intercept(func(call string) error {
		if call == "STAT_GET mlx5_0" {
			h.Advance(4 * time.Second)
		}
		return nil
	})
	assert.Empty(t, after(99_000_000_010).All("rdma_rates"), "a reading that stalled")
}

func TestExcludedCountersAreNotReadAndFeedNothing(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5())
	p := polltest.New(t, h, "counter_include = [\"port_*_data\"]\ncounter_exclude = [\"*rcv*\"]")
	for range 10 {
		poll := p.Next()
		assert.Equal(t, fields{"port_xmit_data": 0}, poll.Fields("rdma_counters"))
		assert.Equal(t, fields{"tx_bytes": 0, "state_changes": 0}, poll.Fields("rdma_traffic"))
		assert.Empty(t, poll.All("rdma_hw_counters"))
	}
	calls := h.Calls()
	assert.Len(t, polltest.Matching(calls, "read ", "counters/"), 10)
	assert.Len(t, polltest.Matching(calls, "STAT_GET"), 3, "it is given up once it yields nothing wanted")
}
