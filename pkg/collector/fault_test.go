package collector_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/cli/doctor"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

type faults = map[string]metric.Fault

func withStatus(t *testing.T, h *fakehost.Host, config string) *polltest.Poller {
	t.Helper()
	return polltest.NewWith(t, monitor.Options{Host: h}, config)
}

func setAll(d *fakehost.Device, directory string, values fields) {
	for name, value := range values {
		d.Set("ports/1/"+directory+"/"+name, value)
	}
}

// counted returns the errors of a device that are not 0.
func counted(d *node.Device) faults {
	found := faults{}
	for _, p := range d.Counted() {
		for _, c := range p.Counters {
			if c.Meaning == metric.Errors && c.Value > 0 {
				found[c.Name] = c.Fault
			}
		}
	}
	return found
}

func TestEachErrorIsCountedOnceAndByItsKind(t *testing.T) {
	for _, tc := range []struct {
		bound, rising, still string
		want                 faults
	}{
		{
			"mlx5_core", "req_transport_retries_exceeded req_cqe_error roce_adp_retrans",
			"req_rnr_retries_exceeded resp_cqe_error req_cqe_flush_error resp_cqe_flush_error",
			faults{"retries_exceeded": metric.Failed, "completion_errors": metric.Failed, "roce_adp_retrans": metric.Resent},
		},
		{"mlx5_core", "req_cqe_error resp_cqe_error req_cqe_flush_error resp_cqe_flush_error", "", faults{}},
		{"mlx4_core", "sq_num_rree sq_num_wrfe rq_num_wrfe", "sq_num_tree", faults{"retries_exceeded": metric.Failed}},
		{
			"bnxt_en", "rx_roce_discards rx_roce_errors max_retry_exceeded res_tx_pci_err recoverable_errors", "",
			faults{
				"rx_discards": metric.Discarded, "rx_errors": metric.Corrupted, "retries_exceeded": metric.Failed,
				"res_tx_pci_err": metric.Internal,
			},
		},
		{"bng_en", "local_ack_timeout_err", "", faults{"timeouts": metric.Resent}},
		{
			"ionic", "tx_rdma_ack_timeout tx_rdma_retx_pkts req_tx_retry_excd_err req_rx_cqe_flush", "",
			faults{"timeouts": metric.Resent, "retransmits": metric.Resent, "retries_exceeded": metric.Failed},
		},
		{
			"efa", "rx_drops unresponsive_remote_events retrans_pkts", "",
			faults{"rx_discards": metric.Discarded, "unresponsive_remote_events": metric.Failed, "retransmits": metric.Resent},
		},
		{"newnic", "unresponsive_remote_events rx_drops", "", faults{}},
	} {
		h := fakehost.New(t.TempDir())
		d := h.Add("dev0", fakehost.Generic(tc.bound, strings.Fields(tc.rising+" "+tc.still)...))
		for name := range strings.FieldsSeq(tc.rising) {
			d.Set("ports/1/hw_counters/"+name, 5000)
		}
		assert.Equal(t, tc.want, counted(withStatus(t, h, "").Next().Frame.Devices[0]), "%s: %s", tc.bound, tc.rising)
	}
}

func TestBroadcomsCutCountersFeedNothing(t *testing.T) {
	h := fakehost.New(t.TempDir())
	whole := fields{"tx_roce_discards": 70000, "rx_roce_discards": 511, "rx_roce_errors": 131071, "rx_icrc_encapsulated": 0}
	d := h.Add("bnxt_re0", fakehost.Generic("bnxt_en", slices.Collect(maps.Keys(whole))...).WithStandard())
	setAll(d, "hw_counters", whole)
	cut := fields{
		"port_xmit_discards": 4464, "port_rcv_constraint_errors": 255, "port_rcv_errors": 65535, "symbol_error": 256,
	}
	setAll(d, "counters", cut)
	poll := withStatus(t, h, "").Next()
	assert.Equal(t, fields{"tx_discards": 70000, "rx_discards": 511, "rx_errors": 131071, "state_changes": 0},
		poll.Fields("rdma_traffic"))
	assert.Subset(t, poll.Fields("rdma_counters"), cut)
	assert.Empty(t, poll.Frame.Devices[0].Ports[0].Saturated())
	assert.Empty(t, poll.Frame.Devices[0].Problems)
}

func TestOmniPathReplaysAreNoErrorsAndItsWideCountersNeverStick(t *testing.T) {
	h := fakehost.New(t.TempDir())
	own := fields{"TxWait": 123456789, "RcResend": 2079, "RcSeqNak": 7, "SeqNak": 3, "SwLinkDown,32": 300}
	d := h.Add("hfi1_0", fakehost.Generic("hfi1", slices.Collect(maps.Keys(own))...).WithStandard())
	setAll(d, "hw_counters", own)
	setAll(d, "counters", fields{"local_link_integrity_errors": 15, "link_downed": 255, "link_error_recovery": 255})
	poll := withStatus(t, h, "").Next()
	assert.Subset(t, poll.Fields("rdma_traffic"),
		fields{"tx_wait": 123456789, "retransmits": 2079, "out_of_sequence": 7, "sequence_naks": 3, "link_downs": 300})
	assert.NotContains(t, poll.Fields("rdma_traffic"), "symbol_errors")
	status := poll.Frame.Devices[0]
	assert.Equal(t, []string{"link_error_recovery"}, status.Ports[0].Saturated())
	assert.NotContains(t, counted(status), "local_link_integrity_errors")
	assert.Equal(t, metric.Unstable, counted(status)["link_error_recovery"])
}

