//go:build linux

// Package why_test measures "rdmastat why" on made-up clusters.
package why_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/incident"
	"github.com/rdmastat/rdmastat/internal/simulator"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/bench/meter"
)

func write(b *testing.B, fill func(*bufio.Writer)) (path string, megabytes float64) {
	file, err := os.Create(b.TempDir() + "/file")
	require.NoError(b, err)
	defer file.Close()
	w := bufio.NewWriter(file)
	fill(w)
	require.NoError(b, w.Flush())
	info, err := file.Stat()
	require.NoError(b, err)
	return file.Name(), float64(info.Size()) / 1e6
}

// run returns the CPU time too, which other work on the machine changes less.
func run(b *testing.B, c *simulator.Cluster, args ...string) (seconds, cpu, megabytes float64) {
	cmd := testenv.Command(b, append([]string{"why", "-json"}, args...)...)
	began := time.Now()
	out, _ := cmd.Output() // its status is that of the answer
	seconds = time.Since(began).Seconds()
	var r incident.Report
	require.NoError(b, json.Unmarshal(out, &r))
	require.True(b, c.IsRight(&r), r.Summary)
	used := cmd.ProcessState
	return seconds, (used.UserTime() + used.SystemTime()).Seconds(), float64(used.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
}

func BenchmarkWhy(b *testing.B) {
	fmt.Println("An hour of nodes with nine ports, from one file of clush")
	var seconds, cpu, memory []float64
	for _, nodes := range []int{512, 5120} {
		c := simulator.New(simulator.Options{Seed: 1, Nodes: nodes, Cause: simulator.DeadLeaf, Window: time.Hour})
		answers, size := write(b, func(w *bufio.Writer) {
			for h := range c.Histories {
				fmt.Fprint(w, h.Host, ": ")
				require.NoError(b, json.NewEncoder(w).Encode(h))
			}
		})
		s, u, m := run(b, c, answers)
		seconds, cpu, memory = append(seconds, s), append(cpu, u), append(memory, m)
		fmt.Printf("  %4d nodes %6.1f MB of JSON %6.2f s %6.2f s of CPU %6.1f MB\n", nodes, size, s, u, m)
		if nodes == 512 {
			log, size := write(b, func(w *bufio.Writer) {
				for range 10_000 {
					fmt.Fprint(w, strings.Repeat("17: gpu018:4120:4188 [3] NCCL INFO Channel 01/0 : 0[4] -> 8[4] [send] via NET/IB/3\n", 1000))
				}
				fmt.Fprintf(w, "%s", c.Log)
			})
			s, u, m = run(b, c, answers, "-log", log)
			fmt.Printf("  with a log of %5.0f MB        %6.2f s %6.2f s of CPU %6.1f MB\n", size, s, u, m)
		}
	}
	meter.AtMost("seconds for 512 nodes", seconds[0], 5)
	meter.AtMost("MB for 512 nodes", memory[0], 300)
	meter.AtMost("CPU for ten times the nodes, over that", cpu[1]/cpu[0], 12)
	meter.AtMost("memory for ten times the nodes, over that", memory[1]/memory[0], 12)
}
