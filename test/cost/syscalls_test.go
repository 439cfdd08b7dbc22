//go:build linux

package cost_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/strace"
)

func TestSystemCallsOfASteadyPoll(t *testing.T) {
	h := fakehost.New(t.TempDir())
	for i := range 9 {
		h.Add(fmt.Sprint("mlx5_", i), fakehost.MLX5())
	}
	// Each port has 46 counters, state, phys_state, lid and sm_lid, and a PCIe width and speed.
	const values = 9 * (46 + 4 + 2)
	calls, _ := strace.PerPoll(t, h.Root+"/sys")
	t.Logf("%.1f calls for %d values", calls, values)
	assert.GreaterOrEqual(t, calls, float64(values), "a value that is not read is stale")
	assert.LessOrEqual(t, calls, 1.25*values)
}
