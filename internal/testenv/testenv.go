// Package testenv gives tests what they need from the machine, or says why they cannot run.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Skip skips the test and says why. With CI=true, where nothing may be missing, it fails the test.
//
// go test hides a skip's reason without -v, so the reason is also added to the file that
// $RDMASTAT_SKIPS names, from which "make test" reports.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") == "true" {
		t.Fatalf("with CI=true a skip is a failure: %s", reason)
	}
	if path := os.Getenv("RDMASTAT_SKIPS"); path != "" {
		if err := appendLine(path, t.Name()+": "+reason); err != nil {
			t.Fatalf("noting a skip (%s): %v", reason, err)
		}
	}
	t.Skip(reason)
}

func appendLine(path, line string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = fmt.Fprintln(f, strings.ReplaceAll(line, "\n", " "))
	return err
}

// Need returns the path of a program, or skips the test. It also looks in the sbin folders,
// which Debian leaves off an ordinary user's PATH.
func Need(t testing.TB, program string) string {
	t.Helper()
	for _, dir := range []string{"", "/usr/sbin/", "/sbin/"} {
		if path, err := exec.LookPath(dir + program); err == nil {
			return path
		}
	}
	Skip(t, `%s is not installed; "make setup" installs it on Debian`, program)
	return ""
}

// startDir is taken before any test can change the working folder.
var startDir, errStartDir = os.Getwd()

// Root returns the main module's folder, also to the tests of a nested module.
func Root(t testing.TB) string {
	t.Helper()
	if errStartDir != nil {
		t.Fatal(errStartDir)
	}
	for dir := startDir; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "internal", "testenv")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			t.Fatalf("%s is not inside a checkout of rdmastat", startDir)
		}
	}
}

var built struct {
	sync.Once
	path string
	err  error
}

// Binary returns the path of the rdmastat program: $RDMASTAT_BIN if that is set, and otherwise
// one that it builds, once for each test binary.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("RDMASTAT_BIN"); path != "" {
		return path
	}
	root := Root(t)
	built.Do(func() {
		built.path = filepath.Join(root, "build", "test", "rdmastat")
		built.err = build(root, built.path)
	})
	if built.err != nil {
		t.Fatal(built.err)
	}
	return built.path
}

// build renames the program into place, since another package's tests may be running it.
func build(root, path string) error {
	fresh := fmt.Sprintf("%s.%d", path, os.Getpid())
	cmd := exec.Command("go", "build", "-trimpath", "-o", fresh, "./cmd/rdmastat")
	cmd.Dir = root
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building rdmastat: %w\n%s", err, out)
	}
	return os.Rename(fresh, path)
}
