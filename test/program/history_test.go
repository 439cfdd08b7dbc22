//go:build linux

package program

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

func (s *station) history(status int, args ...string) string {
	s.t.Helper()
	p := s.start(s.config, append([]string{"history"}, args...)...)
	require.Equal(s.t, status, p.Wait(), p.Stderr())
	return p.Stdout() + p.Stderr()
}

func TestHistoryOutlastsAKill(t *testing.T) {
	s := newStation(t)
	require.Zero(t, s.start(s.config, "-once").Wait())
	assert.Contains(t, s.history(1), "there is no history in "+s.dir)

	daemon := s.start(s.config)
	daemon.AwaitMore(6, "rdma_device,")
	// No poll waits for the disk, which can take a while over the first file.
	rig.Await(t, "the history", func() bool { return s.start(s.config, "history").Wait() == 0 })
	assert.Contains(t, s.history(0), "It was quiet")
	s.Set(linkDowned, "2")
	daemon.AwaitMore(6, "rdma_device,")
	daemon.Stop(syscall.SIGKILL)

	out := s.history(0, "-since", "1h")
	assert.Contains(t, out, "mlx5_0/1: link down 2 times between two polls")
	assert.NotContains(t, out, "quiet")

	var h view.History
	line := s.history(0, "*_1", "-json")
	require.NoError(t, json.Unmarshal([]byte(line), &h))
	assert.Equal(t, 1, strings.Count(line, "\n"))
	assert.NotContains(t, line, "mlx5_0")
	assert.Len(t, h.Ports, 1)
	assert.GreaterOrEqual(t, h.Polls, strings.Count(daemon.Stdout(), "rdma_device,")/2-1)

	assert.Contains(t, s.history(1, "-job", "7"), `no job "7"`)
	assert.Equal(t, "rdmastat: no device in the window matches mlx4_0\n", s.history(1, "mlx4_0"))
	assert.Contains(t, s.history(0, "mlx5_0/1"), "link down 2 times")
	assert.Contains(t, s.history(2, "-since", "noon"), "is not a time")
}

func TestHistoryOfARecording(t *testing.T) {
	out := rig.Run(t, 0, "", "history", "-job", "8812", "-replay", testenv.Root(t)+"/examples/synthetic.rec").Stdout()
	assert.Contains(t, out, "mlx5_0, mlx5_1, mlx5_2, mlx5_3: job 8812 of user user1 (train)")
	assert.Contains(t, out, "mlx5_2/1 counted symbol_errors 464, rx_errors 76")
	assert.Contains(t, rig.Run(t, 0, "", "history", "-demo").Stdout(), "pod ml/inference-0")
}
