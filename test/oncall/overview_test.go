package oncall_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

func TestTheBareProgram(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5())
	h.Add("mlx5_1", fakehost.MLX5()).Set("ports/1/rate", "100 Gb/sec (1X NDR)")
	env := []string{"HOST_SYS=" + h.Root + "/sys", "HOST_PROC=" + h.Root + "/proc"}
	var (
		bare     = newTerminal(t, 80, 40, env)
		empty    = newTerminal(t, 80, 40, nil)
		withFlag = newTerminal(t, 200, 200, env, "-format", "influx")
		piped    = newTerminalFor(t, 200, 200, env, "sh", "-c", `"$0" | cat`, testenv.Binary(t))
	)

	bare.await("status 0")
	screen := bare.capture("-J")
	assert.Regexp(t, `^RDMA CRITICAL: \S+: 2 active ports, 1 critical; mlx5_1/1: runs at 100 Gb/s`, screen)
	assert.Regexp(t, `\nPORT +STATE .*\nmlx5_0/1 +ACTIVE +400G +0 .*\nmlx5_1/1 +ACTIVE +100G +0 `, screen)
	for _, command := range commandNames(t) {
		assert.Contains(t, screen, "\n  rdmastat "+command+" ")
	}
	_, next, _ := strings.Cut(screen, "\nPORT")
	for line := range strings.SplitSeq(next, "\n") {
		assert.LessOrEqual(t, len(strings.TrimRight(line, " ")), 80, line)
	}

	assert.Regexp(t, `^RDMA UNKNOWN: .*no RDMA device is visible`, empty.await("status 0"))

	for _, daemon := range []*terminal{withFlag, piped} {
		assert.NotContains(t, daemon.await("rdma_collector,"), "Try next")
	}
}
