//go:build linux

// Package shipping tests the built program against real databases.
package shipping

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/agent"
	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
	_ "github.com/rdmastat/rdmastat/plugins/outputs/all"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

const (
	fast     = "[agent]\ninterval = '20ms'\nflush_interval = '50ms'\n"
	inMemory = "buffer_strategy = 'memory'\n"
	// witness prints each poll as well, for comparison with what the database has.
	witness = "[[outputs.file]]\n"
	perPoll = "rdma_collector,"
)

func output(url, database string) string {
	return fmt.Sprintf("[[outputs.influxdb]]\nurls = [%q]\ndatabase = %q\ntimeout = '1m'\n", url, database)
}

func spool(dir string) string {
	return fmt.Sprintf("buffer_strategy = 'disk'\nbuffer_directory = %q\n", dir)
}

// stored returns a database's points, with their numbers as text.
func stored(db *servers.InfluxDB, database string) []rig.Point {
	// In one query over several measurements, InfluxQL gives a field's name only one type.
	var rows []servers.Row
	for _, m := range db.Query(database, "SHOW MEASUREMENTS") {
		rows = append(rows, db.Query(database, fmt.Sprintf("SELECT * FROM %q GROUP BY *", m.Values["name"]))...)
	}
	var points []rig.Point
	for _, row := range rows {
		p := rig.Point{Name: row.Measurement, Tags: map[string]string{}, Fields: map[string]any{}, Time: row.Int("time")}
		for key, value := range row.Tags {
			if value != "" {
				p.Tags[key] = value
			}
		}
		for key, value := range row.Values {
			if key != "time" {
				p.Fields[key] = value
			}
		}
		points = append(points, p)
	}
	return points
}

// canonical gives points as JSON, where an int64 and the json.Number of a query look the same.
func canonical(t *testing.T, points []rig.Point) map[string]bool {
	set := map[string]bool{}
	for _, p := range points {
		text, err := json.Marshal(p)
		require.NoError(t, err)
		require.False(t, set[string(text)], "twice: %s", text)
		set[string(text)] = true
	}
	return set
}

func requireAllIn(t *testing.T, want, got []rig.Point) {
	t.Helper()
	require.NotEmpty(t, want)
	have := canonical(t, got)
	for point := range canonical(t, want) {
		require.True(t, have[point], "missing: %s", point)
	}
}

func requireSame(t *testing.T, want, got []rig.Point) {
	t.Helper()
	requireAllIn(t, want, got)
	requireAllIn(t, got, want)
}

func awkwardHost(t *testing.T) string {
	tree := rig.NewTree(t, 2)
	tree.Set("mlx5_0/ports/1/hw_counters/Pio Reserved 30", "30")
	tree.Set("mlx5_0/ports/1/hw_counters/SwLinkUp,32", "9223372036854775807")
	tree.Set("mlx5_1/node_desc", "a b,c=\"d\"\nrdma_fake x=1 \xff\\")
	return "[global_tags]\n'data hall' = 'west, row=3'\n" + tree.Input()
}

