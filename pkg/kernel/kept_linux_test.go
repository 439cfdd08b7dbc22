package kernel

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/host/limit"
)

func TestPastTheBudgetFilesAreOpenedEachTimeAndNothingIsLost(t *testing.T) {
	var limit unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 64, Max: limit.Max}))
	defer func() { require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }()

	root := t.TempDir()
	// Two collectors share one budget.
	hosts := []Host{Live(root, ""), Live(root, "")}
	files := make([]File, 200)
	for i := range files {
		files[i] = hosts[i%2].Keep(fmt.Sprint("/sys/", i))
	}
	for round := range 4 {
		for i, f := range files {
			want := fmt.Sprint(round * i)
			require.NoError(t, os.WriteFile(fmt.Sprint(root, "/", i), []byte(want), 0o644))
			got, err := f.Read(make([]byte, 16))
			require.NoError(t, err)
			require.Equal(t, want, string(got))
		}
	}
	assert.EqualValues(t, 16, kept.Load())
	for _, f := range files {
		f.Close()
	}
	assert.Zero(t, kept.Load())
}

func TestNetdevOfTheSameNameInAnotherNamespaceIsNotOurs(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.MkdirAll(root+"/class/net/lo", 0o755))
	for address, ours := range map[string]bool{"00:00:00:00:00:00\n": true, "02:00:00:00:00:01\n": false} {
		require.NoError(t, os.WriteFile(root+"/class/net/lo/address", []byte(address), 0o644))
		_, err := Live(root, "").EthtoolStats("lo")
		assert.Equal(t, ours, !errors.Is(err, unix.ENODEV), "%v", err)
	}
}

func TestSizeLimits(t *testing.T) {
	root := t.TempDir()
	h := Live("", root)
	require.NoError(t, os.WriteFile(root+"/full", []byte(strings.Repeat("1", limit.FileSize)), 0o644))
	require.NoError(t, os.Symlink("/dev/zero", root+"/endless"))

	content, err := h.ReadFile("/proc/full")
	require.NoError(t, err)
	assert.Len(t, content, limit.FileSize)
	_, err = h.ReadFile("/proc/endless")
	require.ErrorIs(t, err, ErrTooLarge)
	_, err = h.Keep("/proc/full").Read(make([]byte, 16))
	require.ErrorIs(t, err, ErrTooLarge, "the first digits of a longer number are a wrong number")
}

func TestLargePagesHoldNoMoreMemory(t *testing.T) {
	assert.EqualValues(t, 16384, budgetFor(524288, 4<<10))
	assert.EqualValues(t, 1024, budgetFor(524288, 64<<10))
	assert.EqualValues(t, 256, budgetFor(1024, 64<<10))
}
