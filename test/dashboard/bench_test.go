//go:build linux

package dashboard

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/test/internal/fleet"
	"github.com/rdmastat/rdmastat/test/internal/grafana"
)

// BenchmarkFleetPanels times each panel of the fleet's dashboards, and their variables together.
func BenchmarkFleetPanels(b *testing.B) {
	f := fleet.Start(b)
	chosen := map[string]string{"metrics": fleet.Database, "owners": fleet.Database, "job": "9001"}
	for _, hosts := range []int{200, 2000} {
		b.Run(fmt.Sprint(hosts, " hosts"), func(b *testing.B) {
			f.Multiply(b, hosts, "rdma_health", "rdma_port", "rdma_device", "rdma_roce", "rdma_traffic", "rdma_pause", "rdma_usage")
			limit := time.Duration(hosts) * 10 * time.Millisecond
			for _, db := range []struct {
				name, uid string
				server    grafana.Server
				cpuTime   func() time.Duration
			}{
				{"InfluxDB", "rdmastat-fleet", grafana.InfluxDB{InfluxDB: f.InfluxDB}, f.InfluxDB.CPUTime},
				{"Prometheus", "rdmastat-prometheus-fleet", grafana.Prometheus{Prometheus: f.Prometheus}, f.Prometheus.CPUTime},
			} {
				board := grafana.Load(b, db.uid)
				view := board.Open(b, db.server, fleet.End, chosen)
				assert.Equal(b, []string{fmt.Sprint(hosts - 3)}, grafana.Spell(view.Show("Hosts reporting"), "hosts"))
				measure(b, db.name+"/variables", limit, db.cpuTime, func() { board.Open(b, db.server, fleet.End, chosen) })
				for _, panel := range board.Panels {
					measure(b, db.name+"/"+panel.Title, limit, db.cpuTime, func() { view.Show(panel.Title) })
				}
			}
		})
	}
}

// measure reports the better of two runs, since the server may be compacting what was just loaded.
// On a busy machine it is enough for the server's CPU time to be within the limit.
func measure(b *testing.B, name string, limit time.Duration, cpuTime func() time.Duration, run func()) {
	b.Run(name, func(b *testing.B) {
		elapsed, cpu := time.Hour, time.Hour
		for range 2 {
			began, used := time.Now(), cpuTime()
			run()
			elapsed, cpu = min(elapsed, time.Since(began)), min(cpu, cpuTime()-used)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(elapsed.Seconds(), "s")
		b.ReportMetric(cpu.Seconds(), "server-cpu-s")
		assert.Less(b, min(elapsed, cpu), limit)
	})
}