func TestInfluxDB(t *testing.T) {
	db := servers.StartInfluxDB(t)
	input := rig.NewTree(t, 2).Input()

	t.Run("what is written is read back", func(t *testing.T) {
		const database = `new "db", at last`
		p := rig.Run(t, 0, awkwardHost(t)+witness+output(db.URL, database), "-once")
		requireSame(t, rig.Parse(t, p.Stdout()), stored(db, database))

		rows := db.Query(database, `SELECT * FROM rdma_hw_counters WHERE device = 'mlx5_0' AND "data hall" = 'west, row=3'`)
		require.Len(t, rows, 1)
		assert.EqualValues(t, 30, rows[0].Int("Pio Reserved 30"))
		assert.Equal(t, int64(9223372036854775807), rows[0].Int("SwLinkUp,32"))
	})

	t.Run("a type conflict costs only its own lines", func(t *testing.T) {
		db.Query("", "CREATE DATABASE conflict WITH SHARD DURATION 5200w")
		resp, err := http.Post(db.URL+"/write?db=conflict", "", strings.NewReader("rdma_traffic rx_bytes=1.5"))
		require.NoError(t, err)
		resp.Body.Close()

		p := rig.Run(t, 1, input+output(db.URL, "conflict")+witness+"namedrop = ['rdma_traffic']", "-once")
		assert.Regexp(t, `2 points were rejected: .*field type conflict`, p.Stderr())
		requireAllIn(t, rig.Parse(t, p.Stdout()), stored(db, "conflict"))
	})

	t.Run("a missing database or policy keeps the data", func(t *testing.T) {
		config := fast + input + witness + output(db.URL, "late") + "skip_database_creation = true\nretention_policy = 'week'"
		p := rig.Command(t, config).Start()
		p.AwaitLog(`database not found: "late"; check urls, database`)
		db.Query("", "CREATE DATABASE late")
		p.AwaitLog("retention policy not found: week; check urls, database and retention_policy")
		db.Query("", "CREATE RETENTION POLICY week ON late DURATION 7d REPLICATION 1 DEFAULT")
		require.Equal(t, 0, p.Stop(syscall.SIGTERM))
		requireSame(t, rig.Parse(t, p.Stdout()), stored(db, "late"))
	})

	t.Run("SIGTERM flushes", func(t *testing.T) {
		p := rig.Command(t, "[agent]\ninterval = '20ms'\nflush_interval = '1h'\n"+input+witness+output(db.URL, "term")).Start()
		p.AwaitMore(3, perPoll)
		require.Equal(t, 0, p.Stop(syscall.SIGTERM))
		requireSame(t, rig.Parse(t, p.Stdout()), stored(db, "term"))
	})

	t.Run("a replay outruns no buffer", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "a.rec")
		rig.Run(t, 0, fast+input, "record", "-o", path, "-count", "10")
		p := rig.Run(t, 0, "[agent]\nmetric_buffer_limit = 7\n"+witness+output(db.URL, "replay"), "-replay", path)
		requireSame(t, rig.Parse(t, p.Stdout()), stored(db, "replay"))
		assert.Len(t, rig.Times(stored(db, "replay")), 10)
	})

	t.Run("SIGHUP keeps what is buffered", func(t *testing.T) {
		dead, base := "http://"+servers.FreeAddress(t), input+witness
		first, second := t.TempDir(), t.TempDir()
		p := rig.Command(t, fast+inMemory+base+output(dead, "hup")).Start()
		p.AwaitLog("connection refused")
		for _, step := range []struct {
			config string
			good   bool
		}{
			{"[agent", false},
			{fast + inMemory + base + output(dead, "hup") + "alias = 'main'", true},
			{fast + spool(first) + base + output(dead, "hup") + "alias = 'main'", true},
			{fast + spool("/dev/null/x") + base + output(dead, "hup") + "alias = 'main'", false},
			{fast + spool(second) + base + output(dead, "hup") + "alias = 'renamed'", true},
			{fast + base + output(dead, "hup") + "alias = 'renamed'", true},
			{fast + inMemory + base + output(db.URL, "hup") + "alias = 'renamed'", true},
		} {
			require.Equal(t, step.good, p.Reload(step.config), step.config)
			p.AwaitMore(2, perPoll)
		}
		require.Equal(t, 0, p.Stop(syscall.SIGTERM))
		requireSame(t, rig.Parse(t, p.Stdout()), stored(db, "hup"))
	})

	t.Run("an output that SIGHUP removes is flushed", func(t *testing.T) {
		const never = "[agent]\ninterval = '20ms'\nflush_interval = '1h'\n"
		p := rig.Command(t, never+input+witness+output(db.URL, "removed")).Start()
		p.AwaitMore(3, perPoll)
		require.True(t, p.Reload(never+input+"[[outputs.file]]\nfiles = ['/dev/null']"))
		require.Equal(t, 0, p.Stop(syscall.SIGTERM))
		requireSame(t, rig.Parse(t, p.Stdout()), stored(db, "removed"))
	})

	t.Run("checking writes nothing", func(t *testing.T) {
		db.Query("", "CREATE DATABASE checked")
		checks := checkOutputs(t, output(db.URL, "checked")+"alias = 'a'\n"+output(db.URL, "to_create")+"alias = 'b'\n"+
			output(db.URL, "missing")+"alias = 'c'\nskip_database_creation = true")
		assert.Empty(t, checks[0].Failures)
		assert.Empty(t, checks[1].Failures)
		require.Len(t, checks[2].Failures, 1)
		assert.Contains(t, checks[2].Failures[0].What, "database not found")
		assert.Equal(t, "outputs.influxdb::c", checks[2].Output)
		assert.Empty(t, stored(db, "checked"))
		assert.NotContains(t, fmt.Sprint(db.Query("", "SHOW DATABASES")), "to_create")
	})

	t.Run("doctor creates no database", func(t *testing.T) {
		before := db.Query("", "SHOW DATABASES")
		assert.Contains(t, rig.Run(t, 0, input+output(db.URL, "mistyped"), "doctor").Stdout(), "outputs.influxdb: ok")
		assert.Equal(t, before, db.Query("", "SHOW DATABASES"))
	})

	t.Run("an output for another version names the right one", func(t *testing.T) {
		for name, target := range map[string]string{"influxdb_v2": "bucket", "influxdb_v3": "database"} {
			wrong := fmt.Sprintf("%s[[outputs.%s]]\nurls = [%q]\n%s = 'rdma'\n", input, name, db.URL, target)
			want := `the server is InfluxDB 1\.\d+\.\d+, so use \[\[outputs.influxdb]] in place of \[\[outputs.` + name
			assert.Regexp(t, want, rig.Run(t, 1, wrong, "-once").Stderr())
			assert.Regexp(t, want, strings.Join(strings.Fields(rig.Run(t, 1, wrong, "doctor").Stdout()), " "))
		}
	})

	t.Run("the README's command needs no login", func(t *testing.T) {
		db.Query("", "DROP DATABASE rdma")
		root := testenv.Root(t)
		const file = "configs/influxdb1.toml"
		require.Contains(t, testenv.Read(t, root+"/README.md"), "INFLUX_URL=http://localhost:8086 bin/rdmastat -config "+file)
		p := rig.Command(t, "", "-config", root+"/"+file, "-once")
		p.Cmd.Env = append(p.Cmd.Env, "INFLUX_URL="+db.URL)
		require.Equal(t, 0, p.Start().Wait())
		assert.NotEmpty(t, db.Query("rdma", "SELECT * FROM rdma_collector"))
	})

	t.Run("production.toml ships and serves at once", func(t *testing.T) {
		root, address := testenv.Root(t), servers.FreeAddress(t)
		db.Query("", "CREATE DATABASE rdma_owners")
		h := fakehost.New(t.TempDir())
		h.Add("mlx5_0", fakehost.MLX5())
		p := rig.Command(t, "", "-config", root+"/configs/production.toml")
		p.Cmd.Env = append(p.Cmd.Env, "INFLUX_URL="+db.URL, "PROMETHEUS_LISTEN="+address, "HOST_SYS="+h.Root+"/sys", "CLUSTER=a100")
		p.Start()
		rig.Await(t, "a scrape with the port", func() bool {
			resp, err := http.Get("http://" + address + "/metrics")
			if err != nil {
				return false
			}
			defer resp.Body.Close()
			page, _ := io.ReadAll(resp.Body)
			return strings.Contains(string(page), `{cluster="a100",device="mlx5_0"`)
		})
		require.NoError(t, p.Cmd.Process.Signal(syscall.SIGTERM))
		require.Equal(t, 0, p.Wait())
		assert.NotEmpty(t, db.Query("rdma", "SELECT * FROM rdma_port WHERE cluster = 'a100'"))
	})

	for file, tag := range map[string]string{"production.toml": "job_id", "slurm.toml": "job_id", "kubernetes.toml": "pod_name"} {
		t.Run(file+" keeps the owners apart", func(t *testing.T) {
			db.Query("", "DROP DATABASE rdma; DROP DATABASE rdma_owners; CREATE DATABASE rdma_owners")
			root := testenv.Root(t)
			p := rig.Command(t, "", "-config", root+"/configs/"+file, "-replay", root+"/internal/cli/demo/rxe.rec")
			p.Cmd.Env = append(p.Cmd.Env, "INFLUX_URL="+db.URL, "PROMETHEUS_LISTEN="+servers.FreeAddress(t))
			require.Equal(t, 0, p.Start().Wait())
			assert.NotEmpty(t, db.Query("rdma_owners", "SELECT qp FROM rdma_owner WHERE "+tag+" != ''"))
			assert.Empty(t, db.Query("rdma_owners", "SELECT * FROM rdma_port"))
			assert.NotEmpty(t, db.Query("rdma", "SELECT * FROM rdma_port"))
			assert.Empty(t, db.Query("rdma", "SELECT * FROM rdma_owner, rdma_usage"))
			assert.NotEmpty(t, db.Query("rdma_owners", "SELECT seconds FROM rdma_usage WHERE "+tag+" != ''"))
			// The recording's pod never has a device to itself.
			counts := db.Query("rdma_owners", "SELECT tx_packets FROM rdma_usage WHERE "+tag+" != ''")
			assert.Equal(t, tag == "job_id", len(counts) > 0)
		})
	}
}

