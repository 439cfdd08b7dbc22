//go:build linux

package telegraf

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

const linkDowned = "mlx5_0/ports/1/counters/link_downed"

// verdicts returns each finding as "check status message".
func verdicts(t *testing.T, out string) (lines []string) {
	for _, p := range rig.Parse(t, out, "rdma_finding") {
		lines = append(lines, fmt.Sprint(p.Tags["check"], " ", p.Fields["status"], " ", p.Fields["message"]))
	}
	return lines
}

func TestHealthTablesMeanTheSameInBoth(t *testing.T) {
	for program, run := range map[string]func(config string) *exec.Cmd{
		"Telegraf": func(config string) *exec.Cmd { return command(t, toStdout+config, "--once") },
		"alone": func(config string) *exec.Cmd {
			return testenv.Command(t, "-once", "-config", testenv.Save(t, config))
		},
	} {
		tree := rig.NewTree(t, 2)
		config := tree.Input() + tree.Booted() + fmt.Sprintf(`
  [inputs.rdmastat.health]
    state_file = %q
    memory = 7200
    skip = []
    [inputs.rdmastat.health.limits]
      critical_flaps = 2
      quiet = "5m"
      raw_ber = 1e-6
      discard_burst = 1_000
    [[inputs.rdmastat.health.expect]]
      name = "rails"
      match = ["mlx5_[0-7]"]
      ports = 8
    [[inputs.rdmastat.health.expect]]
      match = ["mlx5_1"]
      rate_gbps = 400.5
      fw_version = ["28.40.*", "28.39.*"]
    [[inputs.rdmastat.health.override]]
      checks = ["version"]
      status = "CRITICAL"
      until = 2099-01-15T00:00:00Z
    [[inputs.rdmastat.health.override]]
      checks = ["flaps"]
      critical_flaps = 9
      until = 2020-01-15T00:00:00Z
`, filepath.Join(t.TempDir(), "health"))
		finish(t, run(config))
		tree.Set(linkDowned, "2")
		got := verdicts(t, finish(t, run(config)))
		require.Len(t, got, 4, program)
		slices.Sort(got)
		assert.Contains(t, got[0], "flaps 2 the link went down 2 times in 2h", program)
		assert.ElementsMatch(t, []string{
			"ports 2 rails: 2 active ports, expected 8",
			"rate 2 runs at 400 Gb/s, expected at least 400.5 Gb/s",
			"version 2 has firmware 28.41.1000, where group 2 expects 28.40.* or 28.39.*",
		}, got[1:], program)
	}
}

func TestMistakesInHealthTablesStopTheAgent(t *testing.T) {
	const expect = "[[inputs.rdmastat.health.expect]]\nports = 1\n"
	for tables, want := range map[string]string{
		"[inputs.rdmastat.health]\ninterval = '1m'":          `health.interval: unknown key`,
		"[inputs.rdmastat.health.limits]\ncritical_flap = 2": `health.limits.critical_flap: unknown key.*"critical_flaps"`,
		expect + expect + "rate = 400":                       `health.expect \(number 2\).rate: unknown key`,
		expect + "match = ['mlx5_[']":                        `health.expect \(number 1\).match: bad pattern`,
	} {
		out, err := command(t, toStdout+demoInput(t, tables), "--once").CombinedOutput()
		assert.Error(t, err, tables)
		assert.Regexp(t, want, string(out))
	}
}

func TestTelegrafTakesLearnedTablesAndKeepsTheMemoryAcrossAReload(t *testing.T) {
	tree := rig.NewTree(t, 1)
	input := tree.Input() + tree.Booted()
	learned := rig.Run(t, 0, input, "check", "-window", "0", "-learn").Stdout()
	cmd := command(t, input+toStdout+learned)

	var flapped, reloaded bool
	var before int // how much was printed when the second input had started
	out, _ := runUntil(t, cmd, func(out, log string) bool {
		switch {
		case !flapped && strings.Contains(out, "rdma_health"):
			tree.Set(linkDowned, "3")
			flapped = true
		case !reloaded && strings.Contains(out, "rdma_finding"):
			require.NoError(t, cmd.Process.Signal(syscall.SIGHUP))
			reloaded = true
		case before == 0 && strings.Count(log, "[agent] Config:") == 2:
			before = strings.LastIndexByte(out, '\n') + 1
		}
		return before > 0 && strings.Count(out[before:], "rdma_health,host=") > 1
	})
	after := verdicts(t, out[before:])
	require.NotEmpty(t, after)
	for _, finding := range after {
		assert.Contains(t, finding, "flaps 2 the link went down 3 times")
	}
}

func TestInputsThatDivideTheDevicesEachRememberByDefault(t *testing.T) {
	tree, state := rig.NewTree(t, 2), t.TempDir()
	config := toStdout
	for _, device := range []string{"mlx5_0", "mlx5_1"} {
		config += tree.Input() + tree.Booted() + fmt.Sprintf("device_include = [%q]\n", device)
	}
	run := func() []string {
		cmd := command(t, config, "--once")
		cmd.Env = append(cmd.Env, "STATE_DIRECTORY="+state)
		return verdicts(t, finish(t, cmd))
	}
	assert.Empty(t, run())
	tree.Set(linkDowned, "3")
	tree.Set("mlx5_1/ports/1/counters/link_downed", "3")
	got := run()
	require.Len(t, got, 2)
	for _, finding := range got {
		assert.Contains(t, finding, "flaps 2 the link went down 3 times")
	}
}
