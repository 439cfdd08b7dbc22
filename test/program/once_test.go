//go:build linux

// Package program tests the built program from outside: its flags, outputs, signals and statuses.
package program

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

var update = flag.Bool("update", false, "write the golden files anew")

func TestGolden(t *testing.T) {
	tree := rig.NewTree(t, 2)
	tree.Set("mlx5_0/ports/1/counters/port_xmit_data", "9007199254740993")
	tree.Set("mlx5_0/ports/1/hw_counters/out_of_buffer", "7")
	tree.Set("mlx5_1/ports/1/counters/link_downed", "255")
	tree.Set("mlx5_1/ports/1/counters/port_rcv_errors", "N/A (no PMA)")
	tree.Set("mlx5_1/ports/1/state", "1: DOWN")
	tree.Set("mlx5_1/ports/1/phys_state", "2: Polling")
	tree.Set("mlx5_1/node_desc", "a b,c=\"d\"\nrdma_fake x=1 \xff\\")
	config := "[agent]\nhostname = 'node17'\n[global_tags]\ncluster = 'a100'\n" + tree.Input() + `
[inputs.rdmastat.health]
boot_grace = "0s"
[inputs.rdmastat.vendor.nvidia]
vendor_tags = ["vendor", "fw_version"]
[[inputs.rdmastat.device]]
match = ["*_1"]
static_tags = { rail = "1" }
`
	varying := regexp.MustCompile(`(?m)(duration_ns=|"duration_ns":|since=|"since":|"timestamp":)\d+|( )\d{19}$`)
	seconds := regexp.MustCompile(`(driver_seconds=|"driver_seconds":)[\d.e-]+`)
	for _, format := range []string{"influx", "json"} {
		got := varying.ReplaceAllString(rig.Run(t, 0, config, "-once", "-format", format).Stdout(), "${1}${2}0")
		got = seconds.ReplaceAllString(got, "${1}0")
		path := "testdata/golden." + format
		if *update {
			require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
		}
		want, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, string(want), got)
	}
}

func TestNoConfigurationAndNoDevices(t *testing.T) {
	p := rig.Run(t, 0, "", "-once")
	points := rig.Parse(t, p.Stdout())
	count := map[string]int{}
	for _, point := range points {
		count[point.Name]++
		assert.Zero(t, point.Time%1e9, "the default precision is a second")
	}
	assert.Equal(t, map[string]int{"rdma_collector": 7, "rdma_health": 1, "rdma_finding": 1}, count)
	assert.Equal(t, 1, strings.Count(p.Stderr(), "\n"))
}

func TestFormatReplacesTheOutputsAndKeepsNanoseconds(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	config := rig.NewTree(t, 1).Input() + fmt.Sprintf("[[outputs.file]]\nfiles = [%q]\n", path)
	before := time.Now()
	line, _, _ := strings.Cut(rig.Run(t, 0, config, "-once", "-format", "json").Stdout(), "\n")
	var object struct{ Timestamp int64 }
	require.NoError(t, json.Unmarshal([]byte(line), &object))
	assert.WithinRange(t, time.Unix(0, object.Timestamp), before, time.Now())
	assert.NoFileExists(t, path)
}

func TestHungDeviceIsStatus1WithTheRestWritten(t *testing.T) {
	tree := rig.NewTree(t, 2)
	tree.Hang("mlx5_0/ports/1/counters/port_rcv_data")
	p := rig.Run(t, 1, tree.Input()+"timeout = '3s'", "-once")
	assert.Regexp(t, `rdma_traffic,device=mlx5_1.*rx_bytes=8000i`, p.Stdout())
	assert.Regexp(t, `E! mlx5_0`, p.Stderr())
}

