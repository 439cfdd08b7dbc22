//go:build linux

package monitor_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

// Telegraf can run several inputs on one host, and a reload can drop some of them.
func TestAReloadGoesOnFromTheLastInputAndNotFromOneLongGone(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add("mlx5_0", fakehost.MLX5())
	h.Add("mlx5_1", fakehost.MLX5())
	// run makes an input for each list of devices, polls once, and closes them. It returns the first one's rates.
	run := func(lists ...string) int {
		h.Advance(10 * time.Second)
		var inputs []*polltest.Poller
		var rates []int
		for _, list := range lists {
			p := polltest.New(t, h, "backends = ['sysfs']\nrates = true\ndevice_include = "+list)
			inputs, rates = append(inputs, p), append(rates, len(p.Next().All("rdma_rates device=mlx5_0")))
		}
		for _, p := range inputs {
			require.NoError(t, p.Close())
		}
		return rates[0]
	}
	assert.Zero(t, run("['mlx5_0']", "['mlx5_1']"))
	assert.Equal(t, 1, run("['mlx5_0']"))
	assert.Equal(t, 1, run("['mlx5_*']"))
}

func TestInputsOfTheSameDevicesEachGoOnFromTheirOwn(t *testing.T) {
	const received, sent = "rates = true\ncounter_include = ['port_rcv_data']", "rates = true\ncounter_include = ['port_xmit_data']"
	for _, order := range [][]string{{received, sent}, {sent, received}} {
		h := fakehost.New(t.TempDir())
		h.Add("mlx5_0", fakehost.MLX5())
		before := []*polltest.Poller{polltest.New(t, h, received), polltest.New(t, h, sent)}
		for _, p := range before {
			p.Next()
		}
		for _, p := range before {
			require.NoError(t, p.Close())
		}
		h.Advance(10 * time.Second)
		for _, config := range order {
			assert.Contains(t, fmt.Sprint(polltest.New(t, h, config).Next().Fields("rdma_rates")), "x_bytes_per_second")
		}
	}
}
