//go:build linux

package kernel_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

func TestDriverAttributesEqualRDMA(t *testing.T) {
	guest.OnlyOn(t, vm.Newest)
	guest.AddCard(t, guest.CardOptions{Name: "iw0", Link: guest.IWARP})
	guest.Hold(t, guest.Load{Device: "iw0", QPs: 1})
	shown := guest.Run(t, "rdma -dd resource show qp")

	qp := once(t, nldevTable+"details = ['qp']\ndriver_details = true").one(t, "rdma_qp").Fields

	for name, format := range map[string]string{"sq_depth": "%d", "flags": "%#x", "wqes": "%d", "mode": "%s"} {
		require.Contains(t, qp, "driver_"+name)
		assert.Contains(t, shown, fmt.Sprintf(name+" "+format+" ", qp["driver_"+name]))
	}
	require.Contains(t, shown, "queue_addr 0xffff")
	assert.NotContains(t, qp, "driver_queue_addr", "it does not fit a signed integer")
}

func TestBoundCountersAndTheirOwners(t *testing.T) {
	cards := map[string]*guest.Card{}
	for _, mode := range []string{"pid", "type"} {
		cards[mode+"0"] = guest.AddCard(t, guest.MLX5(mode+"0", guest.InfiniBand))
		guest.Run(t, fmt.Sprintf("rdma statistic qp set link %s0/1 auto %[1]s on", mode))
	}
	guest.Hold(t, guest.Load{Device: "pid0", Name: "alone", UDQPs: 2})
	guest.Hold(t, guest.Load{Device: "type0", Name: "sole", FailedQPs: 2, UDQPs: 1})
	guest.Hold(t, guest.Load{Device: "type0", Name: "sharing", UDQPs: 1})
	sets := rdma(t, "statistic qp show")
	require.Len(t, sets, 3)
	want := make([]fields, len(sets))
	for i, set := range sets {
		want[i] = staged(cards[set["ifname"].(string)].BoundSet(int(set["cntn"].(int64))).Fill(t, int64(1000*(i+1))))
	}

	all := newPoller(t, monitor.Options{}).poll(t)

	// The sets are that of one process, that of RC, and that of UD, which two processes share.
	for i, comm := range []string{"alone", "sole", ""} {
		set := all.one(t, "rdma_qp_counters", fmt.Sprint("counter_id=", sets[i]["cntn"]), "port=1")
		assert.Equal(t, want[i], set.Fields)
		assert.Equal(t, comm, set.Tags["comm"])
	}
	assert.Equal(t, want[0], all.one(t, "rdma_hw_counters", "device=pid0").Fields, "the kernel adds the sets to the port's counters")
}
