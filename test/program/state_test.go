//go:build linux

package program

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// station is a host of two cards whose runs share a state directory, with no option set.
type station struct {
	*rig.Tree
	t                 *testing.T
	config, dir, file string
}

func newStation(t *testing.T) *station {
	s := &station{Tree: rig.NewTree(t, 2), t: t, dir: t.TempDir()}
	s.config, s.file = fast+s.Input()+s.Booted(), filepath.Join(s.dir, "health.json.gz")
	return s
}

func (s *station) start(config string, args ...string) *rig.Process {
	p := rig.Command(s.t, config, args...)
	p.Cmd.Env = append(append(p.Cmd.Env, s.Env()...), "STATE_DIRECTORY="+s.dir)
	return p.Start()
}

func (s *station) check(status int, config string, args ...string) string {
	s.t.Helper()
	p := s.start(config, append([]string{"check", "-window", "0"}, args...)...)
	require.Equal(s.t, status, p.Wait(), p.Stdout())
	return p.Stdout()
}

// flapped returns a host that is CRITICAL by its memory alone.
func flapped(t *testing.T) *station {
	s := newStation(t)
	assert.Contains(t, s.check(0, s.config), "there is no record")
	s.Set(linkDowned, "5")
	assert.NotContains(t, s.check(2, s.config), "there is no record")
	return s
}

func TestARunWithoutAConfigurationReadsTheMemoryAndKeepsNone(t *testing.T) {
	s := newStation(t)
	assert.Contains(t, s.check(0, ""), "there is no record")
	require.Zero(t, s.start("", "-once").Wait())
	left, err := os.ReadDir(s.dir)
	require.NoError(t, err)
	assert.Empty(t, left)

	s = flapped(t)
	before := testenv.Read(t, s.file)
	assert.Contains(t, s.check(2, ""), "went down 5 times")
	assert.Equal(t, before, testenv.Read(t, s.file))
}

func TestAStateDirectoryIsOpenToAllWhateverTheUmask(t *testing.T) {
	s := newStation(t)
	s.dir = filepath.Join(s.dir, "new")
	p := rig.Command(t, s.config, "check", "-window", "0")
	p.Cmd.Env = append(append(p.Cmd.Env, s.Env()...), "STATE_DIRECTORY="+s.dir)
	p.Cmd.Path, p.Cmd.Args = "/bin/sh", append([]string{"sh", "-c", `umask 077; exec "$@"`, "sh"}, p.Cmd.Args...)
	require.Zero(t, p.Start().Wait())
	info, err := os.Stat(s.dir)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o755), info.Mode().Perm())
}

func TestTheKeyWinsOverTheVariable(t *testing.T) {
	s, dir := newStation(t), t.TempDir()
	s.check(0, s.config+fmt.Sprintf("state_directory = %q", dir))
	assert.FileExists(t, filepath.Join(dir, "health.json.gz"))
	assert.NoFileExists(t, s.file)
}

func TestMemoryThatIsNotReadIsUnknownUntilItIs(t *testing.T) {
	s := flapped(t)
	require.NoError(t, os.Rename(s.file, s.file+".away"))
	require.NoError(t, os.Symlink(s.file+".away", s.file))
	assert.Contains(t, s.check(3, s.config), "cannot be read")

	daemon := s.start(s.config)
	daemon.AwaitOutput("status=3i,findings=1i,unsaved=1i")
	daemon.AwaitLog("cannot be read")
	require.NoError(t, os.Rename(s.file+".away", s.file))
	daemon.AwaitOutput(flapFinding)
	daemon.AwaitMore(2, "status=2i,findings=1i ")
}

func TestADirectoryThatCannotBeMadeIsTriedAgain(t *testing.T) {
	s := newStation(t)
	require.NoError(t, os.Remove(s.dir))
	require.NoError(t, os.WriteFile(s.dir, nil, 0o644))
	daemon := s.start(s.config)
	daemon.AwaitOutput("status=0i,findings=0i,unsaved=1i")
	daemon.AwaitLog("cannot be written")
	s.Set(linkDowned, "3")
	daemon.AwaitOutput(threeFlaps)

	require.NoError(t, os.Remove(s.dir))
	awaitFile(t, s.file)
	daemon.Stop(syscall.SIGKILL)
	assert.Contains(t, s.check(2, s.config), threeFlaps)
}

func TestCheckAgreesWithTheDaemonOnErrorsThatOutlastQuiet(t *testing.T) {
	t.Parallel()
	s := newStation(t)
	config := s.config + fmt.Sprintf("health.state_file = %q\nhealth.limits.quiet = '8s'", s.file)
	daemon := s.start(config)
	daemon.AwaitOutput("rdma_health")
	began := time.Now()
	for n := 0; time.Since(began) < 10*time.Second; n += 2 {
		s.Set("mlx5_0/ports/1/counters/symbol_error", fmt.Sprint(n))
		time.Sleep(100 * time.Millisecond)
	}
	s.Age(time.Since(began))
	assert.Regexp(t, `WARNING +errors +mlx5_0/1: symbol_errors`, s.check(1, config))
}

func TestANarrowerCheckErasesNothing(t *testing.T) {
	s := flapped(t)
	s.check(0, s.config+`device_include = ["mlx5_1"]`)
	s.check(2, s.config)
}

func TestASecondDaemonDoesNotUndoForget(t *testing.T) {
	s := flapped(t)
	slow := strings.Replace(s.config, fast, "[agent]\ninterval = '1h'\nround_interval = false\n", 1)
	first := s.start(slow)
	first.AwaitOutput(flapFinding)
	second := s.start(slow)
	second.AwaitOutput(flapFinding)
	require.Zero(t, first.Stop(syscall.SIGTERM))
	s.check(0, s.config, "-forget", "mlx5_0")
	require.Zero(t, second.Stop(syscall.SIGTERM))
	s.check(0, s.config)
}

func TestWhatAKilledWriteLeftIsRemoved(t *testing.T) {
	s := newStation(t)
	left := filepath.Join(s.dir, ".health.json.gz5577006791947779410")
	require.NoError(t, os.WriteFile(left, []byte("half"), 0o644))
	s.check(0, s.config)
	assert.NoFileExists(t, left)
}

func TestCheckNeedsOnlyTheVariablesThatBearOnTheVerdict(t *testing.T) {
	s := flapped(t)
	s.check(2, "[global_tags]\nsite = '${SITE}'\n"+s.config+`tags.rack = "${RACK}"
		[[outputs.influxdb_v2]]
		urls = ${URLS}
		token = "${TOKEN:?}"`)
	assert.Contains(t, s.check(3, s.config+`health.ignore = ["${SPARE}"]`), "SPARE is not set")
}
