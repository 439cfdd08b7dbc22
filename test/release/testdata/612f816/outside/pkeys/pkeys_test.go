package pkeys

import (
	"slices"
	"syscall"
	"testing"

	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/collectortest"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func TestSlots(t *testing.T) {
	host := collectortest.NewHost(t)
	table := host.AddDevice("mlx5_0") + "/ports/1/pkeys"
	host.WriteFile(table+"/0", "0xffff")
	host.WriteFile(table+"/1", "0x0000")
	poll := host.Collector(`backends = ["pkeys"]`)

	hasTwoSlots := func(p metric.Point) bool {
		return p.Name == "rdma_pkeys" && slices.Equal(p.Fields, []metric.Field{metric.Int("slots", 2)})
	}
	if points := poll().Points; !slices.ContainsFunc(points, hasTwoSlots) {
		t.Errorf("no point has 2 slots: %v", points)
	}

	host.Intercept(func(path string) error {
		if path == table {
			return syscall.EACCES
		}
		return nil
	})
	if problems := poll().Problems; len(problems) != 1 || problems[0].Code != collector.CodeDenied {
		t.Errorf("want one denial, got %v", problems)
	}
}
