//go:build linux

package shipping

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// distinct is what a database holds, since it keeps one of a line that comes twice.
func distinct(lines string) []string { return slices.Compact(slices.Sorted(strings.Lines(lines))) }

func onEveryPath(t *testing.T, test func(t *testing.T, db *servers.InfluxDB3StandIn, output string)) {
	for kind, key := range map[string]string{"influxdb": "database", "influxdb_v2": "bucket", "influxdb_v3": "database"} {
		t.Run(kind, func(t *testing.T) {
			db := servers.StartInfluxDB3StandIn(t)
			test(t, db, fmt.Sprintf("[[outputs.%s]]\nurls = [%q]\n%s = 'rdma'\ntimeout = '1m'\n", kind, db.URL, key))
		})
	}
}

// wideHost has three devices, of which mlx5_1 has as many counters as an Omni-Path card.
func wideHost(t *testing.T) string {
	tree := rig.NewTree(t, 3)
	for i := range 600 {
		tree.Set(fmt.Sprintf("mlx5_1/ports/1/hw_counters/wide_%d", i), "1")
	}
	return tree.Input()
}

func TestInfluxDB3ShuttingDownCostsNoPoint(t *testing.T) {
	onEveryPath(t, func(t *testing.T, db *servers.InfluxDB3StandIn, output string) {
		db.SetStopping(true)
		p := rig.Command(t, fast+spool(t.TempDir())+rig.NewTree(t, 2).Input()+witness+output).Start()
		p.AwaitLog("wal is shutdown")
		p.AwaitMore(5, perPoll)
		db.SetStopping(false)
		p.AwaitLog("writing again")
		require.Equal(t, 0, p.Stop(syscall.SIGTERM))
		assert.Equal(t, distinct(p.Stdout()), distinct(db.Lines()))
	})
}

func TestATablePastItsColumnLimit(t *testing.T) {
	input := wideHost(t)
	onEveryPath(t, func(t *testing.T, db *servers.InfluxDB3StandIn, output string) {
		page := strings.Join(strings.Fields(rig.Run(t, 0, input+output, "doctor").Stdout()), " ")
		assert.Regexp(t, `rdma_hw_counters has 6\d\d columns .* allows 500 .* counter_exclude`, page)
		assert.NotContains(t, rig.Run(t, 0, input+output+"namedrop = ['rdma_hw_*']", "doctor").Stdout(), "columns")
		assert.False(t, db.HasDatabase(), "doctor creates none")

		p := rig.Run(t, 1, input+witness+output, "-once")
		assert.Regexp(t, `1 points were rejected: .*limit of 500 columns; narrow rdma_hw_counters with`, p.Stderr())
		isWide := func(line string) bool { return strings.Contains(line, "wide_0=") }
		assert.Equal(t, slices.DeleteFunc(distinct(p.Stdout()), isWide), distinct(db.Lines()))

		rig.Run(t, 0, input+"counter_exclude = ['wide_*']\n"+output, "-once")
	})
}

func TestDoctorNamesNoColumnLimitWhereThereIsNone(t *testing.T) {
	db := servers.StartInfluxDB(t)
	config := wideHost(t) + output(db.URL, "rdma")
	rig.Run(t, 0, config, "-once")
	assert.NotContains(t, rig.Run(t, 0, config, "doctor").Stdout(), "columns")
}
