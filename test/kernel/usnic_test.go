//go:build linux

package kernel_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

// usnicVF returns the virtual function that sysfs names for a queue pair group.
func usnicVF(t *testing.T, device string, id int) (vf int64) {
	t.Helper()
	summary := guest.ReadText(t, devicePath(device, fmt.Sprintf("qpn/%d/summary", id)))
	_, err := fmt.Sscanf(summary, "QPN: %d State: (RTS) PID: %d VF Idx: %d", &id, new(int), &vf)
	require.NoError(t, err, summary)
	return vf
}

func TestUSNICFlowsOfBothTransports(t *testing.T) {
	vics := guest.USNIC(t, 2)
	vic, idle := vics[1], vics[0]
	udp := guest.Hold(t, guest.Load{Device: vic.Device, Flows: []string{"udp:" + vic.Address + ":5000"}})
	custom := guest.Hold(t, guest.Load{Device: vic.Device, Flows: []string{"custom:7"}})
	udpVF := usnicVF(t, vic.Device, 5000)
	customVF := usnicVF(t, vic.Device, 7)
	p := newPoller(t, monitor.Options{})

	all := p.poll(t)

	assert.Equal(t, fields{
		"qp_group": int64(5000), "local_address": vic.Address, "local_port": int64(5000), "pid": int64(udp.PID), "vf": udpVF, "state": "RTS",
	}, all.one(t, "rdma_usnic_flow", "transport=ipv4_udp", "device="+vic.Device, "vendor=cisco").Fields)
	assert.Equal(t, fields{"qp_group": int64(7), "local_port": int64(7), "pid": int64(custom.PID), "vf": customVF, "state": "RTS"},
		all.one(t, "rdma_usnic_flow", "transport=roce_custom", "device="+vic.Device).Fields)
	assert.Equal(t, int64(2), all.one(t, "rdma_usnic").Fields["flows"])
	for device, qps := range map[string]int64{vic.Device: 2, idle.Device: 0} {
		assert.Equal(t, fields{
			"qps": qps, "max_vf": int64(len(vic.VFs)),
			"qp_per_vf": guest.ReadInt(t, devicePath(device, "qp_per_vf")),
			"cq_per_vf": guest.ReadInt(t, devicePath(device, "cq_per_vf")),
		}, all.one(t, "rdma_usnic_device", "device="+device).Fields)
	}
	assert.Equal(t, "ACTIVE", all.one(t, "rdma_port", "netdev="+vic.Netdev).Fields["state"])
	assert.NotContains(t, all.one(t, "rdma_traffic", "device="+vic.Device).Fields, "rx_bytes")

	udp.Kill()
	assert.Equal(t, []string{"roce_custom"}, p.poll(t).values("transport"))
}
