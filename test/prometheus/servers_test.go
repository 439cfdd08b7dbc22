//go:build linux

// Package prometheus tests outputs.prometheus with the real Prometheus, promtool and node_exporter.
package prometheus

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
)

// start runs a server until the test ends, and shows its log if the test failed.
func start(t *testing.T, program string, args ...string) {
	t.Helper()
	log, err := os.Create(testenv.Save(t, ""))
	require.NoError(t, err)
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"STATE_DIRECTORY=" + t.TempDir(), testenv.WatchRaces(t)}, log, log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended already
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("%s:\n%s", program, testenv.Read(t, log.Name()))
		}
	})
}

// startRdmastat serves a staged host's sysfs, and returns the address.
func startRdmastat(t *testing.T, host *fakehost.Host, interval, outputOptions string) string {
	t.Helper()
	address := servers.FreeAddress(t)
	start(t, testenv.Binary(t), "-config", testenv.Save(t, fmt.Sprintf(`
[agent]
  interval = %q
  round_interval = false
  hostname = "node"
[[inputs.rdmastat]]
  backends = ["sysfs"]
  host_sys = %q
[[outputs.prometheus]]
  listen = %q
  %s`, interval, host.Root+"/sys", address, outputOptions)))
	return address
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, 2*time.Minute, 50*time.Millisecond)
}

// fetch waits for a server to give a page.
func fetch(t *testing.T, url string) (page string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) { page = get(c, url) })
	return page
}

func get(t require.TestingT, url string) string {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, string(body))
	return string(body)
}