func TestADeviceWithoutAParentIsToldByItsDescription(t *testing.T) {
	for _, tc := range []struct{ nodeType, description, driver string }{
		{"4: RNIC", "Elastic RDMA Adapter stack", "erdma"},
		{"1: CA", "Elastic RDMA Adapter stack", "erdma"},
		{"4: RNIC", "Software iWARP stack", "siw"},
		{"4: RNIC", "Some other stack", ""},
	} {
		h := fakehost.New(t.TempDir())
		card := fakehost.Generic("", "rx_bytes_cnt")
		card.NodeType, card.Files = tc.nodeType, map[string]string{"node_desc": tc.description}
		h.Add("iwp0s6", card).Set("ports/1/hw_counters/rx_bytes_cnt", 6000)
		poll := polltest.New(t, h, "").Next()
		assert.Equal(t, tc.driver, poll.Frame.Devices[0].Driver)
		assert.Equal(t, tc.driver == "erdma", poll.Fields("rdma_traffic")["rx_bytes"] == 6000, "%+v", tc)
	}
}

func TestThePhysicalPortsErrorsAreCountedOnOneFunction(t *testing.T) {
	h := fakehost.New(t.TempDir())
	add := func(name string) *fakehost.Device {
		d := h.Add(name, fakehost.MLX5())
		setAll(d, "counters", fields{"symbol_error": 3, "link_error_recovery": 255, "port_rcv_data": 1})
		setAll(d, "hw_counters", fields{"rx_icrc_encapsulated": 2, "out_of_sequence": 1})
		return d
	}
	physical, virtual := add("mlx5_0"), add("mlx5_1")
	h.Link(virtual.PCIPath+"/physfn", "../"+strings.TrimPrefix(physical.PCIPath, "/sys/devices/pci0000:00/"))
	all := faults{
		"symbol_errors": metric.BitErrors, "link_error_recovery": metric.Unstable, "icrc_errors": metric.Corrupted,
		"out_of_sequence": metric.Resent,
	}

	p := withStatus(t, h, "")
	poll := p.Next()
	assert.Equal(t, all, counted(poll.Frame.Devices[0]))
	assert.Equal(t, faults{"out_of_sequence": metric.Resent}, counted(poll.Frame.Devices[1]))
	assert.Empty(t, poll.Frame.Devices[1].Ports[0].Saturated())
	assert.Equal(t, 4, poll.Fields("rdma_traffic device=mlx5_1")["rx_bytes"])
	assert.Equal(t, 3, poll.Fields("rdma_counters device=mlx5_1")["symbol_error"])
	gaps := explain(t, p, poll)["mlx5_1"]
	assert.True(t, slices.ContainsFunc(gaps, func(g collector.Gap) bool {
		return strings.HasSuffix(g.What, "on mlx5_0: link_downs, symbol_errors, rx_errors, tx_discards, tx_wait, icrc_errors")
	}), "%v", gaps)

	assert.Equal(t, all, counted(withStatus(t, h, `device_exclude = ["mlx5_0"]`).Next().Frame.Devices[0]), "filtered")
	physical.Unregister()
	assert.Equal(t, all, counted(p.Next().Frame.Devices[0]), "gone")
}

func TestCompletionErrorsLeaveOutFlushesAndNeverFall(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("mlx5_0", fakehost.MLX5())
	p := polltest.New(t, h, `backends = ["sysfs"]`)
	read := func(total, flushes uint32) any {
		setAll(d, "hw_counters", fields{"resp_cqe_error": total, "resp_cqe_flush_error": flushes})
		return p.Next().Fields("rdma_traffic")["completion_errors"]
	}
	assert.Nil(t, read(10, 12), "more flushes than errors")

	// Flushes come by the billion, so that both counters wrap, and some are read a moment late.
	random := rand.New(rand.NewPCG(1, 2))
	var failed, flushes uint32
	for range 100 {
		failed, flushes = failed+random.Uint32N(3), flushes+random.Uint32N(1<<30)
		require.Equal(t, int(failed), read(failed+flushes, flushes))
		require.Equal(t, int(failed), read(failed+flushes, flushes+random.Uint32N(1000)))
	}

	assert.Nil(t, read(0, 0), "a reset, or a failed command")
	assert.Equal(t, int(failed)+2, read(7, 5), "after the reset")
}

func TestAFieldIsUnsupportedOnlyWhereThatIsKnown(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("hns_0", fakehost.Generic("hns3", "rx_pkt"))
	h.Add("new0", fakehost.Generic("newnic", "rx_bytes"))
	h.Add("mana_0", fakehost.Generic("mana"))
	p := withStatus(t, h, `backends = ["sysfs"]`)
	explanation := explain(t, p, p.Next())
	codeOf := func(device, part string) (codes []node.Code) {
		for _, gap := range explanation[device] {
			if strings.Contains(gap.What, part) {
				codes = append(codes, gap.Code)
			}
		}
		return codes
	}
	assert.Equal(t, []node.Code{"unsupported"}, codeOf("hns_0", "rx_bytes"))
	assert.Equal(t, []node.Code{"not mapped"}, codeOf("hns_0", "rx_discards"))
	assert.Equal(t, []node.Code{"not mapped"}, codeOf("new0", "rx_bytes"))
	assert.Equal(t, []node.Code{"absent"}, codeOf("mana_0", "older kernels"))
}

func explain(t *testing.T, p *polltest.Poller, poll polltest.Poll) map[string][]node.Gap {
	return doctor.NewExam(t.Context(), p.Monitor, monitor.DefaultConfig(), poll.Frame).Gaps
}
