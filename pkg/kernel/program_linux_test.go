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

	"github.com/rdmastat/rdmastat/internal/host/limit"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

func TestRunPassesEachArgumentAsItIs(t *testing.T) {
	out, err := kernel.Live("", "").Run(t.Context(), "printf", "[%s]", "a b", "$HOME;*")
	require.NoError(t, err)
	assert.Equal(t, "[a b][$HOME;*]", string(out))
}

func TestRunSaysWhyAProgramFailed(t *testing.T) {
	host := kernel.Live("", "")
	require.NoError(t, host.FindProgram("sh"))
	out, err := host.Run(t.Context(), "sh", "-c", "echo half; echo no >&2; echo device >&2; exit 3")
	require.EqualError(t, err, "exit status 3: no device")
	assert.Empty(t, out)

	t.Setenv("PATH", t.TempDir())
	require.ErrorIs(t, host.FindProgram("sh"), syscall.ENOENT)
	_, err = host.Run(t.Context(), "sh")
	require.ErrorIs(t, err, syscall.ENOENT)
}

func TestRunLimitsTheOutput(t *testing.T) {
	host := kernel.Live("", "")
	out, err := host.Run(t.Context(), "head", "-c", strconv.Itoa(limit.OutputSize), "/dev/zero")
	require.NoError(t, err)
	assert.Len(t, out, limit.OutputSize)
	_, err = host.Run(t.Context(), "head", "-c", strconv.Itoa(limit.OutputSize+1), "/dev/zero")
	require.ErrorIs(t, err, kernel.ErrTooLarge)
}

func TestRunLeavesNothingRunningWhenItsContextEnds(t *testing.T) {
	file := filepath.Join(t.TempDir(), "pid")
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := kernel.Live("", "").Run(ctx, "sh", "-c", `sleep 120 & echo $! >"$0"; wait`, file)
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
