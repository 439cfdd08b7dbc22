// Package meter measures several programs on the same work, and prints how they compare.
package meter

import (
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/history"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/serializers/influx"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// Subject is one way to do the work. Run returns how many values it got.
type Subject struct {
	Name string
	Run  func() int
}

// Cost is that of one run. Times are medians over the rounds.
type Cost struct {
	CPU, Wall          time.Duration
	Allocations, Bytes float64
	Values             int
}

// Compare runs the subjects in turn, round after round, so that the machine's moods reach all
// alike. CPU is user and system time of all threads and of child processes, garbage collection
// included. A subject that gets fewer than least values fails the benchmark.
func Compare(b *testing.B, least, rounds, runs int, subjects ...Subject) []Cost {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // as in the daemon
	costs := make([]Cost, len(subjects))
	cpu, wall := make([][]time.Duration, len(subjects)), make([][]time.Duration, len(subjects))
	for i, s := range subjects {
		for range 3 {
			costs[i].Values = s.Run()
		}
		require.GreaterOrEqual(b, costs[i].Values, least, "values from %s", s.Name)
	}
	for range rounds {
		for i, s := range subjects {
			var before, after runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&before)
			used, began := cpuTime(b), time.Now()
			for range runs {
				s.Run()
			}
			wall[i] = append(wall[i], time.Since(began)/time.Duration(runs))
			cpu[i] = append(cpu[i], (cpuTime(b)-used)/time.Duration(runs))
			runtime.ReadMemStats(&after)
			costs[i].Allocations = float64(after.Mallocs-before.Mallocs) / float64(runs)
			costs[i].Bytes = float64(after.TotalAlloc-before.TotalAlloc) / float64(runs)
		}
	}
	for i, s := range subjects {
		c := &costs[i]
		c.CPU, c.Wall = median(cpu[i]), median(wall[i])
		fmt.Printf("  %-32s %9.3f ms CPU %9.3f ms wall %8.0f allocations %8.0f KiB %6d values\n",
			s.Name, c.CPU.Seconds()*1e3, c.Wall.Seconds()*1e3, c.Allocations, c.Bytes/1024, c.Values)
	}
	return costs
}

func cpuTime(b *testing.B) (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(who, &usage))
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// Ratio divides two measures.
func Ratio[T ~int | ~int64 | ~float64](a, b T) float64 { return float64(a) / float64(b) }

// AtLeast prints a figure beside its target. A miss is no failure: this is a benchmark, not a timed test.
func AtLeast(what string, got, target float64) { verdict(what, got, "at least", target, got >= target) }

// AtMost is like AtLeast.
func AtMost(what string, got, target float64) { verdict(what, got, "at most", target, got <= target) }

func verdict(what string, got float64, bound string, target float64, met bool) {
	fmt.Printf("  => %-52s %7.2f  (%s %g: %s)\n", what, got, bound, target, map[bool]string{true: "met", false: "MISSED"}[met])
}

// Rdmastat is a steady poll of this host through to line protocol.
func Rdmastat(b *testing.B, name, config string) Subject {
	return monitored(b, name, config, health.DefaultConfig(), nil)
}

// WithHistory is like Rdmastat, with a history on disk.
func WithHistory(b *testing.B, name, config string) Subject {
	return monitored(b, name, config, health.DefaultConfig(), history.NewRecorder(history.DefaultConfig(), b.TempDir(), nil))
}

// WithoutHealth is like Rdmastat, with no verdicts.
func WithoutHealth(b *testing.B, name, config string) Subject {
	off := health.DefaultConfig()
	off.Enabled = false
	return monitored(b, name, config, off, nil)
}

func monitored(b *testing.B, name, config string, verdicts health.Config, recorder *history.Recorder) Subject {
	verdicts.BootGrace = 0
	poller := polltest.NewJudged(b, monitor.Options{History: recorder}, verdicts, config)
	poller.Next()
	var lines []byte
	return Subject{name, func() int {
		frame, err := poller.Poll(b.Context(), 25*time.Millisecond)
		if err != nil {
			b.Fatal(err)
		} else if frame.Failed() {
			b.Fatal(frame.AllProblems())
		}
		batch, _ := poller.Points(frame)
		if lines, err = influx.Append(lines[:0], batch.Points); err != nil {
			b.Fatal(err)
		}
		return rawCounters(batch.Points)
	}}
}

func rawCounters(points []metric.Point) (n int) {
	for _, p := range points {
		if p.Name == "rdma_counters" || p.Name == "rdma_hw_counters" {
			n += len(p.Fields)
		}
	}
	return n
}
