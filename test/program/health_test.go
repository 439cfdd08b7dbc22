//go:build linux

package program

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

const (
	linkDowned  = "mlx5_0/ports/1/counters/link_downed"
	flapFinding = "rdma_finding,blame=link,check=flaps"
	threeFlaps  = "the link went down 3 times in 24h"
)

// remembering returns a tree, and a configuration for it with a state file.
func remembering(t *testing.T) (tree *rig.Tree, config, stateFile string) {
	tree, stateFile = rig.NewTree(t, 1), filepath.Join(t.TempDir(), "new", "health.json.gz")
	return tree, fast + tree.Input() + tree.Booted() + fmt.Sprintf("health.state_file = %q\n", stateFile), stateFile
}

func awaitFile(t *testing.T, path string) {
	rig.Await(t, path, func() bool {
		_, err := os.Stat(path)
		return err == nil
	})
}

func checkOnce(t *testing.T, status int, config string, args ...string) string {
	t.Helper()
	return rig.Run(t, status, config, append([]string{"check", "-window", "0"}, args...)...).Stdout()
}

func TestFlapsOutliveTheDaemon(t *testing.T) {
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		tree, config, stateFile := remembering(t)
		p := rig.Command(t, config).Start()
		awaitFile(t, stateFile)
		tree.Set(linkDowned, "3")
		p.AwaitOutput(threeFlaps)
		p.Stop(signal)

		findings := rig.Parse(t, rig.Run(t, 0, config, "-once").Stdout(), "rdma_finding")
		require.Len(t, findings, 1)
		assert.Equal(t, int64(2), findings[0].Fields["status"])
		assert.Contains(t, findings[0].Fields["message"], threeFlaps)
	}
}

func TestAReloadKeepsTheMemoryWithoutAFile(t *testing.T) {
	tree := rig.NewTree(t, 1)
	config := fast + tree.Input() + tree.Booted() + "state_directory = '/dev/null'\n"
	p := rig.Command(t, config).Start()
	p.AwaitOutput("rdma_health")
	tree.Set(linkDowned, "3")
	p.AwaitOutput(threeFlaps)

	require.True(t, p.Reload(config+"health.limits.critical_flaps = 4\ntags.run = 'second'"))
	p.AwaitMore(2, "run=second status=1i,findings=1i")
	require.Equal(t, 0, p.Stop(syscall.SIGTERM))
	findings := rig.Parse(t, p.Stdout(), "rdma_finding")
	last := findings[len(findings)-1]
	assert.Equal(t, "second", last.Tags["run"])
	assert.Contains(t, last.Fields["message"], threeFlaps)
}

func TestAnOverrideHoldsFromTheReloadToItsEnd(t *testing.T) {
	tree, config, stateFile := remembering(t)
	p := rig.Command(t, config).Start()
	awaitFile(t, stateFile)
	tree.Set(linkDowned, "3")
	p.AwaitLog("health: CRITICAL flaps: mlx5_0/1")

	const override = "[[inputs.rdmastat.health.override]]\nmatch = ['mlx5_0/1']\nchecks = ['flaps']\nstatus = 'off'\n"
	require.True(t, p.Reload(config+override+"until = 2099-01-01T00:00:00Z"))
	p.AwaitLog("health: cleared after")
	checkOnce(t, 0, config+override)
	assert.Contains(t, checkOnce(t, 2, config+override+"until = 2020-01-01T00:00:00Z"), threeFlaps)
}

func TestCheckAndForgetBesideTheDaemon(t *testing.T) {
	tree, config, stateFile := remembering(t)
	p := rig.Command(t, config).Start()
	awaitFile(t, stateFile)
	tree.Set(linkDowned, "3")
	p.AwaitOutput(flapFinding)

	first, _, _ := strings.Cut(checkOnce(t, 2, config), "\n")
	assert.Regexp(t, `^RDMA CRITICAL: .*: 1 active port, 1 critical; mlx5_0/1: `+threeFlaps+`, last (at|between) .* UTC`, first)
	assert.Contains(t, checkOnce(t, 2, config, "-forget", "mlx5_9"), `"mlx5_9" matches nothing`)
	checkOnce(t, 0, config, "-forget", "mlx5_0")
	checkOnce(t, 0, config)

	p.AwaitMore(2, "status=0i,findings=0i")
	checkOnce(t, 0, config)
	require.Equal(t, 0, p.Stop(syscall.SIGTERM))
	assert.NoFileExists(t, stateFile+".forget")
	checkOnce(t, 0, config)
	assert.NotContains(t, p.Stderr(), "state file")
}

