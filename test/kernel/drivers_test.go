//go:build linux

package kernel_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

func TestSimulatedCardsAreReadByTheirDriversTables(t *testing.T) {
	erdma := guest.AddCard(t, guest.CardOptions{
		Name: "iw0", Link: guest.IWARP, NodeDesc: "Elastic RDMA Adapter stack", HWCounters: []string{"rx_bytes_cnt"},
	})
	erdma.Port(1).HWCounters.Set(t, "rx_bytes_cnt", 6000)

	broadcom := guest.AddCard(t, guest.CardOptions{
		Name: "re0", Link: guest.RoCE, Driver: "bnxt_en", HWCounters: []string{"tx_roce_discards"},
	})
	broadcom.Port(1).HWCounters.Set(t, "tx_roce_discards", 70000)
	broadcom.Port(1).Counters.Set(t, "port_xmit_discards", 4464)

	physical := guest.AddCard(t, guest.MLX5("pf0", guest.InfiniBand))
	options := guest.MLX5("vf0", guest.InfiniBand)
	options.PCI = physical.AddVFs(t, 1)[0]
	virtual := guest.AddCard(t, options)
	for _, card := range []*guest.Card{physical, virtual} {
		card.Port(1).Counters.Set(t, "symbol_error", 3)
	}
	virtual.Port(1).HWCounters.Set(t, "req_cqe_error", 130)
	virtual.Port(1).HWCounters.Set(t, "req_cqe_flush_error", 128)

	all := once(t, "")
	assert.Subset(t, all.one(t, "rdma_traffic", "device=iw0", "driver=erdma").Fields, fields{"rx_bytes": int64(6000)})
	assert.Subset(t, all.one(t, "rdma_traffic", "device=re0").Fields, fields{"tx_discards": int64(70000)})
	assert.NotContains(t, all.one(t, "rdma_traffic", "device=re0").Fields, "tx_wait")
	assert.Subset(t, all.one(t, "rdma_traffic", "device=pf0").Fields, fields{"symbol_errors": int64(3)})
	assert.NotContains(t, all.one(t, "rdma_traffic", "device=vf0").Fields, "symbol_errors")
	assert.Subset(t, all.one(t, "rdma_traffic", "device=vf0").Fields, fields{"completion_errors": int64(2)})
}
