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
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if err := NoteSkip(t.Name(), reason); err != nil {
		t.Fatal(err)
	}
	t.Skip(reason)
}

// NoteSkip is [Skip] for code that runs outside any test; an error means that it may not skip.
// go test hides a skip without -v, so the reason goes to the file that $RDMASTAT_SKIPS names,
// from which "make test" reports.
func NoteSkip(what, reason string) error {
	if os.Getenv("CI") == "true" {
		return fmt.Errorf("with CI=true a skip is a failure: %s", reason)
	}
	path := os.Getenv("RDMASTAT_SKIPS")
	if path == "" {
		return nil
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = fmt.Fprintf(f, "%s: %s\n", what, strings.ReplaceAll(reason, "\n", " "))
	return err
}

// Need returns the path of a program, or skips the test.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := FindProgram(program)
	if err != nil {
		Skip(t, "%v", err)
	}
	return path
}

// FindProgram looks among the servers that "make setup" unpacked, then on the PATH, then in the
// sbin folders, which Debian leaves off an ordinary user's PATH.
func FindProgram(program string) (string, error) {
	for _, dir := range []string{filepath.Join(CacheDir(), "bin"), "", "/usr/sbin", "/sbin"} {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf(`%s is missing; on Debian, "make setup" gets it`, program)
}

// CacheDir is where "make setup" unpacks servers and kernels.
func CacheDir() string {
	if dir := os.Getenv("XDG_CACHE_HOME"); dir != "" {
		return filepath.Join(dir, "rdmastat")
	}
	return filepath.Join(os.Getenv("HOME"), ".cache", "rdmastat")
}

// Root returns the main module's folder, also to the tests of a nested module.
func Root(t testing.TB) string {
	t.Helper()
	root, err := FindRoot()
	if err != nil {
		t.Fatal(err)
	}
	return root
}

// startDir is taken before any test can change the working folder.
var startDir, errStartDir = os.Getwd()

// FindRoot is [Root] for code that runs outside any test.
func FindRoot() (string, error) {
	if errStartDir != nil {
		return "", errStartDir
	}
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "internal", "testing", "testenv")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s is not inside a checkout of rdmastat", startDir)
}

// Binary returns the path of the rdmastat program: $RDMASTAT_BIN if that is set, and otherwise
// one that it builds, once for each test binary.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := FindBinary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Command returns a run of the program that keeps its state apart from the machine's.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Binary(t), args...)
	cmd.Env = append(os.Environ(), "STATE_DIRECTORY="+t.TempDir())
	return cmd
}

// FindBinary is [Binary] for code that runs outside any test.
func FindBinary() (string, error) {
	if path := os.Getenv("RDMASTAT_BIN"); path != "" {
		return path, nil
	}
	return buildBinary()
}

var buildBinary = sync.OnceValues(func() (string, error) { return Build("./cmd/rdmastat") })

// Build compiles a main package, named from the module's root, into a static program under
// build/test, and returns its path.
func Build(pkg string) (string, error) {
	root, err := FindRoot()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "build", "test", filepath.Base(pkg))
	// Another package's tests may be running the last one, so it is replaced by a rename.
	fresh := fmt.Sprintf("%s.%d", path, os.Getpid())
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", fresh, pkg)
	cmd.Dir = root
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return path, os.Rename(fresh, path)
}
