package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// WatchRaces returns a setting for the environment of a child process. If the child was built with
// -race, any race that it reports fails the test, however the child ends. Call it before
// arranging for the child's end, so that the reports are read after that.
func WatchRaces(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	t.Cleanup(func() {
		reports, err := os.ReadDir(dir)
		if err != nil {
			t.Errorf("looking for race reports: %v", err)
		}
		for _, report := range reports {
			t.Errorf("a child process reported a race:\n%s", Read(t, filepath.Join(dir, report.Name())))
		}
	})
	// By default such a program sleeps for a second as it exits.
	return fmt.Sprintf("GORACE=log_path=%q atexit_sleep_ms=0", filepath.Join(dir, "race"))
}
