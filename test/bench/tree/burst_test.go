//go:build linux

package tree_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/bench/meter"
)

func BenchmarkBursts(b *testing.B) {
	measureBursts(b, 10*time.Millisecond)
	measureBursts(b, time.Millisecond)
}

func measureBursts(b *testing.B, period time.Duration) {
	const sampledPorts, warmUp, measured = 8, 20 * time.Second, 40 * time.Second
	fmt.Printf("The whole daemon, polling %d mlx5 ports of a tree each second and sampling them each %v\n", sampledPorts, period)
	dir := b.TempDir()
	require.NoError(b, os.WriteFile(dir+"/rdmastat.toml", fmt.Appendf(nil, `
		agent.interval = "1s"
		[[inputs.rdmastat]]
		host_sys = %q
		backends = ["sysfs", "burst"]
		backend.burst.period = %q
		[[outputs.file]]
		files = [%q]`, tree(b, sampledPorts), period, dir+"/points"), 0o600))
	command := testenv.Command(b, "-config", dir+"/rdmastat.toml")
	command.Env = append(command.Env, "GOMAXPROCS=")
	daemon := meter.Start(b, command)
	defer daemon.Stop()

	time.Sleep(warmUp)
	skipped := len(testenv.Read(b, dir+"/points"))
	cpu, memory, began := daemon.CPU(), daemon.PeakMB(), time.Now()
	time.Sleep(measured)
	share := meter.Ratio(daemon.CPU()-cpu, time.Since(began))
	grown := daemon.PeakMB()

	taken := 0
	for _, match := range regexp.MustCompile(`samples=(\d+)i`).FindAllStringSubmatch(testenv.Read(b, dir+"/points")[skipped:], -1) {
		n, _ := strconv.Atoi(match[1])
		taken += n
	}
	require.Positive(b, taken)
	fmt.Printf("  %.0f samples a second of each port; peak resident memory %.1f MB after %v, and %.1f MB %v later\n",
		float64(taken)/sampledPorts/measured.Seconds(), memory, warmUp, grown, measured)
	meter.AtMost("percent of a core", 100*share, 8)
	meter.AtMost("growth of the peak resident memory", grown/memory, 1.05)
}
