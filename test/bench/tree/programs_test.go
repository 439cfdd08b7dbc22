//go:build linux

package tree_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/strace"
	"github.com/rdmastat/rdmastat/test/bench/meter"
)

// telegraf is a Telegraf with nothing but inputs.infiniband and outputs.file.
func telegraf(b *testing.B, args ...string) *exec.Cmd {
	config := b.TempDir() + "/telegraf.conf"
	require.NoError(b, os.WriteFile(config, []byte(`
		[agent]
		  interval = "1s"
		  flush_interval = "1s"
		[[inputs.infiniband]]
		  gather_rdma = true
		[[outputs.file]]`), 0o600))
	return exec.Command(testenv.Root(b)+"/build/telegraf-minimal", append(args, "--config", config)...)
}

func BenchmarkSystemCalls(b *testing.B) {
	const values = ports * (46 + 5 + 2)
	own, scheduler := strace.PerPoll(b, tree(b, ports))
	fmt.Printf("System calls of that poll, for %d values: %.0f, and %.0f by the Go scheduler while traced\n", values, own, scheduler)
	meter.AtMost("system calls per value", own/values, 1.25)
}

func BenchmarkColdStart(b *testing.B) {
	mountTree(b)
	fmt.Println("One poll from a cold start, on the same tree")
	costs := meter.Compare(b, ports, 21, 3,
		meter.Program(b, "rdmastat -once", exec.Command(testenv.Binary(b), "-once"), "port_xmit_data="),
		meter.Program(b, "telegraf --test", telegraf(b, "--test"), "port_xmit_data="))
	meter.Compare(b, 1, 21, 3, meter.Program(b, "rdmastat -version: only starting", exec.Command(testenv.Binary(b), "-version"), "rdmastat"))
	meter.AtLeast("wall time of Telegraf over ours", meter.Ratio(costs[1].Wall, costs[0].Wall), 3)
}

func BenchmarkMemory(b *testing.B) {
	mountTree(b)
	const seconds = 150 // several garbage collections each, and two refreshes of the identity
	fmt.Printf("Peak resident memory of a daemon that polls the same tree every second for %d s\n", seconds)
	config := b.TempDir() + "/rdmastat.toml"
	require.NoError(b, os.WriteFile(config, []byte("[agent]\ninterval = '1s'"), 0o600))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	require.NoError(b, listener.Close())

	names := []string{"rdmastat", "a minimal Telegraf", "node_exporter, infiniband only"}
	daemons := []*exec.Cmd{
		exec.Command(testenv.Binary(b), "-config", config),
		telegraf(b),
		exec.Command(testenv.Need(b, "prometheus-node-exporter"), "--collector.disable-defaults", "--collector.infiniband",
			"--web.listen-address", listener.Addr().String()),
	}
	outputs := make([]strings.Builder, len(daemons))
	for i, d := range daemons {
		if i < 2 {
			d.Stdout = &outputs[i]
		}
		require.NoError(b, d.Start())
		b.Cleanup(func() { _ = d.Process.Kill() })
	}
	for range seconds {
		time.Sleep(time.Second)
		response, err := http.Get("http://" + listener.Addr().String() + "/metrics")
		require.NoError(b, err)
		_, err = io.Copy(&outputs[2], response.Body)
		require.NoError(b, err)
		require.NoError(b, response.Body.Close())
	}

	var peaks []float64
	for i, d := range daemons {
		peaks = append(peaks, peakMB(b, d.Process.Pid))
		require.NoError(b, d.Process.Kill())
		_ = d.Wait()
		readings := strings.Count(outputs[i].String(), "port_xmit_data=") + strings.Count(outputs[i].String(), "data_transmitted_bytes_total{")
		require.Greater(b, readings, ports*(seconds-10), "values from %s", names[i])
		fmt.Printf("  %-32s %9.1f MB\n", names[i], peaks[i])
	}
	meter.AtMost("ours over the smaller peer's", peaks[0]/min(peaks[1], peaks[2]), 0.65)
}

func peakMB(b *testing.B, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(b, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes float64
	_, err = fmt.Sscan(rest, &kilobytes)
	require.NoError(b, err)
	return kilobytes * 1024 / 1e6
}
