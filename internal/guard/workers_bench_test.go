//go:build linux

package guard

import (
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// runEach is the plain alternative to RunAll: a goroutine and a timer for each call.
func runEach(_ context.Context, calls []*Call) {
	var settled sync.WaitGroup
	for _, c := range calls {
		settled.Add(1)
		context.AfterFunc(c.ctx, settled.Done)
		c.goOnAlone()
		go c.run()
	}
	settled.Wait()
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkRunAll reads 60 sysfs files for each healthy device, within 100 ms of its own.
func BenchmarkRunAll(b *testing.B) {
	for _, devices := range []int{9, 900, 4000} {
		files := make([]*os.File, devices)
		for i := range files {
			var err error
			files[i], err = os.Open("/sys/class/net/lo/mtu")
			require.NoError(b, err)
			defer files[i].Close()
		}
		for name, run := range map[string]func(context.Context, []*Call){"workers": RunAll, "each": runEach} {
			b.Run(fmt.Sprint(devices, "/", name), func(b *testing.B) {
				late, before, calls := 0, cpuTime(b), make([]*Call, devices)
				for b.Loop() {
					for i, file := range files {
						calls[i] = NewCall(b.Context(), 100*time.Millisecond, func(context.Context) error {
							var buf [32]byte
							for range 60 {
								_, _ = syscall.Pread(int(file.Fd()), buf[:], 0)
							}
							return nil
						})
					}
					run(b.Context(), calls)
					for _, c := range calls {
						if !c.Abandon() {
							late++
						}
					}
				}
				b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N), "cpu-ns/op")
				b.ReportMetric(float64(late)/float64(b.N), "late/op")
			})
		}
	}
}
