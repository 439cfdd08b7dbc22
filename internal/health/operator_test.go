//go:build linux

package health_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
)

// These are the hosts on which an operator first tries a health check.

// inBothViews runs a test as a check and as the daemon.
func inBothViews(t *testing.T, test func(*testing.T, *scene)) {
	t.Run("check", func(t *testing.T) { test(t, newScene(t)) })
	t.Run("daemon", func(t *testing.T) { test(t, newDaemonScene(t)) })
}

func plug(d *fakehost.Device) { setState(d, 1, "4: ACTIVE", "5: LinkUp") }

func countHW(d *fakehost.Device, file string, value int) { d.Set("ports/1/hw_counters/"+file, value) }

func TestFiveFlapsThatHaveEndedAreCriticalAndSayWhen(t *testing.T) {
	inBothViews(t, func(_ *testing.T, s *scene) {
		s.poll()
		for flap := 1; flap <= 5; flap++ {
			count(s.ib, "link_downed", flap)
			s.after(10 * time.Second)
		}
		s.finds(s.after(5*time.Second), "CRITICAL flaps ib0/1: the link went down 5 times in 24h, last between 2026-01-01 01:00:40 and 01:00:50 UTC")
	})
}

func TestCountsWithoutAHistoryAreANote(t *testing.T) {
	s := newScene(t)
	count(s.ib, "link_downed", 200)
	count(s.ib, "symbol_error", 60000)
	report := s.judge()
	s.finds(report)
	assert.Contains(t, notesOf(report), "ib0/1: counted at an unknown time: link_downs 200\n")
	assert.Contains(t, notesOf(report), "ib0/1: counted at an unknown time: symbol_errors 60000\n")
}

// failureCounters are the exhausted retries, drops and failures in each driver's source. They rise in
// turn, and those beside them are only there.
var failureCounters = []struct{ driver, bound, rising, beside string }{
	{"mlx4", "mlx4_core", "sq_num_tree sq_num_rree sq_num_rae num_cqovf counters/port_xmit_discards",
		"sq_num_lle sq_num_lqpoe sq_num_lpe sq_num_mwbe sq_num_bre sq_num_rire sq_num_roe rq_num_lle rq_num_lqpoe rq_num_lpe"},
	{"mlx5", "mlx5_core", "req_transport_retries_exceeded req_rnr_retries_exceeded req_cqe_error resp_cqe_error counters/port_xmit_discards",
		"req_cqe_flush_error resp_cqe_flush_error"},
	{"mthca", "ib_mthca", "counters/port_xmit_discards", ""},
	{"qib", "ib_qib", "counters/port_xmit_discards", ""},
	{"hfi1", "hfi1", "PktDrop OtherNak XmitDscd,32", ""},
	{"bnxt_re", "bnxt_en", "max_retry_exceeded rx_roce_discards tx_roce_discards rx_roce_errors tx_roce_errors unrecoverable_err res_tx_pci_err remote_access_err",
		"bad_resp_err local_qp_op_err local_protection_err mem_mgmt_op_err remote_op_err res_cmp_err res_cq_load_err remote_invalid_req_err"},
	{"bng_re", "bng_en", "max_retry_exceeded rx_roce_discards unrecoverable_err", ""},
	{"irdma", "ice", "ip4InDiscards ip6InDiscards ip4OutNoRoutes ip4InTruncatedPkts", ""},
	{"efa", "efa", "rx_drops unresponsive_remote_events impaired_remote_conn_events rdma_read_wr_err rdma_write_wr_err", ""},
	{"erdma", "erdma", "rx_pps_limit_drop_cnt tx_bps_limit_drop_cnt",
		"rx_disable_drop_cnt rx_bps_limit_drop_cnt tx_disable_drop_cnt tx_pps_limit_drop_cnt"},
	{"ionic", "ionic", "req_tx_retry_excd_err rx_rdma_mtu_discard_pkts", ""},
	{"mana", "mana", "requester_retries_exceeded requester_rnr_nak_retries_exceeded general_hw_error", ""},
	{"hns", "hns3", "rx_err_pkt tx_err_pkt", ""},
	{"rxe", "", "retry_exceeded_err retry_rnr_exceeded_err send_err", ""},
}

