// Package oncall_test runs the built program's top, check and doctor.
package oncall_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/synthetic"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

func syntheticPath(t *testing.T) string { return filepath.Join(testenv.Root(t), synthetic.Path) }

func manual(t *testing.T) string {
	dir := filepath.Join(testenv.Root(t), "docs")
	return testenv.Read(t, dir+"/job-slow.md") + testenv.Read(t, dir+"/node-drained.md")
}

func TestCheckSaysWhatTheManualShows(t *testing.T) {
	p := rig.Run(t, 1, "", "check", "-replay", syntheticPath(t))
	assert.Contains(t, manual(t), "\n"+p.Stdout()+"```")
	assert.Contains(t, p.Stderr(), "synthetic")

	p = rig.Run(t, 2, "", "check", "-replay", syntheticPath(t), "-json", "-window", "4s",
		"-min-ports", "4", "-min-rate", "400", "-max-errors", "40", "-ignore", "usnic_*", "-ignore", "mlx5_5/1", "-skip", "qps,pcie,optics")
	const port = `"device": "mlx5_2", "port": 1, "blame": "link",
		"where": {"pci_address": "0000:12:00.0", "port_guid": "0200:0000:0001:0003"}`
	assert.JSONEq(t, `{"status": "CRITICAL", "code": 2, "host": "synthetic-gpu01", "synthetic": true, "time": "2026-01-01T01:00:04Z",
		"window_seconds": 4, "active_ports": 5, "findings": [
		{"status": "CRITICAL", "check": "rate", `+port+`, "message": "runs at 200 Gb/s, expected at least 400 Gb/s",
		 "action": "reseat or replace the cable, and check the switch port's speed", "to": "2026-01-01T01:00:00Z"},
		{"status": "WARNING", "check": "errors", `+port+`, "message": "symbol_errors +52 in 4s",
		 "action": "clean and reseat the cable", "from": "2026-01-01T01:00:00Z", "to": "2026-01-01T01:00:04Z"},
		{"status": "OK", "check": "errors", `+port+`,
		 "message": "counted at an unknown time: symbol_errors 18"}]}`, p.Stdout())
}

func TestReportSaysWhatTheManualShows(t *testing.T) {
	out := rig.Run(t, 0, "", "report", "-replay", syntheticPath(t), "-job", "8812", "-o", "-").Stdout()
	_, shown, found := strings.Cut(manual(t), "-job 8812`:\n\n```\n")
	require.True(t, found)
	shown, _, _ = strings.Cut(shown, "```")
	for line := range strings.Lines(shown) {
		assert.Contains(t, out, line)
	}
}

func TestCheckStatuses(t *testing.T) {
	assert.Contains(t, rig.Run(t, 0, "", "check", "-demo", "-json").Stdout(), `"findings":[]`)
	assert.Contains(t, rig.Run(t, 2, "", "check", "-demo", "-min-ports", "99").Stdout(), "RDMA CRITICAL")
	assert.Contains(t, rig.Run(t, 3, "", "check", "-window", "0").Stdout(), "no RDMA device is visible")
}

func TestWrongUsage(t *testing.T) {
	for _, test := range []struct {
		status       int
		config, want string
		args         []string
	}{
		{3, "", `did you mean "-min-ports"`, []string{"check", "-min-port", "1"}},
		{3, "", "give a number of Gb/s", []string{"check", "-min-rate", "NaN"}},
		{3, "", "give a number of Gb/s", []string{"check", "-min-rate", "400000000000"}},
		{3, "", "must not be negative", []string{"check", "-window", "-1s"}},
		{3, "", "not a check that can be skipped", []string{"check", "-skip", "answer"}},
		{3, "", "-ignore: bad pattern", []string{"check", "-ignore", "["}},
		{3, "", "no such file", []string{"check", "-replay", "/no/such"}},
		{3, "[[inputs.rdmastat]]\nbackends = []", "backends", []string{"check"}},
		{2, "", "-interval must be at least", []string{"top", "-interval", "-1s"}},
		{2, "", "-count must not be negative", []string{"top", "-count", "-1"}},
		{2, "[[inputs.rdmastat]]\nbackend.nldev.owner = true", "owner", []string{"doctor"}},
		{2, "[[outputs.influxdb_v2]]\ntoken = '${UNSET_TOKEN}'", "UNSET_TOKEN", []string{"doctor"}},
	} {
		assert.Contains(t, rig.Run(t, test.status, test.config, test.args...).Stderr(), test.want)
	}
}

