package demo_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/cli/demo"
	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	_ "github.com/rdmastat/rdmastat/plugins/backends/all"
)

// The recording was made by an earlier build. Today's must still find its whole scene there.
func TestRecordingShowsTrafficJobsAndAPod(t *testing.T) {
	player, err := recording.Read(bytes.NewReader(demo.Recording()))
	require.NoError(t, err)
	require.Equal(t, 10, player.Polls())
	assert.False(t, player.Synthetic())
	cfg := monitor.DefaultConfig()
	cfg.Rates = true
	cfg.Backend = map[string]map[string]any{"nldev": {"owner_tags": []any{"comm", "job_id", "pod_name"}}}
	c, err := monitor.New(cfg, monitor.Options{Host: player})
	require.NoError(t, err)
	defer c.Close()

	flowing, qps := 0, map[string]int64{}
	for range player.Polls() {
		result, err := c.Poll(t.Context(), 0)
		require.NoError(t, err)
		for _, p := range result.AllProblems() {
			assert.Equal(t, node.Absent, p.Cause, "%v", p)
		}
		batch, _ := c.Points(result)
		for _, p := range batch.Points {
			if rate, _ := p.Field("tx_packets_per_second"); rate.Float() > 0 {
				flowing++
			}
			if n, _ := p.Field("qp"); p.Tag("owner_type") == "process" {
				qps[p.Tag("device")+" "+p.Tag("comm")+" "+p.Tag("job_id")+p.Tag("pod_name")] = n.Int()
			}
		}
	}

	assert.Equal(t, 2*9, flowing, "both devices, from the second poll on")
	assert.Equal(t, map[string]int64{
		"rxe0 train 4217": 8, "rxe0 rping 4217": 2, "rxe1 checkpoint 4230": 2,
		"rxe1 train 4217": 8, "rxe1 rping inference-0": 2, "rxe1 serve inference-0": 4,
	}, qps)
}

func TestRecordingShowsWhoseTrafficItIs(t *testing.T) {
	player, err := recording.Read(bytes.NewReader(demo.Recording()))
	require.NoError(t, err)
	p := polltest.New(t, player, "backend.nldev = { usage = true, owner_tags = ['job_id'] }")
	first := p.Next()
	var last polltest.Poll
	for range player.Polls() - 1 {
		last = p.Next()
	}
	for device, owner := range map[string]string{"rxe0": "attribution=sole job_id=4217", "rxe1": "attribution=shared"} {
		sent := func(poll polltest.Poll) int {
			return poll.Fields("rdma_hw_counters device=" + device)["sent_pkts"].(int)
		}
		assert.Equal(t, sent(last)-sent(first), last.Fields("rdma_usage device=" + device + " " + owner)["tx_packets"])
	}
}
