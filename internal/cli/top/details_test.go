package top

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func TestAPortShowsItsOwnSlowReadingsAndThoseOfItsDevice(t *testing.T) {
	d := &node.Device{Facts: node.Facts{Identity: &node.Identity{Name: "mlx5_0"}, Answered: true}}
	d.QueuePairs = node.Optional[int64]{Value: 2, Known: true}
	d.Details = []node.Detail{
		{Measurement: "rdma_limits", Port: node.NoPort, Values: []node.Value{
			{Field: metric.Int("qp", 12288), Meaning: metric.MaxQueuePairs},
			{Field: metric.Int("mr", 64), Meaning: metric.MaxMemoryRegions},
		}},
		{Measurement: "rdma_link", Port: 1, Netdev: "eth0", Values: []node.Value{
			{Field: metric.Text("down_reason", "no cable"), Meaning: metric.DownReason},
			{Field: metric.Float("raw_ber", 2.5e-9)},
		}},
		{Measurement: "rdma_module", Port: 1, Netdev: "eth0", Label: "lane 2", Values: []node.Value{
			{Field: metric.Float("rx_power_dbm", -3.0103)},
		}},
		{Measurement: "rdma_link", Port: 2, Netdev: "eth1", Values: []node.Value{{Field: metric.Text("fec", "rs")}}},
	}
	p := &port{Device: d, Port: &node.Port{Device: d.Identity, PortIdentity: node.PortIdentity{Number: 1}, LinkState: node.LinkState{State: node.StateDown}}}

	p.Where = &node.Where{Switch: "leaf07", SwitchPort: "swp5"}

	values := map[string]string{}
	for _, r := range counterTable(p).rows {
		values[r.key] = r.cells[2].text
	}
	assert.Equal(t, map[string]string{
		"limits qp": "2/12288", "limits mr": "64", "link eth0 down_reason": "no cable", "link eth0 raw_ber": "2.5e-09",
		"module eth0 lane 2 rx_power_dbm": "-3.01",
	}, values)

	story := ""
	for _, s := range p.story() {
		story += s.text
	}
	assert.Contains(t, story, "eth0: no cable  qp 2/12288  to leaf07 swp5")
}
