//go:build linux

package shipping

import (
	"fmt"
	"io/fs"
	"net/http"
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

const nobody = 65534

// program is a configuration file that sets no buffer key, and a database that is down at first.
type program struct {
	spoolOutage
	t          *testing.T
	file, base string
	// user is nil for the test's own.
	user *syscall.Credential
}

func newProgram(t *testing.T, name, stateDirectory string) *program {
	p := &program{t: t, file: filepath.Join(t.TempDir(), "rdmastat.toml")}
	p.dir, p.base = stateDirectory, fmt.Sprintf("[global_tags]\nprogram = %q\n", name)+rig.NewTree(t, 1).Input()+witness
	url := p.db.start(t, func(w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) })
	p.config = fast + p.base + p.db.output(url)
	return p
}

func (p *program) start(args ...string) *rig.Process {
	require.NoError(p.t, os.WriteFile(p.file, []byte(p.config), 0o644))
	run := rig.Command(p.t, "", append(args, "-config", p.file)...)
	run.Cmd.Env = append(run.Cmd.Env, "STATE_DIRECTORY="+p.dir)
	if p.user != nil {
		// The checkout and the test's directories may be closed to that user.
		copied := filepath.Join(p.t.TempDir(), "rdmastat")
		require.NoError(p.t, os.WriteFile(copied, []byte(testenv.Read(p.t, run.Cmd.Path)), 0o755))
		require.NoError(p.t, os.Chmod(filepath.Dir(filepath.Dir(copied)), 0o755))
		run.Cmd.Path, run.Cmd.Dir, run.Cmd.SysProcAttr = copied, "/", &syscall.SysProcAttr{Credential: p.user}
	}
	return run.Start()
}

// stop lets a run poll some more, ends it, and returns all that it printed.
func (p *program) stop(run *rig.Process) string {
	p.t.Helper()
	run.AwaitMore(3, perPoll)
	require.Equal(p.t, 0, run.Stop(syscall.SIGTERM))
	return run.Stdout()
}

// requireDelivered ends the outage and runs once. The database must then have what was printed, and no more.
func (p *program) requireDelivered(printed string) {
	p.t.Helper()
	p.db.recover()
	last := p.start("-once")
	require.Equal(p.t, 0, last.Wait())
	require.Equal(p.t, distinct(printed+last.Stdout()), distinct(p.db.lines()))
}

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Skip(t, "it takes root to run as two users")
	}
}

// handOver does what systemd does with a StateDirectory as its service starts.
func (p *program) handOver() {
	p.user = &syscall.Credential{Uid: nobody, Gid: nobody}
	require.NoError(p.t, filepath.WalkDir(p.dir, func(path string, _ fs.DirEntry, _ error) error {
		_ = os.Lchown(path, nobody, nobody) // a running program may have deleted it
		return nil
	}))
}

func spools(t *testing.T, dir string) []string {
	found, err := filepath.Glob(dir + "/*.spool")
	require.NoError(t, err)
	return found
}

func TestRestartInAnOutageLosesNothingByDefault(t *testing.T) {
	p := newProgram(t, "service", filepath.Join(t.TempDir(), "new"))
	good := p.config
	p.config = fast + p.base + p.db.output("http://127.0.0.1:1") + "token = 'mistyped'\n"
	printed := p.stop(p.start())
	p.config = good
	printed += p.stop(p.start())

	require.Len(t, spools(t, p.dir), 1)
	info, err := os.Stat(spools(t, p.dir)[0])
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o700), info.Mode().Perm())
	p.requireDelivered(printed)
}

func TestMemoryStrategyMakesNoSpool(t *testing.T) {
	p := newProgram(t, "service", t.TempDir())
	p.config = strings.Replace(p.config, "[agent]", "[agent]\nbuffer_strategy = 'memory'", 1)
	p.requireDelivered("")
	assert.Empty(t, spools(t, p.dir))
	assert.NotContains(t, p.db.lines(), "spool_failing")
}

func TestSpoolIsFoundAfterBufferDirectoryIsLeftOut(t *testing.T) {
	dir := t.TempDir()
	service, trial := newProgram(t, "service", dir), newProgram(t, "trial", dir)
	plain := service.config
	service.config = strings.Replace(plain, fast, fast+spool(dir), 1)
	printed := service.stop(service.start())
	trial.requireDelivered("")
	service.config = plain
	service.requireDelivered(printed)
}

func TestTwoProgramsOfOneUserKeepTheirOwnPoints(t *testing.T) {
	dir := t.TempDir()
	service, trial := newProgram(t, "service", dir), newProgram(t, "trial", dir)
	first := trial.start()
	first.AwaitOutput(perPoll)
	second := service.start()
	waiting := service.stop(second)
	trial.requireDelivered(trial.stop(first))
	service.requireDelivered(waiting)
	assert.NotContains(t, first.Stderr()+second.Stderr(), "cannot write the spool")
	assert.NotContains(t, second.Stderr(), "belongs to no output")
}

func TestRootLeavesTheServicesSpoolsAlone(t *testing.T) {
	needRoot(t)
	for name, keys := range map[string]func(dir string) string{"by default": func(string) string { return "" }, "named": spool} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			service, trial := newProgram(t, "service", dir), newProgram(t, "trial", dir)
			trial.file = service.file // as with other variables
			for _, p := range []*program{service, trial} {
				p.config = strings.Replace(p.config, fast, fast+keys(dir), 1)
			}
			service.handOver()
			running := service.start()
			running.AwaitOutput(perPoll)
			trial.db.recover()
			printed := trial.stop(trial.start())
			waiting := service.stop(running)
			trial.requireDelivered(printed)

			assert.Len(t, spools(t, dir), 1)
			service.requireDelivered(waiting)
		})
	}
}

func TestTrialThatRootStartedBeforeTheService(t *testing.T) {
	needRoot(t)
	dir, elsewhere := t.TempDir(), t.TempDir()
	service, trial := newProgram(t, "service", dir), newProgram(t, "trial", dir)
	trial.file = service.file
	first := trial.start()
	first.AwaitOutput(perPoll)
	require.Len(t, spools(t, dir), 1)
	trialsSpool := spools(t, dir)[0]

	service.handOver()
	second := service.start()
	waiting := service.stop(second)
	assert.NotContains(t, second.Stderr(), "cannot write the spool")

	// The directory's new owner can put a link in the place of root's spool.
	first.AwaitLog("belongs to another user")
	require.NoError(t, os.RemoveAll(trialsSpool))
	require.NoError(t, os.Symlink(elsewhere, trialsSpool))
	trial.db.recover()
	trial.requireDelivered(trial.stop(first))
	written, err := os.ReadDir(elsewhere)
	require.NoError(t, err)
	assert.Empty(t, written)
	service.requireDelivered(waiting)
}

func TestSpoolThatCannotBeMadeAtTheStart(t *testing.T) {
	obstacle := testenv.Save(t, "")
	p := newProgram(t, "service", filepath.Join(obstacle, "state"))
	test := p.start("-test-config")
	assert.Equal(t, 0, test.Wait())
	assert.Contains(t, test.Stderr(), "cannot write the spool")

	run := p.start()
	run.AwaitMore(3, "spool_failing=1i")
	run.AwaitLog("cannot write the spool")
	require.NoError(t, os.Remove(obstacle))
	run.AwaitOutput("spool_failing=0i")
	p.requireDelivered(p.stop(run))
	assert.Equal(t, 1, strings.Count(run.Stderr(), "cannot write the spool"))
	assert.Contains(t, run.Stderr(), "the spool can be written again")
}
