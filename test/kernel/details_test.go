//go:build linux

package kernel_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

// detailKinds gives, for each kind of object, rdma's name for its id and for each of our fields.
var detailKinds = map[string]struct {
	id     string
	fields map[string]string
}{
	"qp": {"lqpn", map[string]string{
		"type": "type", "state": "state", "rqpn": "rqpn", "rq_psn": "rq-psn", "sq_psn": "sq-psn",
		"path_mig_state": "path-mig-state", "pdn": "pdn",
	}},
	"cq": {"cqn", map[string]string{"cqe": "cqe", "users": "users", "ctxn": "ctxn"}},
	"mr": {"mrn", map[string]string{"bytes": "mrlen", "pdn": "pdn"}},
	"pd": {"pdn", map[string]string{"users": "users", "ctxn": "ctxn"}},
	"cm_id": {"cm-idn", map[string]string{
		"state": "state", "port_space": "ps", "qp_type": "qp-type", "lqpn": "lqpn", "src_addr": "src-addr", "dst_addr": "dst-addr",
	}},
	"ctx": {"ctxn", nil},
	"srq": {"srqn", map[string]string{"type": "type", "pdn": "pdn"}},
}

// fieldsBeyondRDMA are those that rdma does not print, or prints otherwise; the test checks them by hand.
var fieldsBeyondRDMA = []string{"owner_pid", "state_code", "poll_ctx", "adaptive_moderation", "qps"}

func TestDetailsEqualRDMA(t *testing.T) {
	guest.RXE(t, 1)
	holder := guest.Hold(t, guest.Load{QPs: 3, FailedQPs: 1, UDQPs: 1, SRQs: 2, MRs: 2, MRBytes: 5000})
	pair := guest.StartPing(t, 0, guest.Identity{})
	// Stopped, the pair stays connected and its sequence numbers stand still.
	for _, p := range []*guest.Process{pair.Client, pair.Server} {
		require.NoError(t, syscall.Kill(p.PID, syscall.SIGSTOP))
	}
	settledCounters(t)

	all := once(t, everything)

	for kind, names := range detailKinds {
		t.Run(kind, func(t *testing.T) {
			rows := rdma(t, "resource show "+kind)
			require.NotEmpty(t, rows)
			assert.Len(t, all.where("rdma_"+kind), len(rows))
			for _, row := range rows {
				p := all.one(t, "rdma_"+kind, fmt.Sprint(strings.ReplaceAll(names.id, "-", "_"), "=", row[names.id]))
				want := fields{}
				for ours, theirs := range names.fields {
					if value, ok := row[theirs]; ok {
						want[ours] = value
					}
				}
				got := maps.Clone(p.Fields)
				maps.DeleteFunc(got, func(name string, _ any) bool { return slices.Contains(fieldsBeyondRDMA, name) })
				assert.Equal(t, want, got)

				port, hasPort := p.Tags["port"]
				assert.Equal(t, row["port"] != nil, hasPort, "port %q of %v", port, row)
				assert.Equal(t, processOf(t, row), p.Fields["owner_pid"], "%v", row)
			}
		})
	}

	// The codes are those of enum ib_qp_state and enum rdma_cm_state.
	for name, codes := range map[string]map[any]int64{
		"rdma_qp":    {"RESET": 0, "RTS": 3, "ERR": 6},
		"rdma_cm_id": {"CONNECT": 5, "LISTEN": 8},
	} {
		seen := map[any]int64{}
		for _, p := range all.where(name) {
			seen[p.Fields["state"]] = p.Fields["state_code"].(int64)
		}
		assert.Equal(t, codes, seen)
	}
	// ib_mad asks for this context, which rdma calls WORKQUEUE by an older numbering.
	assert.Subset(t, all.one(t, "rdma_cq", "comm=ib_core").Fields, fields{"poll_ctx": "UNBOUND_WORKQUEUE", "adaptive_moderation": int64(0)})
	assert.Equal(t, int64(2), all.one(t, "rdma_srq", "srqn=0").Fields["qps"])
	assert.Equal(t, int64(1), all.one(t, "rdma_srq", "srqn=1").Fields["qps"])

	for pid, cmIDs := range map[int]int64{pair.Server.PID: 2, pair.Client.PID: 1, holder.PID: 0} {
		assert.Equal(t, cmIDs, all.where("rdma_owner", fmt.Sprint("pid=", pid)).sum("cm_id"))
	}
	client := all.one(t, "rdma_cm_id", fmt.Sprint("pid=", pair.Client.PID))
	assert.Equal(t, fmt.Sprint(guest.Address(0), ":", guest.PingPort), client.Fields["dst_addr"])
	assertOwnersAddUp(t, all, "rxe0")
}

// processOf resolves the thread that rdma shows as an object's pid. It is 0 for the kernel.
func processOf(t *testing.T, row fields) int64 {
	t.Helper()
	if row["pid"] == nil {
		return 0
	}
	_, rest, _ := strings.Cut(guest.ReadText(t, fmt.Sprintf("/proc/%d/status", row["pid"])), "\nTgid:")
	pid, err := strconv.ParseInt(strings.Fields(rest)[0], 10, 64)
	require.NoError(t, err)
	return pid
}

func TestDetailFilter(t *testing.T) {
	guest.RXE(t, 1)
	guest.Hold(t, guest.Load{Name: "trainer", QPs: 2, FailedQPs: 3})
	guest.Hold(t, guest.Load{Name: "other", FailedQPs: 4})

	all := once(t, nldevTable+`details = ["qp"]
		detail_filter = { state = ["ERR"], comm = ["train*"] }`)

	var want []string
	for _, qp := range rdma(t, "resource show qp state ERR") {
		if qp["comm"] == "trainer" {
			want = append(want, fmt.Sprint(qp["lqpn"]))
		}
	}
	require.Len(t, want, 3)
	assert.ElementsMatch(t, want, all.where("rdma_qp").values("lqpn"))
	assertOwnersAddUp(t, all, "rxe0")
}
