//go:build linux

// Package fleet tests what is shipped for a whole fleet, on the scenario of test/internal/fleet.
package fleet

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/test/internal/fleet"
)

// TestFleet makes the fleet once, for all its subtests.
func TestFleet(t *testing.T) {
	f := fleet.Start(t)
	t.Run("both servers have every host", func(t *testing.T) { assertHosts(t, f, len(fleet.Hosts)) })
	t.Run("victims and killed jobs have findings", func(t *testing.T) { assertBystanders(t, f) })
	t.Run("alerts", func(t *testing.T) { testAlerts(t, f) })
	t.Run("dashboards", func(t *testing.T) { testDashboards(t, f) })
	t.Run("InfluxQL", func(t *testing.T) { testInfluxQL(t, f) })
	t.Run("InfluxQL beyond the fleet", func(t *testing.T) { testInfluxQLBeyondTheFleet(t, f.InfluxDB) })
	t.Run("a state directory that cannot be written", func(t *testing.T) { testUnwritableState(t, f.InfluxDB) })

	// This comes last, as it changes the fleet.
	t.Run("copies are hosts of their own", func(t *testing.T) {
		f.Multiply(t, 20, "rdma_health")
		assertHosts(t, f, 20)
	})
}

func assertHosts(t *testing.T, f *fleet.Fleet, want int) {
	t.Helper()
	assert.Len(t, f.InfluxDB.Query(fleet.Database, "SELECT last(status) FROM rdma_health GROUP BY host"), want)
	hosts, err := f.Prometheus.Query("count by (host, instance) (rdma_health_status)", fleet.Begin)
	require.NoError(t, err)
	assert.Len(t, hosts, want)
}

// assertBystanders shows that there is something which the alerts must pass over.
func assertBystanders(t *testing.T, f *fleet.Fleet) {
	hostsWith := func(blame string, after time.Duration) (hosts []string) {
		found, err := f.Prometheus.Query(`rdma_finding_status{blame="`+blame+`"} offset 5m and rdma_finding_status`,
			fleet.Begin.Add(after))
		require.NoError(t, err)
		for _, s := range found {
			hosts = append(hosts, string(s.Metric["host"]))
		}
		return hosts
	}
	assert.ElementsMatch(t, fleet.Killed, hostsWith("job", 9*time.Minute))
	assert.ElementsMatch(t, fleet.Killed, hostsWith("elsewhere", 9*time.Minute))
	assert.ElementsMatch(t, fleet.Victims, hostsWith("elsewhere", 50*time.Minute))
}
