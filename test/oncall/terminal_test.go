package oncall_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// terminal is rdmastat in a tmux server of its own, which ends with the test.
type terminal struct {
	t               *testing.T
	program, socket string
}

func newTerminal(t *testing.T, width, height int, env []string, args ...string) *terminal {
	return newTerminalFor(t, width, height, env, testenv.Binary(t), args...)
}

func newTerminalFor(t *testing.T, width, height int, env []string, program string, args ...string) *terminal {
	folder, err := os.MkdirTemp("", "tmux") //nolint:usetesting // a socket's path must be short
	require.NoError(t, err)
	term := &terminal{t: t, program: testenv.Need(t, "tmux"), socket: filepath.Join(folder, "socket")}
	env = append(slices.Clip(env), "STATE_DIRECTORY="+t.TempDir(), testenv.WatchRaces(t))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the screen:\n%s", term.capture())
		}
		term.tmux("kill-server")
		os.RemoveAll(folder)
	})
	term.tmux(slices.Concat(
		[]string{"new-session", "-d", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height)},
		[]string{"sh", "-c", `trap : INT; env "$@"; echo "status $?"; exec cat`, "sh"}, env, []string{program}, args)...)
	return term
}

func (term *terminal) tmux(args ...string) string {
	term.t.Helper()
	cmd := exec.Command(term.program, append([]string{"-u", "-f", "/dev/null", "-S", term.socket}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "TZ=UTC", "HOST_SYS=" + filepath.Dir(term.socket)}
	out, err := cmd.CombinedOutput()
	require.NoError(term.t, err, "%s", out)
	return string(out)
}

func (term *terminal) press(keys ...string) { term.tmux(append([]string{"send-keys"}, keys...)...) }

func (term *terminal) capture(flags ...string) string {
	return term.tmux(append([]string{"capture-pane", "-p"}, flags...)...)
}

// await returns the screen once it holds text and has been drawn to its end.
func (term *terminal) await(text string) (screen string) {
	term.t.Helper()
	rig.Await(term.t, text, func() bool {
		earlier := screen
		screen = term.capture()
		return screen == earlier && strings.Contains(screen, text)
	})
	return screen
}
