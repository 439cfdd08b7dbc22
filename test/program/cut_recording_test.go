//go:build linux

package program

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// unpacked returns as much as zcat would print.
func unpacked(path string) []byte {
	file, _ := os.ReadFile(path)
	z, err := gzip.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil
	}
	text, _ := io.ReadAll(z)
	return text
}

func TestRecordingOfAKilledProcessPlaysAndCanBeMadeWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bug.rec")
	polls := func() int { return bytes.Count(unpacked(path), []byte("\n")) - 1 }
	p := rig.Command(t, fast+rig.NewTree(t, 1).Input(), "record", "-o", path+".live", "-count", "0").Start()
	// A copy of a file that is being written is what a kill would leave of it.
	rig.Await(t, "three polls", func() bool {
		file, _ := os.ReadFile(path + ".live")
		return os.WriteFile(path, file, 0o640) == nil && polls() >= 3
	})
	p.Stop(syscall.SIGTERM)

	cut := rig.Run(t, 0, "[agent]\nquiet = true\n"+sysfsOnly, "-replay", path)
	assert.Regexp(t, fmt.Sprintf("W! the recording is cut short.*: %d\n", polls()), cut.Stderr())
	assert.Equal(t, polls(), strings.Count(cut.Stdout(), "rx_bytes=4000i"))

	file, err := os.ReadFile(path)
	require.NoError(t, err)
	piped := rig.Command(t, sysfsOnly, "-replay", "/dev/stdin")
	piped.Cmd.Stdin = bytes.NewReader(file)
	require.Equal(t, 0, piped.Start().Wait())
	assert.Equal(t, cut.Stdout(), piped.Stdout())

	rig.Run(t, 0, sysfsOnly, "record", "-replay", path, "-o", path, "-count", "0")
	whole := rig.Run(t, 0, sysfsOnly, "-replay", path)
	assert.NotContains(t, whole.Stderr(), "cut short")
	assert.Equal(t, cut.Stdout(), whole.Stdout())
}

func TestRecordedClockStepChangesNoWaitAndNoWindow(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bug.rec")
	rig.Run(t, 0, fast+rig.NewTree(t, 1).Input(), "record", "-o", path, "-count", "4")
	original := unpacked(path)
	window := func(args ...string) string {
		p := rig.Run(t, 0, sysfsOnly, append([]string{"check", "-json", "-replay", path}, args...)...)
		found := regexp.MustCompile(`"window[a-z_]*": ?[-0-9.e]+`).FindString(p.Stdout())
		require.NotEmpty(t, found)
		return found
	}
	whole, short := window(), window("-window", "1ns")

	for _, year := range []string{"1999", "2199"} {
		lines := strings.SplitAfter(string(original), "\n")
		for i := 2; i < len(lines); i++ {
			lines[i] = regexp.MustCompile(`"time":"\d{4}`).ReplaceAllString(lines[i], `"time":"`+year)
		}
		var file bytes.Buffer
		z := gzip.NewWriter(&file)
		_, err := z.Write([]byte(strings.Join(lines, "")))
		require.NoError(t, err)
		require.NoError(t, z.Close())
		require.NoError(t, os.WriteFile(path, file.Bytes(), 0o600))

		assert.Equal(t, whole, window())
		assert.Equal(t, short, window("-window", "1ns"))
		assert.Equal(t, 3, strings.Count(rig.Run(t, 0, sysfsOnly, "top", "-replay", path).Stdout(), "(recording)"))
	}
}