func TestCheckKeepsTheFileWithoutADaemon(t *testing.T) {
	tree := rig.NewTree(t, 1)
	config, stateFile := tree.Input()+tree.Booted(), filepath.Join(t.TempDir(), "health")
	for flaps, status := range []int{0, 1, 1, 2} {
		tree.Set(linkDowned, fmt.Sprint(flaps))
		checkOnce(t, status, config, "-state-file", stateFile)
	}
	checkOnce(t, 0, config)
	assert.Contains(t, checkOnce(t, 3, "", "-forget", "*"), "-maintenance need the state file")
}

func TestLearnedTablesCanBeAppended(t *testing.T) {
	good, short := rig.NewTree(t, 2), rig.NewTree(t, 1)
	tables := checkOnce(t, 0, good.Input(), "-learn")
	shipped := func(path string) string { return testenv.Read(t, filepath.Join(testenv.Root(t), path)) }
	stateFile := filepath.Join(t.TempDir(), "health")
	for name, config := range map[string]string{
		"packaged":          shipped("packaging/rdmastat.toml"),
		"for Slurm":         shipped("configs/slurm.toml"),
		"for production":    shipped("configs/production.toml"),
		"the sample":        rig.Run(t, 0, "", "-sample-config").Stdout(),
		"empty":             "",
		"no input":          "[agent]\ninterval = '1m'\n[[outputs.file]]\n",
		"no last newline":   "[[inputs.rdmastat]]\nrates = true",
		"a comment at last": "[[inputs.rdmastat]]\r\n[[inputs.rdmastat.device]]\r\nmatch=['*']\r\nstatic_tags.a='b' # end",
		"learned before":    tables,
	} {
		t.Run(name, func(t *testing.T) {
			for tree, want := range map[*rig.Tree]string{
				good:  "RDMA OK: ",
				short: "infiniband-400g: 1 active port, expected 2",
			} {
				require.NoError(t, os.RemoveAll(stateFile))
				p := rig.Command(t, config+tables, "check", "-window", "0", "-state-file", stateFile)
				p.Cmd.Env = append(p.Cmd.Env, tree.Env()...)
				p.Start().Wait()
				assert.Contains(t, p.Stdout(), want)
			}
		})
	}
}

func TestLearnPrintsNothingButTables(t *testing.T) {
	tree := rig.NewTree(t, 2)
	tree.Set("mlx5_0/ports/1/state", "2: INIT")
	p := rig.Run(t, 0, tree.Input(), "check", "-window", "0", "-learn")
	assert.Contains(t, p.Stdout(), "ports = 1\n")
	assert.NotContains(t, p.Stdout(), "INIT")
	assert.Contains(t, p.Stderr(), "it is not in good order")

	tree.Set("mlx5_1/ports/1/state", "2: INIT")
	assert.Empty(t, checkOnce(t, 3, tree.Input(), "-learn"))
	assert.Empty(t, checkOnce(t, 3, tree.Input(), "-learn", "-no-such-flag"))
}

func TestCheckGivesUpAtItsTimeout(t *testing.T) {
	tree := rig.NewTree(t, 1)
	tree.Hang(linkDowned)
	out := checkOnce(t, 3, tree.Input()+"timeout = '1h'", "-timeout", "200ms", "-json")
	var report struct {
		Status   string
		Findings []struct{ Message string }
	}
	require.NoError(t, json.Unmarshal([]byte(out), &report))
	assert.Equal(t, "UNKNOWN", report.Status)
	require.Len(t, report.Findings, 1)
	assert.Equal(t, "no verdict within 200ms", report.Findings[0].Message)

	// The limit holds from the start, as when the configuration is on a server that is gone.
	stuck := filepath.Join(t.TempDir(), "rdmastat.toml")
	require.NoError(t, syscall.Mkfifo(stuck, 0o600))
	assert.Contains(t, checkOnce(t, 3, "", "-timeout", "200ms", "-config", stuck), "no verdict within 200ms")
}

func TestNoSlipPassesAsOK(t *testing.T) {
	healthy := rig.NewTree(t, 1)
	for _, slip := range []string{
		"-h node1", "-h=node1", "--help=node1", "-H node1", "-hnode1", "node1", "-window 0 -h", "-- -h", "-timeout 1s",
	} {
		p := rig.Command(t, "", append([]string{"check"}, strings.Fields(slip)...)...)
		p.Cmd.Env = append(p.Cmd.Env, healthy.Env()...)
		assert.Equal(t, 3, p.Start().Wait(), slip)
		assert.Regexp(t, "^RDMA UNKNOWN: ", p.Stdout(), slip)
	}
	assert.Contains(t, rig.Run(t, 0, "", "check", "-h").Stdout(), "Usage: rdmastat check")
}

func TestForgetBeforeTheServiceHasEverRun(t *testing.T) {
	out := checkOnce(t, 0, rig.NewTree(t, 1).Input(), "-state-file", t.TempDir()+"/rdmastat/health", "-forget", "*")
	assert.Contains(t, out, "RDMA OK: ")
}
