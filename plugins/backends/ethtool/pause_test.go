package ethtool_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

func TestPauseCountersWithPaddingOrADigitInTheirNames(t *testing.T) {
	for driver, tc := range map[string]struct {
		stats         stats
		three, global fields
	}{
		"cxgb4": {
			stats{"rx_ppp3_frames         ": 1, "tx_pause_frames        ": 2},
			fields{"rx_frames": 1}, fields{"tx_frames": 2},
		},
		"ionic": {
			stats{"tx_pripause_3_1us_count": 1, "rx_pause_1us_count": 2, "frames_rx_pause": 3, "frames_rx_pripause": 99},
			fields{"tx_duration_us": 1}, fields{"rx_duration_us": 2, "rx_frames": 3},
		},
	} {
		h := fakehost.New(t.TempDir())
		h.Add("dev0", fakehost.MLX5RoCE("eth0"))
		h.SetEthtool("eth0", tc.stats)
		poll := polltest.New(t, h, "").Next()
		assert.Len(t, poll.All("rdma_pause"), 2, driver)
		assert.Equal(t, tc.three, poll.Fields("rdma_pause priority=3"), driver)
		assert.Equal(t, tc.global, poll.Fields("rdma_pause priority=global"), driver)
	}
}
