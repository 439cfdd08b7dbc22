//go:build linux

package kernel_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

func TestDriverThatCannotDescribeQPs(t *testing.T) {
	guest.AddCard(t, guest.CardOptions{Name: "mana_0", Link: guest.RoCE, Quirks: []guest.Quirk{guest.NoQueryQP}})
	guest.Hold(t, guest.Load{Device: "mana_0", QPs: 2, MRs: 1})
	config := configFile(t, "")

	all, log := rdmastat(t, nil, "-once", "-config", config)

	assert.Equal(t, "ok", all.status(t, "nldev"))
	assert.Equal(t, fields{
		"ctx": int64(1), "pd": int64(1), "cq": int64(1), "mr": int64(1), "mr_bytes": int64(4096),
		"srq": int64(0), "cm_id": int64(0), "pinned_bytes": int64(0),
	}, all.one(t, "rdma_owner", "comm=hold").Fields)
	assert.Equal(t, rdmaResources(t, "mana_0"), all.one(t, "rdma_resources").Fields)
	assert.Equal(t, 1, linesWith(log, "cannot describe"), log)
	assert.Regexp(t, "OK.*queue pairs of 1 device were not seen", printed(t, "check -window 0s -config "+config))
}

func TestBoundSetTooLargeForAPage(t *testing.T) {
	guest.AddCard(t, guest.MLX5("mlx5_0", guest.InfiniBand))
	guest.Run(t, "rdma statistic qp set link mlx5_0/1 auto pid on")
	guest.Hold(t, guest.Load{Device: "mlx5_0", Name: "small", UDQPs: 1})
	guest.Hold(t, guest.Load{Device: "mlx5_0", Name: "large", UDQPs: 3000})
	config := configFile(t, "")

	all, log := rdmastat(t, nil, "-once", "-config", config)

	assert.Equal(t, "ok", all.status(t, "nldev"))
	assert.Equal(t, []string{"small"}, all.where("rdma_qp_counters").values("comm"))
	assertOwnersAddUp(t, all, "mlx5_0")
	assert.Equal(t, 1, linesWith(log, "lacks that counter set"), log)
	assert.Contains(t, printed(t, "check -window 0s -config "+config), "OK")
}
