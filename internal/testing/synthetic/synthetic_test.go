package synthetic_test

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/internal/testing/synthetic"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

// The files differ in their inode numbers, so it is the points that are compared.
func TestShippedRecordingIsCurrent(t *testing.T) {
	var made bytes.Buffer
	require.NoError(t, synthetic.Record(t.Context(), t.TempDir(), &made))
	fresh, err := recording.Read(&made)
	require.NoError(t, err)
	shipped, err := recording.Open(filepath.Join(testenv.Root(t), synthetic.Path))
	require.NoError(t, err)
	require.True(t, shipped.Synthetic())
	require.Equal(t, fresh.Polls(), shipped.Polls())

	want, got := polltest.New(t, fresh, ""), polltest.New(t, shipped, "")
	for range fresh.Polls() {
		poll := got.Next()
		require.Equal(t, want.Next().Points, poll.Points, `run "make synthetic-recording"`)
		require.Len(t, poll.All("* host=synthetic-gpu01"), len(poll.Points))
		require.Len(t, poll.All("rdma_usnic_flow device=usnic_0"), 2)
	}
}
