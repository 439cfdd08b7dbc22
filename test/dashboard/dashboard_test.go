//go:build linux

// Package dashboard runs every query of the Grafana dashboards against the real InfluxDB and
// Prometheus, on what rdmastat gave for three staged hosts. Both must show the same.
package dashboard

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
	"github.com/rdmastat/rdmastat/test/internal/grafana"
)

// shown is what a panel must show in some of its columns, worked out from the scenes' rates. The
// hardware counts words of 32 bits.
type shown struct {
	columns []string
	rows    []string
}

func in(columns ...string) func(rows ...string) shown {
	return func(rows ...string) shown { return shown{columns, rows} }
}

var fleetShows = map[string]shown{
	"Hosts reporting":     in("hosts")("3"),
	"Active ports":        in("ports")("6"),
	"Received":            in("rx")("35520"),
	"Sent":                in("tx")("64640"),
	"Unhealthy hosts":     in("host", "status")(busyHost+" 2", "odd 1"),
	"Silent hosts":        {},
	"Hosts with findings": in("check", "hosts")("errors 1", "pcie 1", "qps 1"),
	// The odd host's saturated counter has been cleared.
	"Findings": in("host", "device", "check", "blame")(
		busyHost+" efa_0 errors host", busyHost+" mlx5_1 errors link", busyHost+" mlx5_1 errors elsewhere",
		busyHost+" mlx5_1 qps job", "odd mlx5_0 pcie host"),
	"Kernel events":        in("host", "device", "reason", "lines")(busyHost + " mlx5_1 temperature 1"),
	"Idle rails":           {},
	"Unsaved health state": in("host", "unsaved")("odd 1"),
	"Failing spools":       in("host", "output", "spool_failing")("odd far 1"),
	"Slow links":           in("host", "device", "status", "message")("odd mlx5_0 1 PCIe runs at x8 where the card can do x16"),
	"Dropped points":       in("host", "output", "dropped")("odd far 3"),
	"Rejected points":      in("host", "output", "rejected")("odd far 6"),

	"Odd firmware":      {},
	"Firmware in use":   in("model", "cards")("MT4129 5"),
	"Odd RoCE settings": in("host", "device", "mtu", "pfc_mask", "trust")("odd mlx5_0 1024 8 dscp"),

	"Pause storms from hosts":       {},
	"Pause storms from the fabric":  in("host", "netdev", "priority", "rx")(busyHost + " eth0 3 0.25"),
	"Most time pausing the fabric":  in("host", "netdev", "priority", "tx")(busyHost + " eth0 3 0.01"),
	"Most time paused":              in("host", "netdev", "priority", "rx")(busyHost + " eth0 3 0.25"),
	"Most pause frames sent":        in("host", "netdev", "priority", "tx_frames")(busyHost + " eth0 3 5"),
	"Most pause frames received":    in("host", "netdev", "priority", "rx_frames")(busyHost + " eth0 3 50"),
	"Most congestion notifications": in("host", "device", "cnp_received")(busyHost + " mlx5_0 7"),
	"Most waiting to send":          in("host", "device", "tx_wait")(busyHost + " mlx5_1 600"),

	"Traffic by job":     in("comm", "tx")(busyProgram+" 64000", calmProgram+" 640"),
	"Hosts of the job":   in("host", "attribution")(busyHost + " with_system"),
	"Traffic of the job": in("host", "attribution", "tx")(busyHost + " with_system 64000"),
}

var hostShows = map[string]shown{
	"Verdicts": in("device", "status", "findings")("2 4", "efa_0 1 1", "mlx5_0 0 0", "mlx5_1 2 3"),
	"Findings": in("device", "check")("efa_0 errors", "mlx5_1 errors", "mlx5_1 qps"),
	"Findings over time": in("device", "check", "status")(
		"efa_0 errors 1", "mlx5_1 errors 2", "mlx5_1 qps 1"),
	"Kernel events": in("device", "reason", "lines")("mlx5_0 driver_started 1", "mlx5_1 temperature 1"),
	"Ports": in("device", "netdev", "state", "phys_state", "rate")(
		"efa_0 ACTIVE LinkUp 200000000000", "mlx5_0 eth0 ACTIVE LinkUp 400000000000", "mlx5_1 ACTIVE LinkUp 400000000000"),
	"Backends": in("backend", "state", "timeouts")(
		"ethtool ok 0", "kmsg ok 0", "nldev ok 0", "roce ok 0", "sysfs ok 0", "topology ok 0", "usnic absent 0"),

	"Received":    in("device", "rx")("mlx5_0 32000", "mlx5_1 3200"),
	"Sent":        in("device", "tx")("mlx5_0 64000", "mlx5_1 0"),
	"Packets":     in("device", "rx_packets", "tx_packets")("mlx5_0 30 40", "mlx5_1 0 0"),
	"Errors":      in("device", "symbol_errors", "rx_discards")("efa_0 6", "mlx5_0 0", "mlx5_1 2"),
	"Failed work": in("device", "retries_exceeded", "completion_errors")("mlx5_0 0", "mlx5_1 4 5"),
	"Link flaps":  in("device", "link_downs", "carrier_downs")("mlx5_0 0 0", "mlx5_1 0"),
	"Resources":   in("device", "qp", "cq", "mr")("efa_0 0 0 0", "mlx5_0 2 0 1", "mlx5_1 2 0 1"),

	"ECN marks and congestion notifications": in("device", "ecn_marked", "cnp_sent", "cnp_received")("mlx5_0 9 8 7"),

	"Loss and recovery": in("device", "timeouts", "out_of_sequence", "out_of_buffer")("mlx5_0 1 2 3", "mlx5_1 0 0 0"),
	"Pause frames":      in("netdev", "priority", "rx_frames", "tx_frames")("eth0 3 50 5"),
	"Time paused":       in("netdev", "priority", "rx", "tx")("eth0 3 0.25 0.01"),
	"Waiting to send":   in("device", "tx_wait")("mlx5_0 0", "mlx5_1 600"),

	"Traffic by owner":   in("comm", "attribution", "rx", "tx")(busyProgram+" with_system 32000 64000", "shared 3200 0"),
	"Queue pairs":        in("comm", "qp")(busyProgram+" 3", "loader 1", "rpcrdma 0"),
	"Queue pairs in ERR": in("comm", "qp_err")(busyProgram+" 0", "loader 1", "rpcrdma 0"),
	"Registered memory":  in("comm", "mr_bytes")(busyProgram+" 4096", "loader 1000", "rpcrdma 0"),
}

