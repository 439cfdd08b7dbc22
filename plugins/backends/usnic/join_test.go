package usnic_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

func TestOneGroupIDOnTwoVICs(t *testing.T) {
	h, _, second := stage(t)
	second.Set("qpn/5000/summary", "QPN: 5000 State: (RTS) PID: 777 VF Idx: 0")
	p := polltest.New(t, h, "")
	assert.Equal(t, 1234, p.Next().Fields("rdma_usnic_flow flow_id=11 device=usnic_0")["pid"],
		"its address tells the device, and no other flow can hide one of that device's")

	h.Write(flows+"12", "QP Grp ID: 5000 Transport: IPv4 UDP Proto:17 Addr:10.0.1.1 Port:5000")
	h.Write(flows+"13", "QP Grp ID: 5000 Transport: roce custom Port_Num:5000")
	poll := p.Next()
	for _, flow := range []string{"flow_id=11 device=usnic_0", "flow_id=12 device=usnic_1", "flow_id=13 device="} {
		assert.NotContains(t, poll.Fields("rdma_usnic_flow "+flow), "pid", flow)
	}
}

// The second VIC's UDP flow also has the number 11, and so no file. The summary is that flow's.
func TestAHiddenFlowLendsNoPID(t *testing.T) {
	h, first, second := stage(t)
	second.Set("qpn/6000/summary", "QPN: 6000 State: (RTS) PID: 777 VF Idx: 0")
	h.Write(flows+"12", "QP Grp ID: 6000 Transport: roce custom Port_Num:6000")
	p := polltest.New(t, h, "")
	const flow = "rdma_usnic_flow flow_id=12 device=usnic_1"
	assert.NotContains(t, p.Next().Fields(flow), "pid")

	h.Remove(flows + "11")
	h.Remove(first.Path("qpn/5000"))
	assert.NotContains(t, p.Next().Fields(flow), "pid", "the file is not made later")

	h.Remove(flows + "12")
	h.Remove(second.Path("qpn/6000"))
	p.Next()
	second.Set("qpn/6000/summary", "QPN: 6000 State: (RTS) PID: 888 VF Idx: 0")
	h.Write(flows+"12", "QP Grp ID: 6000 Transport: roce custom Port_Num:6000")
	assert.Equal(t, 888, p.Next().Fields(flow)["pid"], "the doubt ends with the group")
}

func TestAFlowOfAVICThatShowsNoGroupsIsNotAnothers(t *testing.T) {
	for name, config := range map[string]string{"filtered": `device_exclude = ["usnic_0"]`, "qpn gone": ""} {
		h, first, second := stage(t)
		if config == "" {
			h.Remove(first.Path("qpn"))
		}
		second.Set("qpn/5000/summary", "QPN: 5000 State: (RTS) PID: 777 VF Idx: 0")
		poll := polltest.New(t, h, config).Next()
		assert.NotContains(t, poll.Fields("rdma_usnic_flow"), "pid", name)
		assert.NotEqual(t, "usnic_1", poll.Tags("rdma_usnic_flow")["device"], name)
	}
}

func TestTwoGroupsWithOneIDOnOneVIC(t *testing.T) {
	h, _, _ := stage(t)
	h.Write(flows+"12", "QP Grp ID: 5000 Transport: roce custom Port_Num:5000")
	poll := polltest.New(t, h, "").Next()
	assert.NotContains(t, poll.Fields("rdma_usnic_flow flow_id=11"), "pid")
	assert.NotContains(t, poll.Fields("rdma_usnic_flow flow_id=12"), "pid")

	h, first, _ := stage(t)
	first.Set("qpn/5000/summary", "QPN: 5000 State: (ERR) PID: 98 VF Idx: 1")
	assert.NotContains(t, polltest.New(t, h, "").Next().Fields("rdma_usnic_flow"), "pid", "that group lost its flow")
}
