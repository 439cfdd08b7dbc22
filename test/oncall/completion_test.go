package oncall_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

func submatches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// commandNames asks the dispatcher, and not the help that the scripts read.
func commandNames(t *testing.T) []string {
	_, list, _ := strings.Cut(rig.Run(t, 2, "", "no-such-thing").Stderr(), "choose from")
	names := submatches(`([a-z]+)`, list)
	require.Subset(t, names, []string{"top", "doctor", "record"})
	return names
}

// shell is an interactive one, with the completion loaded and a directory that has one file.
type shell struct{ *terminal }

func newShell(t *testing.T, name string) shell {
	h, dir, bin := fakehost.New(t.TempDir()), t.TempDir(), t.TempDir()
	h.Add("mlx5_0", fakehost.MLX5())
	h.Add("x$(touch ran)", fakehost.MLX5())
	require.NoError(t, os.WriteFile(dir+"/my site.toml", nil, 0o600))
	require.NoError(t, os.Symlink(testenv.Binary(t), bin+"/rdmastat"))
	t.Cleanup(func() { assert.NoFileExists(t, dir+"/ran", "a device's name stays text") })

	scripts := filepath.Join(testenv.Root(t), "packaging/completion")
	start := map[string]struct{ flag, setup string }{
		"bash": {"--norc", `source "$SCRIPTS/rdmastat.bash"; bind 'set show-all-if-ambiguous on'`},
		"zsh":  {"-f", `fpath=($SCRIPTS $fpath); autoload compinit; compinit -u -D; unsetopt listambiguous`},
	}[name]
	env := []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + dir, "HOST_SYS=" + h.Root + "/sys", "SCRIPTS=" + scripts}
	s := shell{newTerminalFor(t, 200, 50, env, testenv.Need(t, name), start.flag)}
	s.press(start.setup+`; cd; PS1='> '; echo ready$?`, "Enter")
	s.await("ready0")
	return s
}

// complete presses Tab after a line, and returns the screen.
func (s shell) complete(line string) string {
	s.press("C-u", "C-l")
	s.tmux("send-keys", "-l", line+"\t@")
	s.await("> " + line)
	screen := s.await("@")
	s.press("C-u", "C-l", "%")
	s.await("> %")
	return screen
}

func TestCompletion(t *testing.T) {
	commands := commandNames(t)
	flags := map[string][]string{}
	for _, command := range append(commands, "") {
		help := rig.Run(t, 0, "", append(strings.Fields(command), "-h")...).Stdout()
		flags[command] = append(submatches(`(?m)^  (-[\w-]+)`, help), "-h")
	}
	for _, name := range []string{"bash", "zsh"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShell(t, name)
			assert.Subset(t, strings.Fields(s.complete("rdmastat ")), commands)
			for command, want := range flags {
				assert.ElementsMatch(t, want, submatches(`\s(-[a-z][\w-]*)(?: +-- .*)?`, s.complete("rdmastat "+command+" -")), command)
			}
			for line, want := range map[string]string{
				"rdmastat help doc":            "rdmastat help doctor @",
				"rdmastat -format j":           "-format json @",
				"rdmastat -format=j":           "-format=json @",
				"rdmastat top -config m":       `-config my\ site.toml @`,
				"rdmastat top -count m":        "-count m@",
				"rdmastat history m":           "history mlx5_0 @",
				"rdmastat check -ignore x":     `-ignore x\$\(touch\ ran\) @`,
				"rdmastat report -- rdmasta":   "-- rdmastat @",
				"rdmastat report -- cat -n my": `-n my\ site.toml @`,
			} {
				assert.Contains(t, s.complete(line), want)
			}
		})
	}
}
