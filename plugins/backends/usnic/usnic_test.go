package usnic_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

type fields = polltest.Fields

const flows = "/sys/kernel/debug/usnic_verbs/flows/"

// stage has two VICs. The texts follow usnic_debugfs.c and usnic_ib_sysfs.c.
func stage(t *testing.T) (h *fakehost.Host, first, second *fakehost.Device) {
	h = fakehost.New(t.TempDir())
	first, second = h.Add("usnic_0", fakehost.USNIC("eth4")), h.Add("usnic_1", fakehost.USNIC("eth5"))
	h.SetAddress("eth4", "10.0.0.1")
	h.SetAddress("eth5", "10.0.1.1")
	h.Write("/sys/kernel/debug/usnic_verbs/build-info", "version:       1.0.3\nbuild date:    December 19, 2013")
	h.Mkdir(second.Path("qpn"))
	first.Set("qpn/5000/summary", "QPN: 5000 State: (RTS) PID: 1234 VF Idx: 3 WQ[0] RQ[0] CQ[0] CQ[1]")
	h.Write(flows+"11", "QP Grp ID: 5000 Transport: IPv4 UDP Proto:17 Addr:10.0.0.1 Port:5000")
	return h, first, second
}

func TestFlowsOfBothTransports(t *testing.T) {
	h, first, _ := stage(t)
	first.Set("qpn/7/summary", "QPN: 7 State: (UNKNOWN STATE) PID: 99 VF Idx: 0 ")
	first.Set("qpn/6/summary", "QPN: 6 State: (ERR) PID: 98 VF Idx: 1") // its flow was dropped
	h.Write(flows+"12", "QP Grp ID: 7 Transport: roce custom Port_Num:7")
	poll := polltest.New(t, h, "").Next()
	assert.Equal(t, fields{"flows": 2, "build_date": "December 19, 2013"}, poll.Fields("rdma_usnic driver_version=1.0.3 host=node1"))
	assert.Equal(t, fields{"qps": 3, "max_vf": 16, "qp_per_vf": 6, "cq_per_vf": 6}, poll.Fields("rdma_usnic_device device=usnic_0 vendor=cisco"))
	assert.Equal(t, fields{"qp_group": 5000, "local_address": "10.0.0.1", "local_port": 5000, "pid": 1234, "vf": 3, "state": "RTS"},
		poll.Fields("rdma_usnic_flow flow_id=11 transport=ipv4_udp device=usnic_0 vendor=cisco"))
	assert.Equal(t, fields{"qp_group": 7, "local_port": 7, "pid": 99, "vf": 0, "state": "UNKNOWN STATE"},
		poll.Fields("rdma_usnic_flow flow_id=12 transport=roce_custom device=usnic_0"))
	assert.NotContains(t, poll.Fields("rdma_traffic device=usnic_0"), "rx_bytes")
}

func TestFurtherKeysBecomeFields(t *testing.T) {
	for line, want := range map[string]fields{
		"IPv4 UDP Proto:17 Addr:10.9.9.9 Port:9 Rx Bytes: 512":                        {"local_address": "10.9.9.9", "local_port": 9, "rx_bytes": 512},
		"roce custom Port_Num:9 RxPkts:3, Mode: fast\nDrops: 4":                       {"local_port": 9, "rx_pkts": 3, "drops": 4},
		"roce custom Port_Num:9 State: 3 Device: 4 Time: 5 Big: 99999999999999999999": {"local_port": 9, "state_": 3, "device_": 4, "time_": 5},
		"IPv4 UDP ":  {},
		"Not known ": {},
	} {
		h, _, _ := stage(t)
		h.Write(flows+"20", "QP Grp ID: 9 Transport: "+line)
		want["qp_group"] = 9
		assert.Equal(t, want, polltest.New(t, h, "").Next().Fields("rdma_usnic_flow flow_id=20 device="), line)
	}
}

func TestVanishedAndDamagedFlowsHideNoOthers(t *testing.T) {
	h, _, _ := stage(t)
	h.Write(flows+"12", "gone")
	h.Write(flows+"13", "garbage")
	h.Intercept(polltest.Fail("flows/12", syscall.EIO))
	poll := polltest.New(t, h, "").Next()
	assert.Equal(t, "11", poll.Tags("rdma_usnic_flow")["flow_id"])
	assert.Equal(t, 2, poll.Fields("rdma_usnic")["flows"])
	assert.Subset(t, poll.Fields("rdma_collector backend=usnic"), fields{"status": "ok", "unreadable": 1})
}

func TestWithoutRoot(t *testing.T) {
	h, _, _ := stage(t)
	h.Intercept(polltest.Fail("/sys/kernel/debug", syscall.EACCES))
	p := polltest.New(t, h, "")
	for range 3 {
		poll := p.Next()
		assert.Subset(t, poll.Fields("rdma_collector backend=usnic"), fields{"status": "denied", "up": 0})
		assert.Equal(t, 1, poll.Fields("rdma_usnic_device device=usnic_0")["qps"])
		assert.False(t, poll.Failed())
	}
	require.Len(t, p.Log(), 1)
	assert.Contains(t, p.Log()[0], "CAP_DAC_READ_SEARCH")

	other := fakehost.New(t.TempDir())
	other.Add("mlx5_0", fakehost.MLX5())
	other.Intercept(polltest.Fail("/sys/kernel/debug", syscall.EACCES))
	p = polltest.New(t, other, "")
	assert.Equal(t, "absent", p.Next().Fields("rdma_collector backend=usnic")["status"], "a host without the driver is denied nothing")
	assert.Empty(t, p.Log())
}
