//go:build linux

package fleet

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
	"github.com/rdmastat/rdmastat/test/internal/fleet"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// testUnwritableState needs a daemon, since a replay keeps nothing. One of its polls stands for a quarter of an hour.
func testUnwritableState(t *testing.T, db *servers.InfluxDB) {
	tree, listen := rig.NewTree(t, 1), servers.FreeAddress(t)
	daemon := rig.Command(t, "[agent]\ninterval = '100ms'\nhostname = 'n1'\n"+tree.Input()+tree.Booted()+fmt.Sprintf(`
state_directory = "%s/below-a-file"
[[outputs.file]]
[[outputs.prometheus]]
listen = %q
[[outputs.influxdb]]
urls = [%q]
database = "live"`, testenv.Save(t, ""), listen, db.URL)).Start()
	daemon.AwaitOutput("unsaved=1i")
	daemon.AwaitMore(2, "spool_failing=1i")
	response, err := http.Get("http://" + listen + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	daemon.Stop(syscall.SIGTERM)

	var series []inputSeries
	for _, line := range regexp.MustCompile(`(?m)^(rdma_(?:health|finding|buffer)_.*) (\S+)$`).FindAllSubmatch(page, -1) {
		series = append(series, inputSeries{string(line[1]), string(line[2]) + "x30"})
	}
	testRules(t, ruleTest{Input: series, Queries: []queryTest{{
		Expr: `count by (alertname, host) (ALERTS{alertstate="firing"})`, At: model.Duration(15 * time.Minute),
		Want: []wantedSample{
			{`{alertname="RdmaStateUnsaved", host="n1"}`, 1}, {`{alertname="RdmaSpoolFailing", host="n1"}`, 1},
		},
	}}})

	var lines strings.Builder
	for line := range strings.Lines(daemon.Stdout()) {
		for ago := range 15 {
			at := fleet.End.Add(-time.Duration(ago) * time.Minute)
			if strings.HasPrefix(line, "rdma_health,") || strings.HasPrefix(line, "rdma_buffer,") {
				fmt.Fprintln(&lines, line[:strings.LastIndexByte(line, ' ')], at.UnixNano())
			}
		}
	}
	store(t, db, "unwritable", lines.String())
	assert.ElementsMatch(t, []string{"unsaved n1", "spools n1 influxdb"},
		slices.Collect(maps.Keys(ask(t, db, "unwritable", fleet.End))))
}
