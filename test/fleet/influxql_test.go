//go:build linux

package fleet

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
	"github.com/rdmastat/rdmastat/test/internal/fleet"
)

// ask runs the shipped queries as at some time. A row is given as its query's name and the tags that it has.
func ask(t *testing.T, db *servers.InfluxDB, database string, now time.Time) map[string]servers.Row {
	t.Helper()
	file := testenv.Read(t, filepath.Join(testenv.Root(t), "configs/influxdb/alerts.influxql"))
	queries := regexp.MustCompile(`(?ms)^-- (\w+): .*?;$`).FindAllStringSubmatch(file, -1)
	require.Len(t, queries, strings.Count(file, ";\n"))
	rows := map[string]servers.Row{}
	for _, query := range queries {
		for _, row := range db.Query(database, strings.ReplaceAll(query[0], "now()", now.Format("'"+time.RFC3339+"'"))) {
			name := query[1]
			for _, key := range []string{"host", "device", "port", "check", "backend", "output"} {
				column, _ := row.Values[key].(string)
				name = words(name, row.Tags[key], column)
			}
			rows[name] = row
		}
	}
	return rows
}

func words(all ...string) string { return strings.Join(strings.Fields(strings.Join(all, " ")), " ") }

// rowsOf gives the rows that a fault must bring, and for how long after its start they may be missing.
func rowsOf(f fleet.Fault) (rows []string, delay time.Duration) {
	finding := func(check string) string { return words("findings", f.Host, f.Device, f.Port, check) }
	switch f.Kind {
	case fleet.SlowLink:
		return []string{finding("siblings"), finding("errors")}, 5 * time.Minute
	case fleet.FlappingLink:
		return []string{finding("flaps")}, 13 * time.Minute // the third flap comes after 8
	case fleet.CutLink:
		return []string{finding("state"), words("findings", f.Host, "ports")}, 5 * time.Minute
	case fleet.IdleRail:
		return []string{words("rails", f.Host, f.Device, f.Port)}, 14 * time.Minute
	case fleet.OddFirmware:
		return []string{finding("version")}, 5 * time.Minute
	case fleet.PauseStorm:
		return []string{words("pauses", f.Host, f.Device, f.Port), finding("pauses")}, 6 * time.Minute
	default:
		return []string{words("silent", f.Host)}, 10 * time.Minute
	}
}

// testInfluxQL asks after every poll of the hour.
func testInfluxQL(t *testing.T, f *fleet.Fleet) {
	for age := time.Duration(0); !fleet.Begin.Add(age).After(fleet.End); age += fleet.Step {
		rows := ask(t, f.InfluxDB, fleet.Database, fleet.Begin.Add(age))
		for _, fault := range fleet.Faults {
			want, delay := rowsOf(fault)
			// What a silent host last said ages out.
			outlived := slices.ContainsFunc(fleet.Faults, func(later fleet.Fault) bool {
				return later.Kind == fleet.DeadCollector && later.Host == fault.Host && later != fault && age >= later.After
			})
			for _, row := range want {
				if _, found := rows[row]; !found && age >= fault.After+delay && !outlived {
					t.Errorf("after %v, %q is missing", age, row)
				}
				if age >= fault.After {
					delete(rows, row)
				}
			}
		}
		// InfluxQL cannot tell that a rail is idle because it is down.
		if cut := fault(fleet.CutLink); age > cut.After {
			delete(rows, words("rails", cut.Host, cut.Device, cut.Port))
		}
		assert.Empty(t, rows, "after %v, with no fault behind them", age)
	}

	rows := ask(t, f.InfluxDB, fleet.Database, fleet.End)
	assert.Contains(t, rows["findings slow mlx5_2 1 siblings"].Values["message"], "runs at 200 Gb/s")
	flaps := rows["findings flapping mlx5_1 1 flaps"]
	assert.EqualValues(t, 2, flaps.Int("status"))
	assert.Equal(t, "to leaf1 6", flaps.Values["ticket"])
	assert.Contains(t, flaps.Values["action"], "reseat or replace the cable")
	assert.Equal(t, "to leaf3 11", rows["findings storm mlx5_3 1 pauses"].Values["ticket"])
	assert.EqualValues(t, "0.9", rows["pauses storm mlx5_3 1"].Values["tx"])
}