func TestWrongUsageIsStatus2(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct{ config, args, want string }{
		{"", "-onec", `did you mean "-once"?`},
		{"", "records", `did you mean "record"?`},
		{"", "-once record", "a command comes before its flags"},
		{"", "-once -execd", "give one of them"},
		{"", "-demo -replay x", "give one of them"},
		{"", "-format xml", "choose influx or json"},
		{"", "-config=", "name is empty"},
		{"", "-config a -config b", "only one file"},
		{"", "-config " + dir + "/none.toml", "none.toml: no such file"},
		{"", "-config " + dir, "is a directory"},
		{"", "-replay once_test.go", "once_test.go: not a recording"},
		{"", "once_test.go", "put -config or -replay before a file"},
		{"", "record", "give -o FILE"},
		{"", "record -o " + dir + "/x -count -1", "must not be negative"},
		{"[agent]\ninterval = 0", "-once", "rdmastat.toml: agent.interval"},
		{"[[inputs.rdmastat]]\nreplay = '" + dir + "/none'", "-once", "inputs.rdmastat.replay"},
		{"[[outputs.file]]\nfiles = ['" + dir + "/none/x']", "-once", "outputs.file: open " + dir},
	} {
		p := rig.Run(t, 2, c.config, strings.Fields(c.args)...)
		assert.Contains(t, p.Stderr(), c.want)
		assert.Equal(t, 1, strings.Count(p.Stderr(), "\n"))
		assert.Empty(t, p.Stdout())
	}
}

func TestHelp(t *testing.T) {
	help := rig.Run(t, 0, "", "-h").Stdout()
	for _, word := range strings.Fields("-config -once -execd -format -demo -replay -sample-config -version record Exit") {
		assert.Contains(t, help, word)
	}
	assert.Contains(t, rig.Run(t, 0, "", "help", "record").Stdout(), "-count N")
}

func TestSampleConfigurationRuns(t *testing.T) {
	sample := rig.Run(t, 0, "", "-sample-config").Stdout()
	assert.Contains(t, rig.Run(t, 0, sample, "-once").Stdout(), "rdma_collector,")
}

func TestVersion(t *testing.T) {
	run := func(flags ...string) string {
		cmd := exec.Command("go", append(append([]string{"run", "-trimpath"}, flags...), "./cmd/rdmastat", "-version")...)
		cmd.Dir, cmd.Env = testenv.Root(t), append(os.Environ(), "CGO_ENABLED=0")
		out, err := cmd.Output()
		require.NoError(t, err)
		return string(out)
	}
	assert.Equal(t, "rdmastat v9.8.7\n", run("-ldflags=-X github.com/rdmastat/rdmastat/internal/cli.version=v9.8.7"))
	assert.Equal(t, "rdmastat (devel)\n", run("-buildvcs=false"))
}

func TestFullDiskIsAnError(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	require.NoError(t, err)
	defer full.Close()
	for _, args := range []string{"-once", "", "-demo", "-sample-config", "record -o - -count 1"} {
		p := rig.Command(t, "", strings.Fields(args)...)
		p.Cmd.Stdout = full
		assert.Equal(t, 1, p.Start().Wait(), args)
		assert.Contains(t, p.Stderr(), "no space left on device", args)
	}
}

func TestOneFullFileDoesNotEndItsSibling(t *testing.T) {
	p := rig.Command(t, fast+rig.NewTree(t, 1).Input()+"[[outputs.file]]\nfiles = ['/dev/full', 'stdout']\n").Start()
	p.AwaitMore(3, perPoll)
	assert.Equal(t, 1, p.Stop(syscall.SIGTERM))
	assert.Contains(t, p.Stderr(), "no space left on device")
}

func TestRedirectedOutputGoesOnWhereATornLineWasCut(t *testing.T) {
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	require.NoError(t, err)
	defer out.Close()
	p := rig.Command(t, rig.NewTree(t, 4).Input(), "-once")
	p.Cmd.Path, p.Cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 4; exec "$@"`, "sh"}, p.Cmd.Args...)
	p.Cmd.Stdout = out
	assert.Equal(t, 1, p.Start().Wait())

	_, err = out.WriteString("next\n")
	require.NoError(t, err)
	assert.Equal(t, 1, countIn(out.Name(), "\nnext\n"))
}

func TestFullDiskLeavesNoTornLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	p := rig.Command(t, rig.NewTree(t, 4).Input()+fmt.Sprintf("[[outputs.file]]\nfiles = [%q]\n", path), "-once")
	p.Cmd.Path, p.Cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 4; exec "$@"`, "sh"}, p.Cmd.Args...)
	assert.Equal(t, 1, p.Start().Wait())

	written, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Regexp(t, ` \d{19}\n$`, string(written))
}
