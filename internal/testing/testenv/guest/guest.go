//go:build linux

// Package guest stages devices, traffic and processes for tests and benchmarks that run in the
// test VM (see vm.Main). All that a test stages is gone when it ends. Since it changes devices
// and kernel modules, it refuses to work anywhere else.
package guest

import (
	"bytes"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm/boot"
)

// Patience is how long to wait for something that must happen: an emulated kernel on a loaded
// machine is very slow.
const Patience = 2 * time.Minute

// Kernel returns the series of the guest's kernel. Outside a guest it fails the test.
func Kernel(t testing.TB) string {
	t.Helper()
	series := os.Getenv(boot.KernelVariable)
	require.NotEmpty(t, series, "this runs only in the test VM: call vm.Main from TestMain")
	return series
}

// OnlyOn skips the test on all kernels but one, such as vm.Newest. It is for what only that one
// has, and for what is the same on both.
func OnlyOn(t testing.TB, series string) {
	t.Helper()
	if Kernel(t) != series {
		t.Skipf("this %s, Linux %s", boot.OtherKernel, series)
	}
}

func command(t testing.TB, name string, args ...string) *exec.Cmd {
	t.Helper()
	Kernel(t)
	return exec.Command(name, args...)
}

// Run runs a command whose arguments hold no spaces, and returns its standard output.
// The command must succeed.
func Run(t testing.TB, line string) string {
	t.Helper()
	words := strings.Fields(line)
	return output(t, command(t, words[0], words[1:]...))
}

// Shell runs a script, all of whose commands must succeed, and returns its standard output.
func Shell(t testing.TB, script string) string {
	t.Helper()
	return output(t, command(t, "sh", "-ec", script))
}

func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, out, &stderr)
	return string(out)
}

// ReadText returns the one line of a sysfs file.
func ReadText(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.TrimSuffix(string(text), "\n")
}

// ReadInt returns the number in a sysfs file.
func ReadInt(t testing.TB, path string) int64 {
	t.Helper()
	n, err := strconv.ParseInt(ReadText(t, path), 10, 64)
	require.NoError(t, err)
	return n
}

// Await returns once done reports true. Unlike require.Eventually it calls done on the test's
// own goroutine, so done may fail the test.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

// UnloadRDMA unloads the kernel's whole RDMA stack, ib_core included, and returns a function
// that loads it again.
func UnloadRDMA(t testing.TB) (load func()) {
	t.Helper()
	Kernel(t)
	require.NoError(t, boot.UnloadModules(boot.RDMAModules))
	loaded := false
	load = func() {
		if !loaded {
			loaded = true
			require.NoError(t, boot.LoadModules(boot.RDMAModules))
		}
	}
	t.Cleanup(load)
	return load
}
