//go:build linux

package release

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

var (
	commandList   = regexp.MustCompile(`(?s)\nCommands.*?\n\n`)
	listedCommand = regexp.MustCompile(`(?m)^  (\w+) `)
	listedFlag    = regexp.MustCompile(`(?m)^  (-[\w-]+)`)
)

func TestCommandLinesKeepTheirStatuses(t *testing.T) {
	forEachRelease(t, func(t *testing.T, b baseline) {
		dir := workFolder(t, b)
		if capturing() {
			captureStatuses(t, b, dir)
		}
		statuses := b.read(t, "statuses.txt")
		require.NotEmpty(t, statuses)
		for line := range strings.Lines(statuses) {
			words := strings.Fields(line)
			t.Run(strings.Join(words[1:], " "), func(t *testing.T) {
				assert.Equal(t, words[0], strconv.Itoa(statusIn(t, dir, words[1:])))
			})
		}
	})
}

// workFolder holds the files that commands.txt names.
func workFolder(t *testing.T, b baseline) string {
	dir := copyOf(t, b.path("recordings"))
	host := rig.NewTree(t, 1)
	for name, config := range map[string]string{
		"good.toml":       "[agent]\nhostname = 'node'\n",
		"host.toml":       host.Input() + host.Booted(),
		"wrong.toml":      "[agent]\nno_such_key = true\n",
		"full.toml":       "[[outputs.file]]\nfiles = ['/dev/full']\n",
		"unwritable.toml": "[[outputs.file]]\nfiles = ['good.toml/points']\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(config), 0o600))
	}
	return dir
}

func statusIn(t *testing.T, dir string, args []string) int {
	p := rig.Command(t, "", args...)
	p.Cmd.Dir = dir
	return p.Start().Wait()
}

// captureStatuses fails if commands.txt leaves out a flag that the release's help lists.
func captureStatuses(t *testing.T, b baseline, dir string) {
	var statuses strings.Builder
	accepted := facts{}
	for line := range strings.Lines(testenv.Read(t, "commands.txt")) {
		args := strings.Fields(line)
		if len(args) == 0 || strings.HasPrefix(line, "#") {
			continue
		}
		status := statusIn(t, dir, args)
		fmt.Fprintln(&statuses, status, strings.Join(args, " "))
		if status == 0 {
			accepted.add(commandOf(args), args...)
		}
	}
	b.write(t, "statuses.txt", statuses.String())

	commands := captures(listedCommand, commandList.FindString(rig.Run(t, 0, "", "-h").Stdout()))
	require.NotEmpty(t, commands)
	for _, command := range slices.Concat([]string{""}, commands) {
		help := rig.Command(t, "", strings.Fields(command+" -h")...).Start()
		help.Wait()
		flags := captures(listedFlag, help.Stdout())
		require.NotEmpty(t, flags, command)
		assert.Subset(t, accepted.words(command), flags, "commands.txt needs a line that succeeds with each flag")
	}
}

// commandOf returns "" for the daemon.
func commandOf(args []string) string {
	if strings.HasPrefix(args[0], "-") {
		return ""
	}
	return args[0]
}
