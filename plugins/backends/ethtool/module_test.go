package ethtool_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func TestAWeakLaneHasAPowerAndADarkOneHasNone(t *testing.T) {
	h := newCabled(t)
	h.phy.Module = fakehost.QSFP28()
	poll := polltest.NewWith(t, monitor.Options{Host: h}, withModules).Next()
	assert.Equal(t, fields{
		"manufacturer": "ACME OPTICS", "part": "AQ-100G-SR4", "serial": "Q2400017",
		"temperature_celsius": 41.5, "temperature_warning_celsius": 70.0, "temperature_alarm_celsius": 75.0,
		"rx_power_low_dbm": -13.3, "rx_power_high_dbm": 5.4, "tx_power_low_dbm": -11.4, "tx_power_high_dbm": 5.0,
	}, poll.Fields("rdma_module port=1 netdev=eth0 lane="))
	assert.Equal(t, fields{"rx_power_dbm": -15.0, "rx_dark": 0, "tx_power_dbm": -0.5, "tx_dark": 0}, poll.Fields("rdma_module lane=3"))
	assert.Equal(t, fields{"rx_dark": 1, "tx_power_dbm": -3.0, "tx_dark": 0}, poll.Fields("rdma_module lane=4"))

	received := map[string]float64{}
	for _, detail := range poll.Frame.Devices[0].Details {
		if power, ok := detail.Find(metric.RxPower); ok {
			received[detail.Label] = power.Float()
		}
	}
	assert.Equal(t, map[string]float64{"lane 1": 0, "lane 2": -1, "lane 3": -15}, received)
}

func TestAnSFPIsReadAtBothAddresses(t *testing.T) {
	h := newCabled(t)
	h.phy.Module = fakehost.SFP28()
	poll := polltest.New(t, h, withModules).Next()
	assert.Equal(t, "S2500099", poll.Fields("rdma_module lane=")["serial"])
	assert.Equal(t, fields{"rx_power_dbm": -3.0, "rx_dark": 0, "tx_power_dbm": -1.0, "tx_dark": 0}, poll.Fields("rdma_module lane=1"))
}

func TestWithoutTheCapabilityModulesAreDeniedOnce(t *testing.T) {
	h := newCabled(t)
	h.Add("mlx5_1", fakehost.MLX5RoCE("eth1"))
	h.Intercept(polltest.Fail("query ethtool 31", syscall.EPERM))
	p := polltest.New(t, h, withModules)
	for range 3 {
		poll := p.Next()
		assert.Equal(t, "denied", poll.Fields("rdma_collector backend=ethtool")["status"])
		assert.Len(t, poll.All("rdma_phy"), 1)
		assert.False(t, poll.Failed())
		h.Advance(time.Hour)
	}
	assert.Len(t, polltest.Matching(h.Calls(), "query ethtool 31"), 1)
	lines := polltest.Matching(p.Log(), "ethtool")
	require.Len(t, lines, 1)
	assert.Regexp(t, "CAP_NET_ADMIN.*modules.conf", lines[0])
}

func TestEachModuleThatGivesNothingSaysWhy(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*fakehost.PHY)
		want   node.Code
	}{
		"no cable":       {func(p *fakehost.PHY) { p.Down, p.Reason = true, []uint8{4} }, collector.CodeAbsent},
		"an empty cage":  {func(p *fakehost.PHY) { p.Down, p.Module = true, fakehost.EEPROM{} }, collector.CodeAbsent},
		"a stuck bus":    {func(p *fakehost.PHY) { p.Module = fakehost.EEPROM{} }, node.CodeUnreadable},
		"a garbled page": {func(p *fakehost.PHY) { p.Module[150]++ }, node.CodeUnreadable},
		"an XFP":         {func(p *fakehost.PHY) { p.Module[0], p.Module[128] = 6, 6 }, collector.CodeUnsupported},
		"another driver": {func(p *fakehost.PHY) { p.Module = nil }, collector.CodeUnsupported},
	} {
		h := newCabled(t)
		tc.change(h.phy)
		poll := polltest.New(t, h, withModules).Next()
		var codes []node.Code
		for _, p := range poll.Problems {
			if p.Backend == "ethtool" {
				codes = append(codes, p.Code)
			}
		}
		assert.Equal(t, []node.Code{tc.want}, codes, name)
		assert.Empty(t, poll.All("rdma_module"), name)
		assert.Equal(t, "ok", poll.Fields("rdma_collector backend=ethtool")["status"], name)
	}
}
