//go:build race

package testenv

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// errorLog keeps a test's errors in place of failing it.
type errorLog struct {
	testing.TB
	errors []string
}

func (l *errorLog) Errorf(format string, args ...any) {
	l.errors = append(l.errors, fmt.Sprintf(format, args...))
}

func TestWatchRacesSeesARaceInAKilledChild(t *testing.T) {
	program := filepath.Join(t.TempDir(), "racy")
	out, err := exec.Command("go", "build", "-race", "-o", program, "./testdata/racy").CombinedOutput()
	require.NoError(t, err, "%s", out)
	errorsOf := func(name string, args ...string) []string {
		var log errorLog
		t.Run(name, func(t *testing.T) {
			log.TB = t
			cmd := exec.Command(program, args...)
			cmd.Env = []string{WatchRaces(&log)}
			require.EqualError(t, cmd.Run(), "signal: killed")
		})
		return log.errors
	}

	assert.Empty(t, errorsOf("without a race"))
	reported := errorsOf("with a race", "race")
	require.Len(t, reported, 1)
	assert.Contains(t, reported[0], "WARNING: DATA RACE")
}
