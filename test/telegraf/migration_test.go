//go:build linux

package telegraf

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// onSys makes a command see a tree as /sys, in a mount namespace of its own.
func onSys(t *testing.T, cmd *exec.Cmd, tree string) *exec.Cmd {
	t.Helper()
	unshare, flags := testenv.Need(t, "unshare"), "--mount"
	if os.Geteuid() != 0 {
		flags = "-rm" // as root of a new user namespace
	}
	args := []string{flags, "sh", "-ec", `mount --bind "$0" /sys; exec "$@"`, tree}
	if out, err := exec.Command(unshare, append(args, "true")...).CombinedOutput(); err != nil {
		testenv.Skip(t, "inputs.infiniband reads only /sys, and no tree can be mounted there: %s", out)
	}
	inside := exec.Command(unshare, append(args, cmd.Args...)...)
	inside.Env = append([]string{"PATH=" + os.Getenv("PATH")}, cmd.Env...)
	return inside
}

// oldSeries merges the infiniband points by their tags, as a database does.
func oldSeries(t *testing.T, text string) map[string]map[string]any {
	t.Helper()
	series := map[string]map[string]any{}
	for _, p := range rig.Parse(t, text) {
		if p.Name != "infiniband" {
			continue
		}
		key := fmt.Sprint(p.Tags)
		if series[key] == nil {
			series[key] = map[string]any{}
		}
		maps.Copy(series[key], p.Fields)
	}
	return series
}

func TestInfinibandSeriesGoOn(t *testing.T) {
	host, value := fakehost.New(t.TempDir()), 0
	for name, card := range map[string]fakehost.Card{
		"mlx5_0":   fakehost.MLX5(),
		"mlx5_1":   fakehost.MLX5RoCE("eth1"),
		"mlx4_0":   fakehost.MLX4(),
		"bnxt_re0": fakehost.Generic("bnxt_en", "rx_bytes", "active_qps").WithStandard(),
	} {
		device := host.Add(name, card)
		for port := 1; port <= max(card.Ports, 1); port++ {
			for folder, counters := range map[string][]string{"counters": card.Standard, "hw_counters": card.Hardware} {
				for _, counter := range counters {
					value++
					device.Set(fmt.Sprintf("ports/%d/%s/%s", port, folder, counter), value)
				}
			}
		}
		device.Set("ports/1/counters/link_downed", 255) // saturated
		device.Set("ports/1/counters/port_xmit_data", 1<<62+1)
	}
	sys := host.Root + "/sys"
	const common = toStdout + "influx_uint_support = true\n[global_tags]\ncluster = 'a100'\n"
	snippet := testenv.Read(t, testenv.Root(t)+"/configs/telegraf/infiniband.conf")
	block := fmt.Sprintf("[[inputs.rdmastat]]\nbackends = ['sysfs']\nvendor_tags = ['*']\nhost_sys = %q\n", sys)

	old := func(t *testing.T, gatherRDMA bool) map[string]map[string]any {
		config := fmt.Sprintf("%s[[inputs.infiniband]]\ngather_rdma = %t\n", common, gatherRDMA)
		out := finish(t, onSys(t, command(t, config, "--once"), sys))
		series := oldSeries(t, out)
		require.Len(t, series, 5)
		require.Equal(t, uint64(1<<62+1), series["map[cluster:a100 device:mlx5_0 host:node port:1]"]["port_xmit_data"])
		for _, fields := range series {
			delete(fields, "lifespan") // a setting, which docs/migrating.md says is gone
		}
		return series
	}

	t.Run("compiled in", func(t *testing.T) {
		out := finish(t, command(t, common+block+snippet, "--once"))
		assert.Equal(t, old(t, true), oldSeries(t, out))
		assert.Regexp(t, `(?m)^rdma_counters,.*vendor=mellanox.* .*link_downed=255i`, out, "our own points stay as they are")
	})
	t.Run("execd", func(t *testing.T) {
		out, _ := runUntil(t, command(t, common+execdTable(t, block)+snippet), func(out, _ string) bool {
			return strings.Count(out, "rdma_collector,") >= 2
		})
		assert.Equal(t, old(t, true), oldSeries(t, out))
	})
	t.Run("without gather_rdma", func(t *testing.T) {
		narrowed := strings.Replace(snippet, `, "rdma_hw_counters", "rdma_hw_gauges"`, "", 1)
		out := finish(t, command(t, common+block+narrowed, "--once"))
		assert.Equal(t, old(t, false), oldSeries(t, out))
	})
}
