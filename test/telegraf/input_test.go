//go:build linux

package telegraf

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/cli/demo"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

func demoInput(t *testing.T, options string) string {
	t.Helper()
	return fmt.Sprintf("[[inputs.rdmastat]]\n  replay = %q\n%s\n", testenv.Save(t, string(demo.Recording())), options)
}

func TestOneBlockThreeWays(t *testing.T) {
	// It has each shape of TOML that the input takes, since two different decoders read it.
	block := demoInput(t, `
  rates = true
  timeout = 30
  vendor_tags = ["vendor", "node_*"]
  counter_exclude = ["rdma_*"]
  slow_counters = ["sent_pkts", "*_err"]
  [inputs.rdmastat.backend.nldev]
    owners_interval = "1s"
    owner_tags = ["comm", "job_id", "pod_name", "username"]
    max_points = 50
    details = ["qp", "cm_id", "mr"]
    detail_filter = { state = ["RTS", "ERR", "CONNECT"] }
  [inputs.rdmastat.vendor.software]
    vendor_tags = ["driver", "netdev"]
    static_tags = { support = 'a "b", c=d\e' }
  [[inputs.rdmastat.device]]
    match = ["rxe0"]
    [inputs.rdmastat.device.static_tags]
      rail = "0"
  [[inputs.rdmastat.device]]
    match = ["rxe*"]
    static_tags = { fabric = "lab" }`)

	alone := finish(t, testenv.Command(t, "-format", "influx", "-config", testenv.Save(t, "[agent]\nhostname = 'node'\n"+block)))
	want := rig.Parse(t, alone)
	for _, pattern := range []string{`rdma_rates,`, `rdma_qp,`, `rdma_owner,.*job_id=`, `rdma_traffic,.*fabric=lab.*netdev=.*rail=0.*support=`} {
		require.Regexp(t, "(?m)^"+pattern, alone)
	}

	t.Run("compiled in", func(t *testing.T) {
		out, log := runUntil(t, command(t, toStdout+block), func(_, log string) bool { return strings.Contains(log, "has ended") })
		assert.ElementsMatch(t, want, rig.Parse(t, out))
		assert.NotContains(t, log, "E! ")
	})
	t.Run("execd", func(t *testing.T) {
		out, _ := runUntil(t, command(t, toStdout+lingering(execdTable(t, block))+`restart_delay = "1h"`),
			func(_, log string) bool { return strings.Contains(log, "exited") })
		assert.ElementsMatch(t, want, rig.Parse(t, out))
	})
}

// lingering delays the exit that Telegraf sees. It closes a child's pipes as soon as the child
// has ended, whether or not it has read them (cmdWait in its internal/host/process).
func lingering(table string) string {
	return strings.Replace(table, "command = [", `command = ["/bin/sh", "-c", '"$@"; status=$?; /bin/sleep 2; exit $status', "sh", `, 1)
}

func TestExecdLogsAndStopsCleanly(t *testing.T) {
	config := fmt.Sprintf("[[inputs.rdmastat]]\nbackends = ['sysfs']\nhost_sys = %q\n", t.TempDir())
	_, log := runUntil(t, command(t, toStdout+execdTable(t, config)), func(out, _ string) bool {
		return strings.Count(out, "rdma_collector,backend=sysfs,host=node ") >= 3
	})
	assert.Len(t, regexp.MustCompile(`I! \[inputs.execd\] .*no RDMA device`).FindAllString(log, -1), 1, log)
	assert.Contains(t, log, "shut down")
	// That one is Telegraf's own: see lingering.
	assert.NotContains(t, regexp.MustCompile(`.*file already closed`).ReplaceAllString(log, ""), "E! ")
}

func TestExecdShowsAWrongConfiguration(t *testing.T) {
	_, log := runUntil(t, command(t, toStdout+lingering(execdTable(t, "[[inputs.rdmastat]]\nrate = true\n"))),
		func(_, log string) bool { return strings.Contains(log, "exited") })
	assert.Regexp(t, `E! \[inputs.execd\] .*rate: unknown key.*"rates"`, log)
}

func TestTwoInstances(t *testing.T) {
	first := demoInput(t, "device_include = ['rxe0']\n[inputs.rdmastat.backend.nldev]\nowners = false")
	second := demoInput(t, "slow_counters = 'minor'\nname_prefix = 'second_'\nvendor_tags = []\ndevice_exclude = ['rxe0']")
	points := func(config string) []rig.Point {
		out := finish(t, command(t, toStdout+config, "--once"))
		require.Contains(t, out, "rdma_port,")
		return rig.Parse(t, out)
	}
	assert.ElementsMatch(t, append(points(first), points(second)...), points(first+second))
}