func TestAHungDeviceHidesNoOther(t *testing.T) {
	h := fakehost.New(t.TempDir())
	counter := h.Add("mlx5_0", fakehost.MLX5()).Path("ports/1/counters/symbol_error")
	h.Remove(counter)
	require.NoError(t, syscall.Mkfifo(h.Root+counter, 0o600))
	h.Add("mlx5_1", fakehost.MLX5()).Set("ports/1/counters/link_downed", 255)
	config := fmt.Sprintf("[[inputs.rdmastat]]\nhost_sys = %q\ntimeout = '2s'", h.Root+"/sys")

	checking, examining := rig.Command(t, config, "check").Start(), rig.Command(t, config, "doctor").Start()
	assert.Equal(t, 2, checking.Wait())
	assert.Contains(t, checking.Stdout(), "mlx5_0: did not answer within 2s")
	assert.Contains(t, checking.Stdout(), "mlx5_1/1: stuck")
	assert.Equal(t, 1, examining.Wait())
	assert.Contains(t, examining.Stdout(), "timed out")
	assert.Contains(t, examining.Stdout(), "port 1 link_downed: stuck")
}

func TestDoctorTriesOutputsAndWritesNothing(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests.Add(1)
		assert.Regexp(t, `^#.*\n$`, string(body), "only a comment")
		if r.Header.Get("Authorization") == "Token right-secret" {
			w.WriteHeader(http.StatusNoContent)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	folder := t.TempDir()
	config := fmt.Sprintf("[[outputs.file]]\nfiles = [%q]\nnamedrop = ['rdma_hw_*']\n", folder+"/points")
	influx := func(alias string) string {
		return fmt.Sprintf("[[outputs.influxdb_v2]]\nalias = %q\nurls = [%q]\norganization = 'o'\nbucket = 'b'\ntoken = '%[1]s-secret'\ncontent_encoding = 'identity'\n", alias, server.URL)
	}
	config += influx("right")

	assert.Contains(t, rig.Run(t, 0, config, "doctor", "-demo").Stdout(), "not tried")
	assert.Zero(t, requests.Load())

	p := rig.Run(t, 0, config, "doctor", "-replay", syntheticPath(t))
	assert.Contains(t, p.Stdout(), "Host synthetic-gpu01 (synthetic)")
	assert.Regexp(t, `outputs.file: ok\n +filtered +rdma_hw_counters\n`, p.Stdout())
	assert.Contains(t, p.Stdout(), "outputs.influxdb_v2::right: ok")

	p = rig.Run(t, 1, config+influx("wrong")+fmt.Sprintf("[[outputs.file]]\nalias = 'lost'\nfiles = [%q]", folder+"/no/points"), "doctor")
	assert.Regexp(t, `^RDMA .* 3 things need doing\n(.+\n)+  failed +outputs.influxdb_v2::wrong: [^$]*401`, p.Stdout())
	assert.Regexp(t, `failed +outputs.file::lost: [^$]*remedy +create its directory[^$]*outputs.file::lost: failed`, p.Stdout())
	assert.NotContains(t, p.Stdout()+p.Stderr(), "-secret")
	assert.EqualValues(t, 3, requests.Load())
	assert.NoFileExists(t, folder+"/points")
}

func TestDoctorNamesTheRemedyForAServer(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	config := fmt.Sprintf("[[outputs.influxdb]]\nurls = [%q]", server.URL)
	assert.Regexp(t, `remedy +set tls_ca`, rig.Run(t, 1, config, "doctor").Stdout())
	server.Close()
	assert.Regexp(t, `remedy +check the address`, rig.Run(t, 1, config, "doctor").Stdout())
}

func TestEveryCommandRefusesAMistypedOptionOfABackend(t *testing.T) {
	for _, mistake := range []string{"backend.nldev.owner = false", "backend.ethtool.counter = []"} {
		config := "[[inputs.rdmastat]]\n" + mistake
		assert.Contains(t, rig.Run(t, 2, config, "top", "-demo", "-count", "1").Stderr(), "unknown key; did you mean")
		assert.Contains(t, rig.Run(t, 3, config, "check", "-demo").Stderr(), "unknown key; did you mean")
		assert.Contains(t, rig.Run(t, 2, config, "doctor", "-demo").Stderr(), "unknown key; did you mean")
	}
}
