package synthetic_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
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

	config, err := os.ReadFile(filepath.Join(testenv.Root(t), synthetic.ConfigPath))
	require.NoError(t, err)
	table := strings.NewReplacer("[[inputs.rdmastat]]", "", "[inputs.rdmastat.", "[").Replace(string(config))
	want, got := polltest.New(t, fresh, table), polltest.New(t, shipped, table)
	for i := range fresh.Polls() {
		poll := got.Next()
		require.Equal(t, want.Next().Points, poll.Points, `run "make synthetic-recording"`)
		require.Len(t, poll.All("* host=synthetic-gpu01"), len(poll.Points))
		require.Len(t, poll.All("rdma_usnic_flow device=usnic_0"), 2)
		switch i {
		case 0:
			assert.Len(t, poll.All("rdma_limits"), 7)
			assert.Equal(t, 0.3125, poll.Fields("rdma_owner device=mlx5_0 comm=train")["memlock_used"])
		case 5:
			checkSlowReadings(t, poll)
		}
	}
}

func checkSlowReadings(t *testing.T, poll polltest.Poll) {
	for selector, want := range map[string]polltest.Fields{
		"rdma_link device=mlx5_4":                 {"fec": "rs", "raw_ber": 3e-9},
		"rdma_link device=mlx5_5":                 {"down_reason": "no cable"},
		"rdma_phy device=mlx5_4":                  {"corrected_bits": 14400, "uncorrectable_blocks": 0},
		"rdma_module lane=":                       {"rx_power_low_dbm": -8.9},
		"rdma_module lane=3":                      {"rx_power_dbm": -9.6},
		"rdma_roce device=mlx5_4":                 {"mtu": 4096, "gid_index": 3, "pfc_mask": 8, "trust": "dscp"},
		"rdma_pcie pcie_address=0000:10:00.0":     {"fatal_errors": 0},
		"rdma_sensor device=mlx5_0":               {"temperature_celsius": 61.0},
		"rdma_firmware device=mlx5_0 reporter=fw": {"errors": 0},
	} {
		assert.Subset(t, poll.Fields(selector), want, selector)
	}
}