func TestFailuresAreFoundOnEveryDriverThatCountsThem(t *testing.T) {
	// cxgb4 counts only resends and resets, and the others no error at all.
	covered := []string{"cxgb4", "ocrdma", "qedr", "siw", "usnic", "vmw_pvrdma"}
	for _, test := range failureCounters {
		covered = append(covered, test.driver)
		t.Run(test.driver, func(t *testing.T) {
			s := newDaemonScene(t)
			s.ib.Unregister()
			isStandard := func(name string) bool { return strings.HasPrefix(name, "counters/") }
			card := fakehost.Generic(test.bound, slices.DeleteFunc(strings.Fields(test.rising+" "+test.beside), isStandard)...)
			if strings.Contains(test.rising, "counters/") {
				card = card.WithStandard()
				card.LinkLayer = "InfiniBand"
			}
			d := s.Add(test.driver+"_0", card)
			for name := range strings.FieldsSeq(test.rising) {
				s.finds(s.after(time.Hour))
				if !isStandard(name) {
					name = "hw_counters/" + name
				}
				d.Set("ports/1/"+name, 5000)
				report := s.after(2 * time.Second)
				require.Len(t, report.Findings, 1, name)
				s.finds(report, "WARNING errors "+d.Name+"/1: ")
				assert.Contains(t, report.Findings[0].Message, " +5000 in 2s", name)
			}
		})
	}
	for _, driver := range vendors.Drivers {
		assert.Contains(t, covered, driver.Name)
	}
}

func TestAKilledPeerLeavesTheHostOKAndManyAreAWarning(t *testing.T) {
	inBothViews(t, func(_ *testing.T, s *scene) {
		d := s.Add("rxe0", fakehost.Generic("", "retry_exceeded_err", "retry_rnr_exceeded_err", "completer_retry_err"))
		s.poll()
		countHW(d, "completer_retry_err", 7)
		countHW(d, "retry_exceeded_err", 1)
		s.finds(s.after(time.Second))
		countHW(d, "retry_exceeded_err", math.MaxInt32)
		report := s.after(time.Second)
		s.finds(report, "WARNING errors rxe0/1: retries_exceeded +2147483647 in 2s")
		assert.Equal(t, node.BlameElsewhere, report.Findings[0].Blame)
	})
}

func TestResendsAreAShareOfThePackets(t *testing.T) {
	// In a second, 1 in 1,000 packets pass, and 1,001 more.
	for _, test := range []struct {
		packets, resends int
		want             string
	}{
		{10e6, 5, ""},
		{10e6, 11001, ""},
		{10e6, 11002, "WARNING errors efa_0/1: retransmits +11002"},
		{10e3, 1011, ""},
		{10e3, 1012, "WARNING errors efa_0/1: retransmits +1012"},
	} {
		s := newScene(t)
		d := s.Add("efa_0", fakehost.Generic("efa", "tx_pkts", "rx_pkts", "retrans_pkts"))
		s.then(func() {
			countHW(d, "tx_pkts", test.packets/2)
			countHW(d, "rx_pkts", test.packets/2)
			countHW(d, "retrans_pkts", test.resends)
		})
		s.finds(s.judge(), test.want)
	}
}

// rxe takes a retry count of 7 for no limit.
func TestResendsThatNobodyAnswers(t *testing.T) {
	for _, test := range []struct {
		resends, answers int
		want             string
	}{
		{708, 0, ""}, // 7 for each of 101 failures, and one a second
		{709, 0, "WARNING errors rxe0/1: completer_retry_err +709"},
		{709, 1, ""},
	} {
		s := newScene(t)
		d := s.Add("rxe0", fakehost.Generic("", "sent_pkts", "rcvd_pkts", "completer_retry_err"))
		s.then(func() {
			countHW(d, "sent_pkts", test.resends)
			countHW(d, "completer_retry_err", test.resends)
			countHW(d, "rcvd_pkts", test.answers)
		})
		s.finds(s.judge(), test.want)
	}
}

