//go:build linux && cluster

// Package kit is what the two halves of "make test-cluster" share.
package kit

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

const (
	// Node is the name of the node that the guest plays.
	Node = "node0"
	// Password is what the Secret holds.
	Password = "0123abcd"
	// Busybox is the image of the guest's sandboxes and jobs.
	Busybox = "localhost/busybox:test"
)

// Manifest returns the path of the manifest under test.
func Manifest(t *testing.T) string {
	return filepath.Join(testenv.Root(t), "configs/kubernetes/daemonset.yaml")
}

// Image returns the image that the manifest names, and its tag.
func Image(t *testing.T) (image, tag string) {
	found := regexp.MustCompile(`image: (\S+:(\S+))`).FindStringSubmatch(testenv.Read(t, Manifest(t)))
	require.NotNil(t, found, "the manifest names no image with a tag")
	return found[1], found[2]
}

// Handover returns the path of a file that the host's half leaves for the guest's.
func Handover(t *testing.T, name string) string {
	dir := filepath.Join(testenv.Root(t), "build/cluster")
	require.NoError(t, os.MkdirAll(dir, 0o755))
	return filepath.Join(dir, name)
}

// Tool returns a path under what scripts/setup-cluster.sh unpacked.
func Tool(path string) string { return filepath.Join(testenv.CacheDir(), "cluster", path) }

// Write writes a file that every user can read, and returns its path.
func Write(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// Run returns the standard output of a command, which must succeed.
func Run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, out, &stderr)
	return strings.TrimSpace(string(out))
}

// Serve runs a server until the test ends, and shows the end of its log after a failure.
func Serve(t *testing.T, program string, args ...string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			lines := strings.SplitAfter(testenv.Read(t, log.Name()), "\n")
			t.Logf("%s:\n%s", filepath.Base(program), strings.Join(lines[max(0, len(lines)-40):], ""))
		}
	})
}

// Await returns once done reports true. It asks seldom, since asking slows what it waits for.
func Await(t *testing.T, what string, done func() bool) {
	t.Helper()
	t.Log("waiting for", what)
	for deadline := time.Now().Add(4 * time.Minute); !done(); time.Sleep(time.Second) {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}
