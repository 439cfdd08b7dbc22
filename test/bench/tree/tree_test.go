//go:build linux

// The benchmarks on made-up sysfs trees. "make bench" runs them in a mount namespace of their own.
package tree_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/test/bench/meter"
)

const (
	ports = 9
	// Of a port's 47 files one is lifespan, and procfs has no name for a few more.
	leastValues = 40 * ports
)

// busyCounters are those that rise on a healthy port with work to do.
var busyCounters = []string{
	"counters/port_xmit_data", "counters/port_rcv_data", "counters/port_xmit_packets", "counters/port_rcv_packets",
	"counters/unicast_xmit_packets", "counters/unicast_rcv_packets",
	"counters/multicast_xmit_packets", "counters/multicast_rcv_packets", "counters/port_xmit_wait",
	"hw_counters/rx_write_requests", "hw_counters/rx_read_requests",
}

// tree is in memory, as sysfs is. On a disk, the first program to read a counter that has moved would
// pay for writing its access time to the journal.
func tree(b *testing.B, devices int) string {
	own, _ := os.Readlink("/proc/self/ns/mnt")
	parent, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/mnt", os.Getppid()))
	require.NotEqual(b, parent, own, "run this through make bench, which gives it a private mount namespace")
	root := b.TempDir()
	mount(b, "tmpfs", root, "tmpfs", 0)
	h := fakehost.New(root)
	for i := range devices {
		h.Add(fmt.Sprint("mlx5_", i), fakehost.MLX5())
	}
	moveTraffic(b, h.Root+"/sys", devices, 0)
	return h.Root + "/sys"
}

// moveTraffic sets the busy counters to what they are after so many steps. Each keeps its width
// and is written in place, so that no poll finds an empty file.
func moveTraffic(b *testing.B, sys string, devices, steps int) {
	random := rand.New(rand.NewPCG(1, 2)) // equal values would flatter gzip
	for i := range devices {
		for _, name := range busyCounters {
			file, err := os.OpenFile(fmt.Sprintf("%s/class/infiniband/mlx5_%d/ports/1/%s", sys, i, name), os.O_WRONLY, 0)
			require.NoError(b, err)
			_, err = fmt.Fprintln(file, 1e14+random.Int64N(8e14)+int64(steps)*(1+random.Int64N(1e6)))
			require.NoError(b, errors.Join(err, file.Close()))
		}
	}
}

// mountTree puts a tree over /sys, since Telegraf's plugin reads nothing else.
func mountTree(b *testing.B) { mount(b, tree(b, ports), "/sys", "", syscall.MS_BIND) }

func mount(b *testing.B, source, target, kind string, flags uintptr) {
	require.NoError(b, syscall.Mount(source, target, kind, flags, ""))
	b.Cleanup(func() { require.NoError(b, syscall.Unmount(target, syscall.MNT_DETACH)) })
}

// bareReads is the least that any collector can do: one pread of each counter file. It keeps no more
// descriptors than rdmastat may, and opens the other files each time.
func bareReads(b *testing.B, sys string) meter.Subject {
	paths, err := filepath.Glob(sys + "/class/infiniband/*/ports/1/*counters/*")
	require.NoError(b, err)
	var limit syscall.Rlimit
	require.NoError(b, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	open := func(path string) int {
		fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if err != nil {
			b.Fatal(err)
		}
		return fd
	}
	var kept []int
	for _, path := range paths[:min(len(paths), 16384, max(int(limit.Cur)-4096, int(limit.Cur)/4))] {
		fd := open(path)
		b.Cleanup(func() { _ = syscall.Close(fd) })
		kept = append(kept, fd)
	}
	buf := make([]byte, 128)
	return meter.Subject{Name: "bare preads", Run: func() (values int) {
		read := func(fd int) {
			if n, _ := syscall.Pread(fd, buf, 0); n > 0 {
				values++
			}
		}
		for _, fd := range kept {
			read(fd)
		}
		for _, path := range paths[len(kept):] {
			fd := open(path)
			read(fd)
			_ = syscall.Close(fd)
		}
		return values
	}}
}

func BenchmarkSteadyPoll(b *testing.B) {
	mountTree(b)
	fmt.Println("A steady poll of 9 mlx5 ports, on a tree")
	costs := meter.Compare(b, leastValues, 21, 100,
		meter.Rdmastat(b, "rdmastat, to line protocol", ""), bareReads(b, "/sys"), meter.Telegraf(b), meter.Procfs(b))
	meter.AtLeast("CPU of the faster peer over ours", meter.Ratio(min(costs[2].CPU, costs[3].CPU), costs[0].CPU), 8)
	meter.AtMost("our CPU over the bare reads'", meter.Ratio(costs[0].CPU, costs[1].CPU), 2)
	meter.AtMost("allocations", costs[0].Allocations, 199)
}

func BenchmarkHealth(b *testing.B) {
	config := fmt.Sprintf("host_sys = %q", tree(b, ports))
	fmt.Println("A steady poll of 9 mlx5 ports, with and without its verdicts")
	// In shorter rounds, only the one that allocates more would come to a garbage collection.
	costs := meter.Compare(b, leastValues, 21, 250,
		meter.Rdmastat(b, "with health", config), meter.WithoutHealth(b, "without", config))
	meter.AtMost("CPU with health over that without", meter.Ratio(costs[0].CPU, costs[1].CPU), 1.1)
}

func BenchmarkDevices(b *testing.B) {
	fmt.Println("A steady poll of 90, 250 and 900 mlx5 ports, on trees")
	// The files of 250 ports can all stay open.
	const few, more, many = 90, 250, 900
	trees := map[int]string{few: tree(b, few), more: tree(b, more), many: tree(b, many)}
	// Each has the process's descriptors to itself.
	measure := func(devices int, subject func(*testing.B, string) meter.Subject) (cost meter.Cost) {
		b.Run(fmt.Sprint(devices), func(b *testing.B) {
			cost = meter.Compare(b, 46*devices, 9, 2700/devices, subject(b, trees[devices]))[0]
		})
		return cost
	}
	ours := func(b *testing.B, sys string) meter.Subject {
		return meter.Rdmastat(b, "rdmastat, to line protocol", fmt.Sprintf("host_sys = %q", sys))
	}
	small, medium, large := measure(few, ours), measure(more, ours), measure(many, ours)
	bareSmall, _, bareLarge := measure(few, bareReads), measure(more, bareReads), measure(many, bareReads)
	fmt.Printf("  The bare reads take %.1f times the CPU for %.1f times the files.\n", meter.Ratio(bareLarge.CPU, bareSmall.CPU), meter.Ratio(many, few))
	meter.AtMost("growth of CPU over growth of work, to 250", meter.Ratio(medium.CPU, small.CPU)*few/more, 1.2)
	meter.AtMost("growth of CPU over growth of work, to 900", meter.Ratio(large.CPU, small.CPU)*few/many, 1.2)
	meter.AtMost("growth of allocated bytes over growth of work", large.Bytes/small.Bytes*few/many, 1)
}
