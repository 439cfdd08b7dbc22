//go:build linux

package tree_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/history"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/bench/meter"
)

func BenchmarkHistoryPoll(b *testing.B) {
	sys := tree(b, ports)
	config := fmt.Sprintf("host_sys = %q", sys)
	fmt.Println("A steady poll of 9 mlx5 ports, with and without its history")
	costs := meter.Compare(b, leastValues, 21, 250, meter.WithHistory(b, "with history", config), meter.Rdmastat(b, "without", config))
	meter.AtMost("CPU with history over that without", meter.Ratio(costs[0].CPU, costs[1].CPU), 1.1)

	const each, seconds = 3, 60
	fmt.Printf("Whole daemons that poll busy ports each second for %d s, the median of %d\n", seconds, each)
	var daemons [2][]*meter.Daemon
	for i := range 2 * each {
		dir := b.TempDir()
		file := fmt.Sprintf("[agent]\ninterval = '1s'\n[[inputs.rdmastat]]\n%s\nstate_directory = %q\nhistory = { enabled = %t }", config, dir, i%2 == 0)
		require.NoError(b, os.WriteFile(dir+"/rdmastat.toml", []byte(file), 0o600))
		daemons[i%2] = append(daemons[i%2], meter.Start(b, testenv.Command(b, "-config", dir+"/rdmastat.toml")))
	}
	for second := range seconds {
		time.Sleep(time.Second)
		moveTraffic(b, sys, ports, second)
	}
	var cpu, memory [2]float64
	for i, name := range []string{"with history", "without"} {
		var cpus, peaks []float64
		for _, d := range daemons[i] {
			cpus, peaks = append(cpus, d.CPU().Seconds()*1e3/seconds), append(peaks, d.PeakMB())
		}
		cpu[i], memory[i] = median(cpus), median(peaks)
		fmt.Printf("  %-13s %6.2f ms CPU a poll, with its start %5.1f MB\n", name, cpu[i], memory[i])
	}
	meter.AtMost("CPU with history over that without", cpu[0]/cpu[1], 1.1)
	meter.AtMost("MB that it adds", memory[0]-memory[1], 1.5)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// busyDeltas are the most that a RoCE port counts in ten seconds at 400 Gb/s.
var busyDeltas = map[string]int64{
	"rx_bytes": 5e11, "tx_bytes": 5e11, "rx_packets": 1.2e8, "tx_packets": 1.2e8, "tx_wait": 1e7,
	"cnp_sent": 1e5, "cnp_received": 1e5, "ecn_marked": 1e5, "timeouts": 10,
}

// writeHistory records a staged host's frame over and over, with random deltas and a new job each hour.
func writeHistory(b *testing.B, dir string, from time.Time, polls int) {
	h := fakehost.New(b.TempDir())
	for i := range ports {
		h.Add(fmt.Sprint("mlx5_", i), fakehost.MLX5RoCE(fmt.Sprint("eth", i)))
	}
	unused, _ := history.InMemory()
	f := polltest.NewWith(b, monitor.Options{Host: h, History: unused}, "").Next().Frame
	random, moved := rand.New(rand.NewPCG(1, 2)), 0
	var recorder *history.Recorder
	for i := range polls {
		if i%300 == 0 { // as a reload does, and before more polls wait than it holds
			recorder.Close()
			next := history.NewRecorder(history.DefaultConfig(), dir, nil)
			next.Follow(recorder)
			recorder = next
		}
		f.Time, f.Uptime = from.Add(time.Duration(i)*10*time.Second), f.Uptime+10*time.Second
		user := node.User{Owner: node.Owner{Kind: node.ProcessOwner}, Holder: node.Holder{Job: fmt.Sprint(i / 360), User: "alice", Command: "train", PID: 41200}}
		for n, d := range f.Devices {
			if i%6 == 0 { // as each slow reading does
				d.Ports[0].Where = &node.Where{
					PCIAddress: d.PCIAddress, PortGUID: d.Ports[0].GUID, Slot: fmt.Sprint(n), GPU: "0000:18:00.0",
					Switch: fmt.Sprint("leaf-r12-0", n), SwitchPort: "Ethernet1/17/1", SwitchSeen: f.Time, CableSerial: "MT2318FT01234",
				}
			}
			d.Users = node.UserList{Known: true, All: []node.User{user}}
			for j := range d.Ports[0].Counters {
				if c := &d.Ports[0].Counters[j]; c.Derived && busyDeltas[c.Name] > 0 {
					c.Delta = node.Some(1 + random.Int64N(busyDeltas[c.Name]))
					moved++
				}
			}
		}
		recorder.Add(f, f.Uptime+time.Millisecond, time.Minute)
	}
	recorder.Close()
	require.Equal(b, polls*ports*len(busyDeltas), moved)
}

func BenchmarkHistoryQuery(b *testing.B) {
	const polls = 14 * 24 * 360
	fmt.Printf("Two weeks of 9 RoCE ports, on each of which %d counters move in every poll; the median of 5 runs\n", len(busyDeltas))
	dir, size := b.TempDir(), int64(0)
	writeHistory(b, dir, time.Now().Add(-polls*10*time.Second), polls)
	require.NoError(b, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		size += info.Size()
		return err
	}))
	meter.AtMost("bytes a poll", meter.Ratio(size, polls), 600)

	query := func(least int, args ...string) (seconds, megabytes float64) {
		var times, peaks []float64
		var out []byte
		for range 5 {
			cmd := testenv.Command(b, append([]string{"history", "-json"}, args...)...)
			cmd.Env = append(cmd.Environ(), "STATE_DIRECTORY="+dir)
			began := time.Now()
			var err error
			out, err = cmd.Output()
			require.NoError(b, err)
			times = append(times, time.Since(began).Seconds())
			peaks = append(peaks, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6)
		}
		var found int
		_, rest, _ := strings.Cut(string(out), `"polls":`)
		_, _ = fmt.Sscanf(rest, "%d", &found)
		require.GreaterOrEqual(b, found, least)
		fmt.Printf("  %-28s %6.3f s %6.1f MB %7d polls %6.1f kB of JSON\n", strings.Join(args, " "), median(times), median(peaks), found, float64(len(out))/1e3)
		return median(times), median(peaks)
	}
	last, _ := query(340, "-since", "1h")
	old, _ := query(359, "-since", "241h", "-until", "240h")
	query(360, "-job", "100")
	whole, memory := query(polls-30, "-since", "15d")
	meter.AtMost("seconds for an hour", max(last, old), 0.2)
	meter.AtMost("seconds for all", whole, 3)
	meter.AtMost("MB for all", memory, 100)
}
