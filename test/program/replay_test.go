//go:build linux

package program

import (
	"compress/gzip"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/test/internal/rig"
)

const sysfsOnly = "[[inputs.rdmastat]]\nbackends = ['sysfs']\n"

func TestReplayGivesTheRecordedPointsAndTimes(t *testing.T) {
	input, path := rig.NewTree(t, 2).Input(), filepath.Join(t.TempDir(), "bug.rec")
	before := time.Now()
	rig.Run(t, 0, "[agent]\ninterval = '200ms'\n"+input, "record", "-o", path, "-count", "3")
	after := time.Now()

	replayed := rig.Run(t, 0, slow+sysfsOnly, "-replay", path).Stdout()
	times := rig.Times(rig.Parse(t, replayed))
	require.Len(t, times, 3)
	assert.WithinRange(t, time.Unix(0, times[0]), before, after)
	assert.WithinRange(t, time.Unix(0, times[2]), before.Add(400*time.Millisecond), after)
	assert.Equal(t, replayed, rig.Run(t, 0, sysfsOnly+"replay = '"+path+"'").Stdout())

	varying := regexp.MustCompile(`(?m)^rdma_load,.*\n|duration_ns=\d+| \d+$`)
	live := varying.ReplaceAllString(rig.Run(t, 0, input, "-once").Stdout(), "")
	assert.Equal(t, strings.Repeat(live, 3), varying.ReplaceAllString(replayed, ""))
	assert.Equal(t, live, varying.ReplaceAllString(rig.Run(t, 0, sysfsOnly, "-replay", path, "-once").Stdout(), ""))

	coarse := rig.Run(t, 0, "[agent]\nprecision = '10s'\n"+sysfsOnly, "-replay", path).Stdout()
	assert.Len(t, rig.Times(rig.Parse(t, coarse)), 3, "rounding must not merge polls")
}

func TestSignalLeavesAValidRecording(t *testing.T) {
	// A test run that ignores SIGHUP would pass that on, so it is asked for here.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	defer signal.Reset(syscall.SIGHUP)
	for _, end := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		path := filepath.Join(t.TempDir(), "bug.rec")
		p := rig.Command(t, slow+rig.NewTree(t, 1).Input(), "record", "-o", path, "-count", "0").Start()
		p.AwaitLog("recording a poll every")
		assert.Equal(t, 0, p.Stop(end))
		assert.Equal(t, 1, strings.Count(rig.Run(t, 0, "", "-replay", path).Stdout(), "rx_bytes=4000i"))
	}
}

func TestRecordCutsARecordingDown(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bug.rec")
	rig.Run(t, 0, fast+rig.NewTree(t, 2).Input(), "record", "-o", path, "-count", "3")
	rig.Run(t, 0, sysfsOnly+"device_exclude = ['mlx5_0']", "record", "-replay", path, "-o", path, "-count", "2")
	replayed := rig.Run(t, 0, "", "-replay", path).Stdout()
	assert.Equal(t, 2, strings.Count(replayed, "rx_bytes=8000i"))
	assert.NotContains(t, replayed, "rx_bytes=4000i")
}

func TestRecordingHoldsNoCredential(t *testing.T) {
	config := rig.NewTree(t, 1).Input() + "[[outputs.influxdb_v2]]\nurls = ['http://127.0.0.1:1']\nbucket = 'b'\ntoken = 's3cret'"
	r, err := gzip.NewReader(strings.NewReader(rig.Run(t, 0, config, "record", "-o", "-", "-count", "1").Stdout()))
	require.NoError(t, err)
	unpacked, err := io.ReadAll(r)
	require.NoError(t, err)
	assert.Contains(t, string(unpacked), "port_rcv_data")
	assert.NotContains(t, string(unpacked), "s3cret")
}

func TestWrongConfigurationSparesAnEarlierRecording(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bug.rec")
	require.NoError(t, os.WriteFile(path, []byte("precious"), 0o600))
	rig.Run(t, 2, "[[inputs.rdmastat]]\nbackends = ['x']", "record", "-o", path)
	assert.Equal(t, 1, countIn(path, "precious"))
}

func TestDemoSaysSoAndNeverWritesToOutputs(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	p := rig.Run(t, 0, "[agent]\nquiet = true\n"+fileOutput(path), "-demo")
	assert.Contains(t, p.Stderr(), "recording")
	assert.Greater(t, len(rig.Times(rig.Parse(t, p.Stdout(), "rdma_device"))), 1)
	assert.NoFileExists(t, path)
}

func TestACopyOfAHangReplaysAsTheOriginal(t *testing.T) {
	tree, folder := rig.NewTree(t, 2), t.TempDir()
	tree.Hang("mlx5_1/ports/1/counters/port_rcv_data")
	original, copied := filepath.Join(folder, "original.rec"), filepath.Join(folder, "copy.rec")
	rig.Run(t, 1, "[agent]\ninterval = '10ms'\n"+tree.Input()+"timeout = '1s'", "record", "-o", original)
	rig.Run(t, 1, sysfsOnly, "record", "-replay", original, "-o", copied)

	want := rig.Run(t, 1, sysfsOnly, "-replay", original).Stdout()
	assert.Regexp(t, "rdma_device,.*device=mlx5_1,.* up=0i", want)
	assert.Equal(t, want, rig.Run(t, 1, sysfsOnly, "-replay", copied).Stdout())
}
