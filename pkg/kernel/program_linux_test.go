package kernel_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

func TestRunPassesEachArgumentAsItIs(t *testing.T) {
	out, err := kernel.Run(t.Context(), kernel.Live("", ""), "printf", "[%s]", "a b", "$HOME;*")
	require.NoError(t, err)
	assert.Equal(t, "[a b][$HOME;*]", string(out))
}

func TestRunSaysWhyAProgramFailed(t *testing.T) {
	host := kernel.Live("", "")
	require.NoError(t, kernel.FindProgram(host, "sh"))
	out, err := kernel.Run(t.Context(), host, "sh", "-c", "echo half; echo no >&2; echo device >&2; exit 3")
	require.EqualError(t, err, "exit status 3: no device")
	assert.Empty(t, out)

	t.Setenv("PATH", t.TempDir())
	require.ErrorIs(t, kernel.FindProgram(host, "sh"), syscall.ENOENT)
	_, err = kernel.Run(t.Context(), host, "sh")
	require.ErrorIs(t, err, syscall.ENOENT)
}

func TestRunLimitsTheOutput(t *testing.T) {
	host := kernel.Live("", "")
	out, err := kernel.Run(t.Context(), host, "head", "-c", strconv.Itoa(kernel.MaxOutputSize), "/dev/zero")
	require.NoError(t, err)
	assert.Len(t, out, kernel.MaxOutputSize)
	_, err = kernel.Run(t.Context(), host, "head", "-c", strconv.Itoa(kernel.MaxOutputSize+1), "/dev/zero")
	require.ErrorIs(t, err, kernel.ErrTooLarge)
}

func TestRunLeavesNothingRunningWhenItsContextEnds(t *testing.T) {
	file := filepath.Join(t.TempDir(), "pid")
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := kernel.Run(ctx, kernel.Live("", ""), "sh", "-c", `sleep 120 & echo $! >"$0"; wait`, file)
		ended <- err
	}()
	var pid []byte
	require.Eventually(t, func() bool {
		pid, _ = os.ReadFile(file)
		return len(pid) > 0
	}, time.Minute, time.Millisecond)
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
	assert.Eventually(t, func() bool {
		// Neither a zombie nor a process that is gone has a command line.
		line, _ := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/cmdline")
		return len(line) == 0
	}, time.Minute, time.Millisecond)
}
