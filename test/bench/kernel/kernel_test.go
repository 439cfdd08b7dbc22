//go:build linux

// The benchmarks on a real kernel, which run under emulation in the test VM.
package kernel_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/nldev"
	"github.com/rdmastat/rdmastat/internal/host/nlwire"
	"github.com/rdmastat/rdmastat/internal/serializers/influx"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/test/bench/meter"
)

func TestMain(m *testing.M) {
	if flag.Parse(); flag.Lookup("test.bench").Value.String() == "" {
		os.Exit(m.Run())
	}
	vm.Main(m, vm.Newest)
}

func BenchmarkRXE(b *testing.B) {
	guest.RXE(b, 8)
	fmt.Println("A steady poll of 8 rxe devices, on a real kernel, emulated")
	// procfs reads rxe's 15 files, and has a name for one of them.
	costs := meter.Compare(b, 8, 15, 20, meter.Rdmastat(b, "rdmastat, to line protocol", `backend.nldev.owners_interval = "1h"`), meter.Procfs(b))
	meter.AtLeast("CPU of procfs over ours", meter.Ratio(costs[1].CPU, costs[0].CPU), 4)
}

func BenchmarkOwners(b *testing.B) {
	guest.RXE(b, 1)
	measure := func(more, total int) []meter.Cost {
		guest.Hold(b, guest.Load{QPs: more})
		fmt.Printf("The owners of %d QPs, on a real kernel, emulated\n", total)
		return meter.Compare(b, total, 21, 1, poll(b, true), bareDumps(b),
			meter.Program(b, "rdma -j res show qp", exec.Command("rdma", "-j", "res", "show", "qp"), `"lqpn"`), poll(b, false))
	}
	few, many := measure(1000, 1000), measure(9000, 10000)
	meter.AtLeast("wall time of rdma over ours", meter.Ratio(many[2].Wall, many[0].Wall), 4)
	meter.AtMost("what owners add to a poll, over the bare dumps", meter.Ratio(many[0].Wall-many[3].Wall, many[1].Wall), 1.2)
	meter.AtMost("growth of wall time over growth of work", meter.Ratio(many[0].Wall, few[0].Wall)/10, 1)
	meter.AtMost("growth of allocated bytes over growth of work", many[0].Bytes/few[0].Bytes/10, 1)
}

// The kernel walks a dump's objects from the first for each page, so the time grows with their square.
func BenchmarkOwnersOfVeryMany(b *testing.B) {
	guest.RXE(b, 1)
	held := 0
	for _, total := range []int{10_000, 30_000, 100_000} {
		guest.Hold(b, guest.Load{QPs: total - held})
		held = total
		bare, began := bareDumps(b), time.Now()
		require.GreaterOrEqual(b, bare.Run(), total)
		fmt.Printf("The bare dumps of %d QPs, on a real kernel, emulated, take %.2f s", total, time.Since(began).Seconds())
		ours, began := poll(b, true), time.Now()
		found := ours.Run()
		fmt.Printf("; a poll with owners takes %.2f s, and finds %d\n", time.Since(began).Seconds(), found)
	}
}

// poll is a whole poll in which a dump is due, and with it a new reading of the identity.
func poll(b *testing.B, owners bool) meter.Subject {
	name, counted := "rdmastat, a poll with owners", "rdma_owner"
	if !owners {
		name, counted = "rdmastat, that poll without", "rdma_resources"
	}
	host := guest.Hurry()
	poller := polltest.New(b, host, fmt.Sprintf("backends = ['nldev']\nbackend.nldev.owners = %t", owners))
	return meter.Subject{Name: name, Run: func() (qps int) {
		host.Tick(time.Hour)
		frame, err := poller.Poll(b.Context(), time.Hour)
		require.NoError(b, err)
		batch, _ := poller.Points(frame)
		_, err = influx.Append(nil, batch.Points)
		require.NoError(b, err)
		for _, p := range batch.Points {
			if f, ok := p.Field("qp"); ok && p.Name == counted {
				qps += int(f.Int())
			}
		}
		return qps
	}}
}

// bareDumps takes the pages of each kind that the load has, 32 KiB at a time, and only counts the queue pairs.
func bareDumps(b *testing.B) meter.Subject {
	conn, err := kernel.Live("", "").DialRDMA()
	require.NoError(b, err)
	b.Cleanup(func() { _ = conn.Close() })
	devices, err := nldev.NewClient(conn).Devices()
	require.NoError(b, err)
	attrs := nlwire.AppendUint32(nil, nlwire.DevIndex, devices[0].Index)
	return meter.Subject{Name: "bare dumps", Run: func() (qps int) {
		for _, command := range []uint8{nlwire.CmdCtxGet, nlwire.CmdPDGet, nlwire.CmdCQGet, nlwire.CmdQPGet} {
			require.NoError(b, conn.Exchange(kernel.RDMARequest{Command: command, Dump: true, Attrs: attrs}, func(page []byte) error {
				for a := nlwire.Walk(page); a.Next(); {
					for entry := nlwire.Walk(a.Data()); a.Type == nlwire.QPTable && entry.Next(); {
						qps++
					}
				}
				return nil
			}))
		}
		return qps
	}}
}
