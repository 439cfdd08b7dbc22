//go:build linux

package program

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/test/internal/rig"
)

func awaitMorePolls(t *testing.T, path string) {
	t.Helper()
	want := countIn(path, perPoll) + 3
	rig.Await(t, "more polls", func() bool { return countIn(path, perPoll) >= want })
}

func TestABlockedLogStopsNothing(t *testing.T) {
	_, w := pipe(t)
	size, err := unix.FcntlInt(w.Fd(), unix.F_GETPIPE_SZ, 0)
	require.NoError(t, err)
	_, err = w.Write(make([]byte, size))
	require.NoError(t, err)

	path := filepath.Join(t.TempDir(), "out")
	p := rig.Command(t, fast+rig.NewTree(t, 1).Input()+fileOutput(path))
	p.Cmd.Stderr = w
	p.Start()
	awaitMorePolls(t, path)
	assert.Equal(t, 0, p.Stop(syscall.SIGTERM))
}

func TestAStalledFileSparesItsTableAndIsOpenedOnce(t *testing.T) {
	fifo, path := filepath.Join(t.TempDir(), "fifo"), filepath.Join(t.TempDir(), "out")
	require.NoError(t, syscall.Mkfifo(fifo, 0o600))
	unread, err := os.OpenFile(fifo, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	require.NoError(t, err)
	defer unread.Close()

	config := fast + rig.NewTree(t, 8).Input() + fmt.Sprintf("[[outputs.file]]\nfiles = [%q, %q]\n", fifo, path)
	p := rig.Command(t, config).Start()
	p.AwaitLog(fifo + ": a write has not returned")
	for range 3 {
		require.True(t, p.Reload(config))
		awaitMorePolls(t, path)
	}
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.Cmd.Process.Pid))
	require.NoError(t, err)
	opened := 0
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		opened += strings.Count(target, fifo)
	}
	assert.Equal(t, 1, opened)
	assert.Equal(t, 1, p.Stop(syscall.SIGTERM))
}

func TestAReloadOfAnEmptyFileChangesNothing(t *testing.T) {
	p := rig.Command(t, fast+"[global_tags]\nrun = 'first'\n"+rig.NewTree(t, 1).Input()).Start()
	p.AwaitOutput(perPoll)
	for _, empty := range []string{"", "\n# written by a template\n"} {
		require.False(t, p.Reload(empty))
		p.AwaitMore(20, "run=first")
	}
	assert.Contains(t, p.Stderr(), "is empty")
	assert.Equal(t, 0, p.Stop(syscall.SIGTERM))

	assert.Regexp(t, `W! .*: is empty, so the defaults apply`, rig.Run(t, 0, "\n", "-demo").Stderr())
}

func TestAReloadOfAPipeChangesNothing(t *testing.T) {
	p := rig.Command(t, "", "-config", "/dev/stdin")
	p.Cmd.Stdin = strings.NewReader(fast + "[global_tags]\nrun = 'first'\n" + rig.NewTree(t, 1).Input())
	p.Start().AwaitOutput(perPoll)
	require.NoError(t, p.Cmd.Process.Signal(syscall.SIGHUP))
	p.AwaitLog("not reloaded, the old configuration stays in force: /dev/stdin: is not a regular file")
	p.AwaitMore(20, "run=first")
	assert.Equal(t, 0, p.Stop(syscall.SIGTERM))
}

func TestEachErrorHasItsLine(t *testing.T) {
	const config = "[agent]\nlogfile = ''\n[[outputs.file]]\nfiles = []\n"
	assert.Regexp(t, `^rdmastat: .*agent.logfile: .*\nrdmastat: .*outputs.file.files: .*\n$`, rig.Run(t, 2, config).Stderr())
}