func TestDashboards(t *testing.T) {
	s := &site{influxDB: servers.StartInfluxDB(t), prometheus: servers.StartPrometheus(t)}
	databases := map[string]grafana.Server{
		"rdmastat":            grafana.InfluxDB{InfluxDB: s.influxDB},
		"rdmastat-prometheus": grafana.Prometheus{Prometheus: s.prometheus},
	}

	s.add(t, calmHost, calm, 0)
	for uid, server := range databases {
		t.Run(uid+"-fleet reads none while healthy", func(t *testing.T) {
			view := grafana.Load(t, uid+"-fleet").Open(t, server, s.end, nil)
			var filled []string
			for _, panel := range view.Panels {
				if len(view.Show(panel.Title)) > 0 {
					filled = append(filled, panel.Title)
				} else {
					assert.Equal(t, "none", panel.FieldConfig.Defaults.NoValue, panel.Title)
				}
			}
			assert.Equal(t, []string{
				"Hosts reporting", "Active ports", "Received", "Sent", "Firmware in use",
				"Traffic by job", "Hosts of the job", "Traffic of the job",
			}, filled)
		})
	}

	s.add(t, busyHost, busy, 0)
	s.add(t, "odd", odd, 3)
	chosen := map[string]string{"host": busyHost, "owner": "comm", "job": busyProgram}
	for uid, server := range databases {
		t.Run(uid, func(t *testing.T) {
			view := grafana.Load(t, uid).Open(t, server, s.end, chosen)
			assert.Equal(t, []string{busyHost, calmHost, "odd"}, view.Options["host"])
			assertShows(t, view, hostShows)
		})
		t.Run(uid+"-fleet", func(t *testing.T) {
			view := grafana.Load(t, uid+"-fleet").Open(t, server, s.end, chosen)
			assert.Equal(t, []string{busyProgram, calmProgram}, view.Options["job"])
			assertShows(t, view, fleetShows)
			// A series begins after the first of the 16 intervals, which only Prometheus extrapolates.
			sent := map[string]string{"rdmastat": "2760000", "rdmastat-prometheus": "2944000"}[uid]
			assert.Equal(t, []string{sent}, grafana.Spell(view.Show("Hosts of the job"), "sent"))
		})
		t.Run(uid+"-fleet had the finding that has cleared", func(t *testing.T) {
			view := grafana.Load(t, uid+"-fleet").Open(t, server, s.end.Add(-4*step), chosen)
			assert.Contains(t, grafana.Spell(view.Show("Findings"), "host", "check"), "odd saturated")
		})
	}

	t.Run("InfluxDB's rates hold across a reset", func(t *testing.T) {
		view := grafana.Load(t, "rdmastat").Open(t, databases["rdmastat"], s.end, chosen)
		assert.Equal(t, hostShows["Received"].rows, grafana.Spell(view.Show("Received"), "device", "rx"))
	})

	s.add(t, "restless", restless, 0)
	chosen["job"] = "crowded"
	t.Run("InfluxDB counts a job once while its attribution changes", func(t *testing.T) {
		view := grafana.Load(t, "rdmastat-fleet").Open(t, databases["rdmastat"], s.end, chosen)
		assert.Equal(t, []string{busyProgram + " 64000", calmProgram + " 640", "steady 960"},
			grafana.Spell(view.Show("Traffic by job"), "comm", "tx"))
	})
	for uid, server := range databases {
		t.Run(uid+"-fleet gives a job that shares its card a gap, and not 0", func(t *testing.T) {
			rows := grafana.Load(t, uid+"-fleet").Open(t, server, s.end, chosen).Show("Traffic of the job")
			assert.NotEmpty(t, rows)
			assert.NotContains(t, grafana.Spell(rows, "tx"), "0")
		})
	}
}

// assertShows checks every panel, and of a graph its last step.
func assertShows(t *testing.T, view *grafana.View, want map[string]shown) {
	t.Helper()
	var titles []string
	for _, panel := range view.Panels {
		titles = append(titles, panel.Title)
		rows := view.Show(panel.Title)
		if panel.Type == "timeseries" && len(rows) > 0 {
			last := slices.MaxFunc(rows, func(a, b grafana.Row) int { return a.Time.Compare(b.Time) })
			rows = grafana.At(rows, last.Time)
		}
		// Where Prometheus ends a count's line, InfluxDB gives zero.
		rows = slices.DeleteFunc(rows, func(r grafana.Row) bool { return r.Cells["hosts"] == "0" })
		assert.ElementsMatch(t, want[panel.Title].rows, grafana.Spell(rows, want[panel.Title].columns...), panel.Title)
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(want)), titles)
}
