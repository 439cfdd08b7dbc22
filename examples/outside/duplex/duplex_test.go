package duplex

import (
	"context"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rdmastat/rdmastat/pkg/collectortest"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const file = "/sys/class/net/ib0/duplex"

func newHost(t *testing.T) *collectortest.Host {
	host := collectortest.NewHost(t)
	host.WriteFile(host.AddDevice("mlx5_0")+"/device/net/ib0/dev_port", "0")
	host.WriteFile(file, "full")
	return host
}

func isFull(result *collectortest.Result) bool {
	return slices.ContainsFunc(result.Points, func(p metric.Point) bool {
		return p.Name == duplex.Name && slices.Equal(p.Fields, []metric.Field{mode.Of("full")})
	})
}

func TestNothingIsAskedWhileAnotherCallHoldsRTNL(t *testing.T) {
	host := newHost(t)
	poll := host.Collector("backends = ['duplex']\ntimeout = '1s'")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	leave, err := kernel.EnterRTNL(ctx, kernel.PollPriority)
	if err != nil {
		t.Fatal(err)
	}
	if isFull(poll()) {
		t.Error("it did not wait for the other call")
	}

	leave()
	host.Advance(time.Minute)
	if result := poll(); !isFull(result) {
		t.Errorf("no point has the mode: %v", result.Points)
	}
}

func TestAFailingDriverIsAskedLessOften(t *testing.T) {
	host := newHost(t)
	var calls atomic.Int32
	host.Intercept(func(path string) error {
		if path != file {
			return nil
		}
		calls.Add(1)
		return syscall.EIO
	})
	poll := host.Collector("backends = ['duplex']")
	for range 16 {
		poll()
		host.Advance(time.Minute)
	}
	if calls.Load() != 5 {
		t.Errorf("want calls in minutes 0, 1, 2, 4 and 8, got %d", calls.Load())
	}
}
