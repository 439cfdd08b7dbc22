//go:build linux

package program

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

func TestTheBusDecidesAtTheGateOfAHostWithoutDevices(t *testing.T) {
	const infiniBand, ethernet, mellanox, intel = 0x020700, 0x020000, 0x15b3, 0x8086
	for name, c := range map[string]struct {
		class, vendor, device int
		driver                string
		status                int
	}{
		"a plain NIC":                    {ethernet, intel, 0x1521, "igb", 0},
		"an E810 without irdma":          {ethernet, intel, 0x1592, "ice", 0},
		"InfiniBand without mlx5_ib":     {infiniBand, mellanox, 0x1021, "mlx5_core", 2},
		"RoCE without mlx5_ib":           {ethernet, mellanox, 0x1021, "mlx5_core", 2},
		"a card without its driver":      {infiniBand, mellanox, 0x1021, "", 2},
		"a card that is lent to a guest": {infiniBand, mellanox, 0x1021, "vfio-pci", 3},
	} {
		t.Run(name, func(t *testing.T) {
			host := fakehost.New(t.TempDir())
			function := host.AddFunction("00:01.0/01:00.0", c.class, c.vendor)
			host.Write(function+"/device", fmt.Sprintf("%#04x", c.device))
			if c.driver != "" {
				host.Link(function+"/driver", path.Join("/sys/bus/pci/drivers", c.driver))
			}
			config := fmt.Sprintf("[[inputs.rdmastat]]\nbackends = ['sysfs']\nhost_sys = %q\n", host.Root+"/sys")
			out := checkOnce(t, c.status, config, "-gate")
			checkOnce(t, 3, config)
			if c.status == 2 {
				assert.Contains(t, out, "; the mellanox card at 0000:01:00.0 has ")
				checkOnce(t, 0, config, "-gate", "-ignore", "0000:01:00.0")
			}
			checkOnce(t, 2, config, "-gate", "-min-ports", "1")
		})
	}
}

// The statuses and the 80 bytes are those of node-problem-detector's custom plugin monitor.
func TestNodeProblemDetectorPlugin(t *testing.T) {
	const ok, problem, unknown = 0, 1, 2
	tree := rig.NewTree(t, 2)
	plugin := func(status int, config string, args ...string) string {
		t.Helper()
		out := rig.Run(t, status, config, append([]string{"check", "-npd"}, args...)...).Stdout()
		assert.LessOrEqual(t, len(out), 80)
		assert.Equal(t, 1, strings.Count(out, "\n"))
		return out
	}
	assert.Equal(t, "2 active RDMA ports\n", plugin(ok, tree.Input()))
	assert.Contains(t, plugin(unknown, "[["), "visibility: ")

	tree.Set("mlx5_1/ports/1/rate", "200 Gb/sec (2X NDR)")
	assert.Regexp(t, `^mlx5_1/1 siblings: runs at 200 Gb/s.*\.\.\.\n`, plugin(ok, tree.Input()))

	tree.Set("mlx5_1/ports/1/state", "1: DOWN")
	tree.Set("mlx5_1/ports/1/phys_state", "2: Polling")
	assert.Regexp(t, `^mlx5_1/1 state: `, plugin(problem, tree.Input(), "-min-ports", "2"))

	// The devices' own timeout is as long as the detector's.
	tree.Hang("mlx5_0/ports/1/counters/symbol_error")
	assert.Equal(t, "mlx5_0 answer: did not answer within 3s\n", plugin(problem, tree.Input()))
}
