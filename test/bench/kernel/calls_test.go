//go:build linux

package kernel_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/test/bench/meter"
)

func BenchmarkDriverCalls(b *testing.B) {
	card := guest.AddCard(b, guest.MLX5("mlx5_0", guest.InfiniBand))
	fmt.Println("Driver calls of a poll of one simulated InfiniBand port, counted in the kernel, at one poll a second")
	fmt.Printf("  %-45s %7s %7s %7s\n", "", "usual", "most", "mean")
	procfs := meter.Procfs(b)
	peer := func() { countCalls(b, card, procfs.Name, 3, func() { procfs.Run() }) }
	ours := func(name, config string) (usual, mean float64) {
		const polls = 120 // two slow readings
		host := guest.Hurry()
		poller := polltest.New(b, host, config)
		defer poller.Close()
		poller.Next()
		poller.Next()
		poller.Next() // three readings show what bound sets cost
		return countCalls(b, card, name, polls, func() {
			host.Tick(time.Second)
			poller.Next()
		})
	}

	peer()
	fresh, _ := ours("rdmastat", "")
	minor, _ := ours(`rdmastat, slow_counters = "minor"`, `slow_counters = "minor"`)
	const firmwareCommand = 100 * time.Microsecond
	card.Slow(b, firmwareCommand, guest.BoundCall)
	holders := guest.BindSets(b, card, 16)
	fmt.Println("  With 16 bound counter sets")
	peer()
	_, bound := ours("rdmastat", "")

	for _, holder := range holders {
		holder.Kill()
	}
	card.Remove(b)
	options := guest.MLX5("mlx5_1", guest.InfiniBand)
	options.HWCounters = append(options.HWCounters, "rdma_rx_bytes", "rdma_tx_bytes", "rdma_rx_packets", "rdma_tx_packets")
	card = guest.AddCard(b, options)
	card.Slow(b, firmwareCommand, guest.BoundCall)
	guest.BindSets(b, card, 16)
	fmt.Println("  With 16 sets that count bytes")
	peer()
	_, usage := ours("rdmastat, usage = true", "backend.nldev.usage = true")

	meter.AtMost("calls of a steady poll", fresh, 23)
	meter.AtMost(`the same with "minor"`, minor, 8)
	meter.AtMost("mean calls with 16 sets", bound, 45)
	meter.AtMost("the same with exact usage", usage, 45)
}

// countCalls prints the median, the most and the mean of the calls of some polls.
func countCalls(b *testing.B, card *guest.Card, name string, polls int, poll func()) (median, mean float64) {
	counts := make([]int, polls)
	for i := range counts {
		for _, n := range card.CallsDuring(b, poll) {
			counts[i] += n
		}
		mean += float64(counts[i]) / float64(polls)
	}
	slices.Sort(counts)
	fmt.Printf("  %-45s %7d %7d %7.1f\n", name, counts[polls/2], counts[polls-1], mean)
	return float64(counts[polls/2]), mean
}
