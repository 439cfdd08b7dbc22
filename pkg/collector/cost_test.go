//go:build linux

package collector_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/serializers/influx"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

// steadyPoll returns a poll of nine mlx5 ports on a tree, with its verdict, through to line protocol.
func steadyPoll(t testing.TB) func() {
	h := fakehost.New(t.TempDir())
	for i := range 9 {
		h.Add(fmt.Sprint("mlx5_", i), fakehost.MLX5())
	}
	p := polltest.NewJudged(t, monitor.Options{}, health.DefaultConfig(), fmt.Sprintf("host_sys = %q", h.Root+"/sys"))
	for range 4 {
		assert.Len(t, p.Next().All("rdma_counters"), 9)
	}
	var lines []byte
	return func() {
		result, err := p.Poll(t.Context(), 0)
		if err == nil {
			batch, _ := p.Points(result)
			lines, err = influx.Append(lines[:0], batch.Points)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestAllocationsOfASteadyPoll(t *testing.T) {
	assert.LessOrEqual(t, testing.AllocsPerRun(100, steadyPoll(t)), 170.0)
}

// BenchmarkSteadyPoll is for profiling; "make bench" compares.
func BenchmarkSteadyPoll(b *testing.B) {
	poll := steadyPoll(b)
	b.ReportAllocs()
	for b.Loop() {
		poll()
	}
}