func TestCounterAndGaugeTypes(t *testing.T) {
	out := finish(t, command(t, toStdout+"data_format = 'prometheus'\nuse_batch_format = true\n"+demoInput(t, ""), "--once"))
	assert.Contains(t, out, "# TYPE rdma_traffic_rx_packets counter\n")
	assert.Contains(t, out, "# TYPE rdma_owner_qp gauge\n")
}

func TestProbeRemovesOnlyTheInputWithoutDevices(t *testing.T) {
	const probe = "startup_error_behavior = 'probe'\n"
	empty := fmt.Sprintf("[[inputs.rdmastat]]\nalias = 'empty'\nname_prefix = 'empty_'\nbackends = ['sysfs']\nhost_sys = %q\n", t.TempDir())
	// Telegraf does not probe under --once.
	out, log := runUntil(t, command(t, toStdout+empty+probe+demoInput(t, probe)), func(_, log string) bool { return strings.Contains(log, "has ended") })
	assert.Regexp(t, `Failed to probe inputs.rdmastat::empty.*no RDMA device`, log)
	assert.NotContains(t, out, "empty_")
	assert.Contains(t, out, "rdma_port,")

	out = finish(t, command(t, toStdout+empty, "--once"))
	assert.Contains(t, out, "empty_rdma_collector,")
}

func TestSampleLoads(t *testing.T) {
	sample := finish(t, exec.Command(binary(t), "--usage", "rdmastat"))
	require.Contains(t, sample, testenv.Read(t, testenv.Root(t)+"/plugins/inputs/rdmastat/sample.conf"))
	everything := regexp.MustCompile(`(?m)^  # `).ReplaceAllString(sample, "")
	require.Contains(t, everything, "\n[inputs.rdmastat.backend.nldev]\n")

	for _, block := range []string{sample, everything} {
		finish(t, exec.Command(binary(t), "config", "check", "--config", testenv.Save(t, toStdout+block)))
		finish(t, testenv.Command(t, "-demo", "-once", "-config", testenv.Save(t, block)))
	}
}

func TestMistakesStopTheAgent(t *testing.T) {
	for options, want := range map[string]string{
		"rate = true":       `\["rate"\], but they were not used`,
		"timeout = 'quick'": `"quick" is not a duration`,
		"[inputs.rdmastat.backend.nldev]\nownres = true":                   `backend.nldev.ownres: unknown key.*"owners"`,
		"[inputs.rdmastat.backend.nldev]\ninterval = '1m'":                 `backend.nldev.interval: unknown key`,
		"[inputs.rdmastat.backend.nldev]\nmax_points = '5'":                `backend.nldev.max_points: found a string`,
		"[inputs.rdmastat.backend.nldev.detail_filter]\nstat = ['ERR']":    `backend.nldev.detail_filter.stat: unknown key.*"state"`,
		"[inputs.rdmastat.backend.sysfs]\ndevice_counters = 'never'":       `backend.sysfs.device_counters: unknown key`,
		"[inputs.rdmastat.backend.ethtool]\ncounter = []":                  `backend.ethtool.counter: unknown key.*"counters"`,
		"[inputs.rdmastat.backend.usnic]\nflows = true":                    `backend.usnic.flows: unknown key`,
		"[inputs.rdmastat.backend.nldv]\nowners = true":                    `backend.*nldv.*"nldev"`,
		"[inputs.rdmastat.vendor.mellanox]\nstatic_tag = { rail = '0' }":   `\["static_tag"\], but they were not used`,
		"[[inputs.rdmastat.device]]\nmatch = ['*']\ntags = { rail = '0' }": `static_tags`,
	} {
		out, err := command(t, toStdout+demoInput(t, options), "--once").CombinedOutput()
		assert.Error(t, err, options)
		assert.Regexp(t, want, string(out))
	}
}

// Files that are named to the go command are built whatever their constraints say.
func TestStubForOtherSystems(t *testing.T) {
	cmd := exec.Command("go", "test", "-v", "rdmastat.go", "rdmastat_test.go", "rdmastat_notlinux.go", "rdmastat_notlinux_test.go")
	cmd.Dir = testenv.Root(t) + "/plugins/inputs/rdmastat"
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), "--- PASS: TestSaysLinuxOnly")
}

func TestMakeTelegraf(t *testing.T) {
	version := finish(t, exec.Command(binary(t), "--version"))
	assert.Equal(t, "Telegraf 1.37.2\n", version)

	// While it is open, no new file can get its inode.
	old, err := os.Open(binary(t))
	require.NoError(t, err)
	defer old.Close()
	before, err := old.Stat()
	require.NoError(t, err)
	path, log, err := makeTelegraf()
	require.NoError(t, err, log)
	after, err := os.Stat(path)
	require.NoError(t, err)
	assert.True(t, os.SameFile(before, after), "it was linked again for nothing")

	_, log, err = makeTelegraf("TELEGRAF_PLUGINS=inputs.rdmastat,outputs.flie")
	require.Error(t, err)
	assert.Contains(t, log, "has no plugin outputs.flie;")
}
