//go:build linux

package kernel_test

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/serializers/influx"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	_ "github.com/rdmastat/rdmastat/plugins/backends/all"
)

// The tables of two backends, for building configurations.
const (
	nldevTable   = "\n[inputs.rdmastat.backend.nldev]\n"
	ethtoolTable = "\n[inputs.rdmastat.backend.ethtool]\n"
)

// configFile writes a configuration that begins inside [[inputs.rdmastat]], for any user to read.
// Its timeout keeps slow emulation from looking like a hung device.
func configFile(t *testing.T, settings string) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.Chmod(filepath.Dir(dir), 0o755))
	path := filepath.Join(dir, "rdmastat.toml")
	text := "[[inputs.rdmastat]]\ntimeout = '" + guest.Patience.String() + "'\n" + settings + "\n"
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// rdmastat runs the program, which must succeed, behind the words of a wrapper such as unshare.
func rdmastat(t *testing.T, wrapper []string, args ...string) (all points, log string) {
	t.Helper()
	return rdmastatExiting(t, 0, wrapper, args...)
}

func rdmastatExiting(t *testing.T, status int, wrapper []string, args ...string) (all points, log string) {
	t.Helper()
	words := slices.Concat(wrapper, []string{testenv.Binary(t)}, args)
	cmd := exec.Command(words[0], words[1:]...)
	var stderr bytes.Buffer
	state := t.TempDir() // for whichever user the wrapper picks
	require.NoError(t, errors.Join(os.Chmod(filepath.Dir(state), 0o755), os.Chmod(state, 0o777)))
	cmd.Env = append(os.Environ(), "STATE_DIRECTORY="+state)
	cmd.Dir, cmd.Stderr = "/", &stderr
	stdout, err := cmd.Output()
	require.Equal(t, status, cmd.ProcessState.ExitCode(), "%s: %v\n%s", cmd, err, &stderr)
	return parse(t, stdout), stderr.String()
}

var asNobody = []string{"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"}

// once returns the points of rdmastat -once.
func once(t *testing.T, settings string, wrapper ...string) points {
	t.Helper()
	all, _ := rdmastat(t, wrapper, "-once", "-config", configFile(t, settings))
	return all
}

// poller is a collector inside the test, for tests that change the host between two polls.
type poller struct {
	collector *monitor.Monitor
	log       strings.Builder
}

func newPoller(t *testing.T, opts monitor.Options, adjust ...func(*monitor.Config)) *poller {
	t.Helper()
	cfg := monitor.DefaultConfig()
	cfg.Timeout = option.Duration(guest.Patience)
	for _, f := range adjust {
		f(&cfg)
	}
	p := &poller{}
	opts.Log = slog.New(slog.NewTextHandler(&p.log, nil))
	var err error
	p.collector, err = monitor.New(cfg, opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, p.collector.Close()) })
	return p
}

// poll returns all that a view of the present shows, the standing owner dump included.
// Nothing may have failed.
func (p *poller) poll(t *testing.T) points {
	t.Helper()
	result, err := p.collector.Poll(t.Context(), guest.Patience)
	require.NoError(t, err)
	require.False(t, result.Failed(), "%v", result.AllProblems())
	return p.present(t, result)
}

func (p *poller) present(t *testing.T, f *node.Frame) points {
	t.Helper()
	batch, _ := p.collector.Points(f)
	text, err := influx.Append(nil, slices.Concat(batch.Points, batch.Standing))
	require.NoError(t, err)
	return parse(t, text)
}
