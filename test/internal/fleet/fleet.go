//go:build linux

// Package fleet puts an hour of a made-up fleet, with planted faults, into the real InfluxDB and Prometheus.
//
// Each host is staged and recorded. The built program replays the recording into InfluxDB. It cannot be
// made to wait for a scrape, so for Prometheus its collector, its verdicts and its output replay it again
// in this process, and the page of each poll is fetched and sent on by remote write.
package fleet

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
)

// Database is the one in InfluxDB, with every measurement.
const Database = "rdma"

// Job is the label job in Prometheus.
const Job = "rdma"

// Fleet is both servers, filled. They end with the test.
type Fleet struct {
	InfluxDB   *servers.InfluxDB
	Prometheus *servers.Prometheus

	// lines and series are Healthy's.
	lines  []byte
	series []*series
	copies int
}

// Start makes the fleet, which takes a while: share it among subtests.
func Start(t testing.TB) *Fleet {
	t.Helper()
	f := &Fleet{InfluxDB: servers.StartInfluxDB(t), Prometheus: servers.StartPrometheus(t)}
	f.InfluxDB.Query("", "CREATE DATABASE "+Database)
	program := testenv.Binary(t)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, name := range Hosts {
		folder, listen := t.TempDir(), servers.FreeAddress(t)
		group.Go(func() error {
			if err := f.run(t, program, name, folder, listen); err != nil {
				return fmt.Errorf("host %s: %w", name, err)
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
	return f
}

// run plays one host's hour into both servers.
func (f *Fleet) run(t testing.TB, program, name, folder, listen string) error {
	var recorded bytes.Buffer
	if err := record(t.Context(), name, folder, &recorded); err != nil {
		return err
	}
	recording, config := filepath.Join(folder, "hour.rec"), filepath.Join(folder, "rdmastat.toml")
	outputs := fmt.Sprintf("[[outputs.influxdb]]\nurls = [%q]\ndatabase = %q\n[[outputs.file]]\n",
		f.InfluxDB.URL, Database)
	fabric := filepath.Join(folder, "fabric.txt")
	for path, content := range map[string][]byte{
		recording: recorded.Bytes(), fabric: fabricFile(name), config: []byte(fmt.Sprintf(input, fabric) + outputs),
	} {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return err
		}
	}

	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, "-config", config, "-replay", recording)
	cmd.Stderr = &log
	lines, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, &log)
	}

	scraped, err := scrape(t.Context(), name, config, recording, listen)
	if err != nil {
		return err
	}
	if name == Healthy {
		f.lines, f.series = lines, scraped
	}
	return remoteWrite(f.Prometheus.URL, scraped, strings.NewReplacer())
}

// Multiply adds copies of Healthy, named copy0000 and so on, until there are so many hosts. Every 16 have
// a job of their own, from 9000 on. Given any measurements, it copies only those, which is much quicker.
func (f *Fleet) Multiply(t testing.TB, hosts int, measurements ...string) {
	t.Helper()
	wanted := func(name, separator string) bool {
		begins := func(measurement string) bool { return strings.HasPrefix(name, measurement+separator) }
		return len(measurements) == 0 || slices.ContainsFunc(measurements, begins)
	}
	var lines strings.Builder
	for line := range strings.Lines(string(f.lines)) {
		if wanted(line, ",") {
			lines.WriteString(line)
		}
	}
	some := slices.DeleteFunc(slices.Clone(f.series), func(s *series) bool {
		return s.name != "up" && s.name != pollTime && !wanted(s.name, "_")
	})

	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for ; len(Hosts)+f.copies < hosts; f.copies++ {
		name, job := fmt.Sprintf("copy%04d", f.copies), fmt.Sprint(9000+f.copies/16)
		group.Go(func() error {
			tags := strings.NewReplacer("host="+Healthy, "host="+name, "job_id="+OtherJob, "job_id="+job)
			return post(f.InfluxDB.URL+"/write?db="+Database, []byte(tags.Replace(lines.String())))
		})
		group.Go(func() error {
			return remoteWrite(f.Prometheus.URL, some, strings.NewReplacer(Healthy, name, OtherJob, job))
		})
	}
	require.NoError(t, group.Wait())
}

func post(url string, body []byte) error {
	response, err := http.Post(url, "", bytes.NewReader(body))
	if err != nil {
		return err
	}
	_, err = read(response)
	return err
}

func read(response *http.Response) ([]byte, error) {
	defer response.Body.Close()
	var body bytes.Buffer
	if _, err := body.ReadFrom(response.Body); err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("%s: %s: %s", response.Request.URL, response.Status, &body)
	}
	return body.Bytes(), nil
}
