package servers

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

// InfluxDB is a running InfluxDB 1.x.
type InfluxDB struct {
	process
	// URL is such as http://127.0.0.1:8086.
	URL   string
	admin *url.Userinfo
}

// StartInfluxDB starts a server without any database. Each of httpSettings is a line for the
// [http] table of its configuration.
func StartInfluxDB(t testing.TB, httpSettings ...string) *InfluxDB {
	t.Helper()
	program, dir, address := testenv.Need(t, "influxd"), t.TempDir(), FreeAddress(t)
	config := fmt.Sprintf(`reporting-enabled = false
bind-address = %q
[meta]
  dir = "%[2]s/meta"
[data]
  dir = "%[2]s/data"
  wal-dir = "%[2]s/wal"
  query-log-enabled = false
[monitor]
  store-enabled = false
[http]
  bind-address = %q
  log-enabled = false
`, FreeAddress(t), dir, address)
	for _, line := range httpSettings {
		config += line + "\n"
	}
	path := filepath.Join(dir, "influxdb.conf")
	require.NoError(t, os.WriteFile(path, []byte(config), 0o600))

	db := &InfluxDB{URL: "http://" + address}
	db.process = process{t: t, args: []string{program, "-config", path}, dir: dir, isReady: answers(db.URL + "/ping")}
	t.Cleanup(db.Stop)
	db.Start()
	return db
}

func answers(address string) func() bool {
	return func() bool {
		resp, err := client().Get(address)
		if err != nil {
			return false
		}
		resp.Body.Close()
		return resp.StatusCode/100 == 2
	}
}

// client takes no proxy from the environment, and keeps no connection across a restart.
func client() *http.Client {
	return &http.Client{Timeout: startTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
}

// CreateAdmin makes the first user of a server with auth-enabled, as whom all later queries run.
func (db *InfluxDB) CreateAdmin(user, password string) {
	db.t.Helper()
	db.Query("", fmt.Sprintf("CREATE USER %q WITH PASSWORD '%s' WITH ALL PRIVILEGES", user, password))
	db.admin = url.UserPassword(user, password)
}

// Row is one row of a query's result.
type Row struct {
	Measurement string
	// Tags are those that the query grouped by.
	Tags map[string]string
	// Values holds the columns that are not null. A number is a [json.Number], and "time" is
	// in nanoseconds.
	Values map[string]any
}

// Int returns an integer column, or 0 if there is none of that name.
func (r Row) Int(column string) int64 {
	number, _ := r.Values[column].(json.Number)
	n, _ := number.Int64()
	return n
}

// Query runs InfluxQL, and fails the test on an error.
func (db *InfluxDB) Query(database, query string) []Row {
	db.t.Helper()
	rows, err := db.TryQuery(database, query)
	require.NoError(db.t, err)
	return rows
}

// TryQuery runs InfluxQL. It suits a test that waits for a database to appear.
func (db *InfluxDB) TryQuery(database, query string) ([]Row, error) {
	form := url.Values{"db": {database}, "q": {query}, "epoch": {"ns"}}
	if password, ok := db.admin.Password(); ok {
		form.Set("u", db.admin.Username())
		form.Set("p", password)
	}
	resp, err := client().Post(db.URL+"/query?"+form.Encode(), "", nil)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var answer struct {
		Error   string
		Results []struct {
			Error  string
			Series []struct {
				Name    string
				Tags    map[string]string
				Columns []string
				Values  [][]any
			}
		}
	}
	decoder := json.NewDecoder(resp.Body)
	decoder.UseNumber()
	if err := decoder.Decode(&answer); err != nil {
		return nil, fmt.Errorf("%s: %s: %w", query, resp.Status, err)
	}
	if answer.Error != "" {
		return nil, fmt.Errorf("%s: %s", query, answer.Error)
	}
	var rows []Row
	for _, result := range answer.Results {
		if result.Error != "" {
			return nil, fmt.Errorf("%s: %s", query, result.Error)
		}
		for _, series := range result.Series {
			for _, values := range series.Values {
				row := Row{Measurement: series.Name, Tags: series.Tags, Values: map[string]any{}}
				for i, value := range values {
					if value != nil {
						row.Values[series.Columns[i]] = value
					}
				}
				rows = append(rows, row)
			}
		}
	}
	return rows, nil
}