// testInfluxQLBeyondTheFleet writes by hand what the scenario lacks.
func testInfluxQLBeyondTheFleet(t *testing.T, db *servers.InfluxDB) {
	var lines strings.Builder
	// write adds a point for each minute from so many ago up to so many ago.
	write := func(from, to int, point string) {
		for ago := from; ago >= to; ago-- {
			fmt.Fprintln(&lines, point, fleet.End.Add(-time.Duration(ago)*time.Minute).UnixNano())
		}
	}
	write(30, 4, `rdma_health,host=behind status=2i`)
	write(30, 4, `rdma_finding,host=behind,device=d,port=1,check=state status=2i,message="x"`)
	write(600, 590, `rdma_health,host=dead status=0i`)
	write(30, 0, `rdma_finding,host=mute,device=d,check=visibility status=3i,message="x"`)
	write(10, 0, `rdma_finding,host=boots,device=d,port=1,check=state status=3i,message="x"`)
	write(30, 0, `rdma_finding,host=plain,check=visibility status=3i,message="x"`)
	write(30, 0, `rdma_finding,host=twice,device=d,port=1,check=flaps status=1i,message="x"`)
	write(30, 0, `rdma_collector,host=n1,backend=nldev status="failed",up=0i`)
	write(30, 0, `rdma_collector,host=n1,backend=usnic status="absent",up=0i`)
	write(2, 0, `rdma_collector,host=n1,backend=sysfs status="failed",up=0i`)
	for output, counts := range map[string][2]string{
		"full":      {"dropped=0i,rejected=0i", "dropped=500i,rejected=0i"},
		"strict":    {"dropped=0i,rejected=3i", "dropped=0i,rejected=4i"},
		"past":      {"dropped=9i,rejected=9i", "dropped=9i,rejected=9i"},
		"restarted": {"dropped=9i,rejected=9i", "dropped=0i,rejected=0i"},
	} {
		write(30, 5, "rdma_output,host=n1,output="+output+" "+counts[0])
		write(4, 0, "rdma_output,host=n1,output="+output+" "+counts[1])
	}
	// Victims of what no host sees, and a killed job
	write(30, 0, `rdma_finding,host=v1,device=d,port=1,check=errors,blame=elsewhere status=1i,message="x"`)
	write(30, 0, `rdma_finding,host=v2,device=d,port=1,check=errors,blame=elsewhere status=1i,message="x"`)
	write(16, 0, `rdma_finding,host=killed,device=d,port=1,check=errors,blame=elsewhere status=1i,message="x"`)
	write(3, 0, `rdma_health,host=blip unsaved=1i`)
	write(30, 0, `rdma_buffer,host=n1,output=fine spool_failing=0i`)
	for minute := range 20 {
		ago := 19 - minute
		write(ago, ago, fmt.Sprintf(`rdma_pause,host=v1,device=d,port=1,netdev=e,priority=3 rx_duration_us=%di,tx_duration_us=0i`,
			minute*30e6))
		sent := func(host string, rail int, total, perMinute float64) {
			write(ago, ago, fmt.Sprintf(`rdma_traffic,host=%s,device=r%d,port=1 tx_bytes=%.0fi`,
				host, rail, total+perMinute*float64(minute)))
		}
		for rail := range 8 {
			sent("half", rail, 1e15, float64(rail%2)*2e12)
			sent("storage", rail, 1e15, 2e12)
			sent("hidden", rail, 1e15, float64(min(rail, 1))*2e12+1e10)
		}
		sent("storage", 8, 1e13, 0)
		sent("hidden", 8, 1e13, 0)
	}
	store(t, db, "beyond", lines.String())

	rows := ask(t, db, "beyond", fleet.End)
	assert.ElementsMatch(t, []string{
		"findings behind d 1 state", "silent dead", "unknown mute d visibility", "backends n1 nldev",
		"losses n1 full", "losses n1 strict", "fabric", "paused v1 d 1", "rails hidden r0 1",
	}, slices.Collect(maps.Keys(rows)))
	assert.EqualValues(t, 500, rows["losses n1 full"].Int("dropped"))
	assert.EqualValues(t, 2, rows["fabric"].Int("hosts"))
}

func store(t *testing.T, db *servers.InfluxDB, database, lines string) {
	t.Helper()
	db.Query("", "CREATE DATABASE "+database)
	response, err := http.Post(db.URL+"/write?db="+database, "", strings.NewReader(lines))
	require.NoError(t, err)
	response.Body.Close()
	require.Equal(t, http.StatusNoContent, response.StatusCode)
}
