//go:build linux

package kernel_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

func TestKernelQPsBelongToTheirModules(t *testing.T) {
	guest.RXE(t, 1)
	for _, module := range []string{"nvme_rdma", "rpcrdma", "nvme_rdma"} {
		guest.KernelQP(t, module, guest.Address(0))
	}

	all := once(t, "")

	assert.Equal(t, []string{"ib_core", "nvme_rdma", "rpcrdma"}, all.where("rdma_owner").values("comm"))
	assert.EqualValues(t, 2, all.where("rdma_owner", "comm=nvme_rdma").sum("qp"))
	assert.EqualValues(t, 1, all.where("rdma_owner", "comm=rpcrdma").sum("qp"))
	assertOwnersAddUp(t, all, "rxe0")
}

func TestFlowBehindACollisionGetsNoOthersPID(t *testing.T) {
	vics := guest.USNIC(t, 2)
	hold := func(vic int, flow string) *guest.Process {
		return guest.Hold(t, guest.Load{Device: vics[vic].Device, Flows: []string{flow}})
	}
	p := newPoller(t, monitor.Options{})
	first := hold(0, "udp:"+vics[0].Address+":5000")
	hidden := hold(1, "udp:"+vics[1].Address+":6000")
	flow := p.poll(t).one(t, "rdma_usnic_flow")
	assert.Equal(t, "usnic_0", flow.Tags["device"])
	assert.EqualValues(t, first.PID, flow.Fields["pid"])

	hold(1, "custom:6000")
	require.Contains(t, guest.ReadText(t, devicePath("usnic_1", "qpn/6000/summary")), fmt.Sprintf(" PID: %d ", hidden.PID))
	assert.NotContains(t, once(t, "").one(t, "rdma_usnic_flow", "transport=roce_custom").Fields, "pid")
	p.poll(t)
	first.Kill()
	assert.NotContains(t, p.poll(t).one(t, "rdma_usnic_flow", "device=usnic_1").Fields, "pid")
}

func TestChangingStatisticsKeepTheirNetdevAndNames(t *testing.T) {
	steady := guest.AddCard(t, guest.MLX5("mlx5_0", guest.RoCE)).Netdev(1)
	changing := guest.AddCard(t, guest.MLX5("mlx5_1", guest.RoCE)).Netdev(1)
	steady.Statistics.Fill(t, 1000)
	want := changing.Statistics.Fill(t, 2000)
	host := kernel.Live("", "")

	read, refused := 0, 0
	// The change falls between each pair of a reading's requests in turn.
	for every := 1; every <= 9; every++ {
		changing.ChangeStatistics(t, every)
		for range 10 {
			_, err := host.EthtoolStats(steady.Name)
			require.NoError(t, err)
			stats, err := host.EthtoolStats(changing.Name)
			if err != nil {
				require.ErrorContains(t, err, "kept changing")
				refused++
				continue
			}
			read++
			require.GreaterOrEqual(t, len(stats), len(want)-1)
			for name, value := range stats {
				require.EqualValues(t, want[name], value, "%s, changing after every %d requests", name, every)
			}
		}
	}
	assert.Positive(t, read)
	assert.Positive(t, refused)
}