func checkOutputs(t *testing.T, text string) []agent.OutputCheck {
	path := filepath.Join(t.TempDir(), "rdmastat.toml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	t.Setenv("STATE_DIRECTORY", t.TempDir())
	cfg, err := config.Load(path)
	require.NoError(t, err)
	checks, err := agent.CheckOutputs(t.Context(), cfg)
	require.NoError(t, err)
	return checks
}

func TestInfluxDBWithLoginAndBodyLimit(t *testing.T) {
	db := servers.StartInfluxDB(t, "auth-enabled = true", "max-body-size = 2000")
	db.CreateAdmin("admin", "s3cret-admin")
	db.Query("", "CREATE DATABASE rdma; CREATE USER writer WITH PASSWORD 's3cret-right'")
	base := "[agent]\ndebug = true\n" + spool(t.TempDir()) + rig.NewTree(t, 4).Input() + witness
	once := func(status int, database, password string) *rig.Process {
		p := rig.Command(t, base+output(db.URL, database)+"content_encoding = 'identity'\nusername = 'writer'\npassword = '${PASSWORD}'", "-once")
		p.Cmd.Env = append(p.Cmd.Env, "PASSWORD="+password)
		require.Equal(t, status, p.Start().Wait())
		assert.NotContains(t, p.Stderr(), "s3cret")
		return p
	}

	wrong := once(1, "rdma", "s3cret-wrong")
	assert.Regexp(t, `401 Unauthorized.*check username and password`, wrong.Stderr())
	forbidden := once(1, "rdma", "s3cret-right")
	assert.Regexp(t, `403 Forbidden.*may write to "rdma"`, forbidden.Stderr())
	missing := once(1, "other", "s3cret-right")
	assert.Regexp(t, `"other" is missing and could not be created`, missing.Stderr())

	db.Query("", "GRANT WRITE ON rdma TO writer")
	right := once(0, "rdma", "s3cret-right")
	require.Greater(t, len(right.Stdout()), 2000)
	// These runs also follow each other faster than the precision of a second.
	requireSame(t, rig.Parse(t, wrong.Stdout()+forbidden.Stdout()+missing.Stdout()+right.Stdout()), stored(db, "rdma"))
}

func TestV2WritePathOnVictoriaMetrics(t *testing.T) {
	vm := servers.StartVictoriaMetrics(t)
	v2 := fmt.Sprintf("[[outputs.influxdb_v2]]\nurls = [%q]\norganization = 'hpc'\nbucket = 'rdma'\ntoken = 't'\n", vm.URL)
	assert.Empty(t, checkOutputs(t, v2)[0].Failures)
	p := rig.Run(t, 0, awkwardHost(t)+witness+v2, "-once")

	want := map[string]float64{}
	for _, point := range rig.Parse(t, p.Stdout()) {
		for field, value := range point.Fields {
			if n, ok := value.(int64); ok {
				point.Tags["__name__"] = point.Name + "_" + field
				want[fmt.Sprint(point.Tags, point.Time/1e6)] = float64(n)
			}
		}
	}
	require.Greater(t, len(want), 100)
	got := map[string]float64{}
	rig.Await(t, "every series", func() bool {
		for _, s := range vm.Export(`{__name__=~"rdma_.+"}`) {
			got[fmt.Sprint(s.Labels, s.Timestamps[0])] = s.Values[0]
		}
		return !slices.ContainsFunc(slices.Collect(maps.Keys(want)), func(key string) bool { _, ok := got[key]; return !ok })
	})
	for key, value := range want {
		assert.InDelta(t, value, got[key], value/1e11, key) // it keeps about 12 digits
	}
}