func TestOnePacketOutOfSequenceIsRoutine(t *testing.T) {
	s := newScene(t)
	s.then(func() { countHW(s.ib, "out_of_sequence", 1) })
	s.finds(s.judge())
}

func TestAStuckPacketCountIsNotTakenForAnIdleLink(t *testing.T) {
	s := newScene(t)
	s.cfg.Skip = []string{"saturated"}
	d := s.Add("mlx4_0", fakehost.MLX4())
	count(d, "port_rcv_packets", math.MaxUint32)
	count(d, "port_xmit_packets", math.MaxUint32)
	s.then(func() { countHW(d, "rq_num_oos", 1500) })
	s.finds(s.judge())
}

func TestLinksThatAllComeBackAtHalfTheirRate(t *testing.T) {
	inBothViews(t, func(_ *testing.T, s *scene) {
		rails := []*fakehost.Device{s.ib, s.Add("ib1", fakehost.MLX5())}
		s.poll()
		for _, d := range rails {
			count(d, "link_downed", 1)
			d.Set("ports/1/rate", "200 Gb/sec (2X NDR)")
		}
		s.after(time.Second)
		s.finds(s.after(2*time.Hour), // when the flap is no longer a warning
			"WARNING slowed ib0/1: runs at 200 Gb/s, and ran at 400 Gb/s until 2026-01-01 01:00:00 UTC",
			"WARNING slowed ib1/1: runs at 200 Gb/s, and ran at 400 Gb/s")
	})
}

func TestABondThatLosesAMember(t *testing.T) {
	inBothViews(t, func(_ *testing.T, s *scene) {
		s.bond("x", "802.3ad 4", 400_000)
		s.finds(s.poll())
		s.SetLink("xb", -1)
		s.Write("/sys/class/net/xb/bonding_slave/mii_status", "down")
		s.Write("/sys/class/net/xbond/speed", 200_000)
		s.finds(s.after(time.Second), "WARNING state x/1: xbond has 1 of 2 members down: xb")
	})
}

func TestAUSNICPortWithFlowsLosesItsCable(t *testing.T) {
	const lost = "CRITICAL state usnic_0/1: is DOWN, Disabled, and was in use"
	stage := func(s *scene) *fakehost.Device {
		d := s.Add("usnic_0", fakehost.USNIC("eth4"))
		d.Set("qpn/5000/summary", "QPN: 5000 State: (RTS) PID: 1234 VF Idx: 3 WQ[0] RQ[0] CQ[0] CQ[1]")
		return d
	}
	t.Run("before anybody looks", func(t *testing.T) {
		s := newScene(t)
		disable(stage(s))
		s.finds(s.judge(), lost)
	})
	t.Run("and its job dies of it", func(t *testing.T) {
		s := newDaemonScene(t)
		d := stage(s)
		s.finds(s.poll())
		s.Remove(disable(d).Path("qpn/5000"))
		s.finds(s.after(time.Second), lost, "WARNING flaps usnic_0/1")
	})
}

func TestAPortWithoutAnIPv4Address(t *testing.T) {
	for name, card := range map[string]fakehost.Card{"cxgb4_0": fakehost.CXGB4("eth4"), "usnic_0": fakehost.USNIC("eth4")} {
		s := newScene(t)
		s.ib.Unregister()
		setState(s.Add(name, card), 1, "2: INIT", "4: PortConfigurationTraining")
		s.finds(s.judge(), fmt.Sprintf("WARNING state %s/1: is INIT: its netdev eth4 has a link and no IPv4 address", name))
	}
}

func TestADumpThatNeverAgreesIsANote(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t)
		// The kernel counts three, and lists one of them twice.
		s.ib.SetObjects(fakehost.QPs, fakehost.GSI(1), fakehost.RC(10, 1, 3), fakehost.RC(10, 1, 3))
		report := s.judge()
		s.finds(report)
		assert.Contains(t, notesOf(report), "listed 2 objects where the kernel counted 3")
	})
}
