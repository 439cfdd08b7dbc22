package nldev_test

import (
	"encoding/binary"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	. "github.com/rdmastat/rdmastat/internal/testing/fakehost" //nolint:revive // replies read as the kernel's tables do
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

const allDetails = "[backend.nldev]\ndetails = ['*']\n"

func sockaddr(typ uint16, text string) Object {
	address, b := netip.MustParseAddrPort(text), make([]byte, 128)
	binary.BigEndian.PutUint16(b[2:], address.Port())
	family, offset := uint16(2), 4
	if address.Addr().Is6() {
		family, offset = 10, 8
	}
	binary.NativeEndian.PutUint16(b, family)
	copy(b[offset:], address.Addr().AsSlice())
	return Raw(typ, b)
}

func TestEveryKindOfDetail(t *testing.T) {
	h, d := job(t)
	owner, future := Thread(101), U64(4000, 1)
	d.SetObjects(QPs, GSI(1), GSI(2), RC(10, 1, rts).With(owner, future), U32(21, 11).With(U32(60, 1), U32(24, 0), U8(26, 4), U8(27, 0), owner))
	d.SetObjects(CQs, CQ(1, 1, 255).With(owner), U32(37, 64).With(U64(38, 1), U8(39, 2), U8(84, 1), U32(61, 2), Module("nvme_rdma")))
	d.SetObjects(CMIDs, U32(3, 1).With(U32(21, 10), U8(26, 2), U32(32, 0x106), U8(27, 5),
		sockaddr(33, "192.0.2.1:7174"), sockaddr(34, "[2001:db8::2]:4420"), U32(63, 3), owner))
	d.SetObjects(SRQs, U32(90, 4).With(U8(26, 1), U32(60, 1), U32(61, 1), Nest(19, Nest(20, U32(21, 7)), Nest(20, U32(91, 10), U32(92, 14))), owner))
	poll := polltest.New(t, h, allDetails).Next()
	for selector, want := range map[string]fields{
		"rdma_qp lqpn=10 port=1 comm=train owner_type=process": {
			"owner_pid": 100, "type": "RC", "state": "RTS", "state_code": 3, "rqpn": 1010, "rq_psn": 111, "sq_psn": 222, "path_mig_state": "MIGRATED", "pdn": 1,
		},
		"rdma_qp lqpn=11 port=":              {"owner_pid": 100, "type": "UD", "state": "RESET", "state_code": 0, "sq_psn": 0, "pdn": 1},
		"rdma_qp lqpn=1 port=2 comm=ib_core": {"owner_pid": 0, "type": "GSI", "state": "RTS", "state_code": 3, "sq_psn": 0},
		"rdma_cq cqn=1":                      {"owner_pid": 100, "cqe": 255, "users": 2, "adaptive_moderation": 0, "ctxn": 1},
		"rdma_cq cqn=2 comm=nvme_rdma":       {"owner_pid": 0, "cqe": 64, "users": 1, "adaptive_moderation": 1, "poll_ctx": "UNBOUND_WORKQUEUE"},
		"rdma_mr mrn=1":                      {"owner_pid": 100, "bytes": 4096, "pdn": 1},
		"rdma_pd pdn=1":                      {"owner_pid": 100, "users": 2, "ctxn": 1},
		"rdma_ctx ctxn=1":                    {"owner_pid": 100},
		"rdma_srq srqn=4":                    {"owner_pid": 100, "type": "XRC", "qps": 6, "pdn": 1, "cqn": 1},
		"rdma_cm_id cm_idn=3 port=1": {
			"owner_pid": 100, "state": "CONNECT", "state_code": 5, "port_space": "TCP", "qp_type": "RC", "lqpn": 10,
			"src_addr": "192.0.2.1:7174", "dst_addr": "[2001:db8::2]:4420",
		},
	} {
		assert.Equal(t, want, poll.Fields(selector), selector)
	}
	assert.Len(t, poll.All("rdma_qp"), 4)
}

// The attributes are those of hw/cxgb4/restrack.c.
func TestCXGB4(t *testing.T) {
	h := New(t.TempDir())
	d := h.Add("cxgb4_0", CXGB4("eth0"))
	hex := U8(55, 1)
	d.SetObjects(QPs, RC(1026, 1, rts).With(Nest(52,
		Str(54, "sqid"), U32(57, 1026), Str(54, "flags"), hex, U32(57, 0x10), Str(54, "memsize"), U32(57, 8192), Str(54, "memsize"), U32(57, 4096),
		Str(54, "idx"), U32(57, 3), Str(54, "flush_cidx"), U32(56, 1<<32-1), Str(54, "history"), hex, U64(59, 1<<63))))
	d.SetObjects(MRs, U32(42, 0xabcdef).With(U32(43, 0xabcdef), MR(1, 1, 4096), Nest(52,
		Str(54, "idx"), hex, U32(57, 0xabcd), Str(54, "valid"), U32(57, 1), Str(54, "key"), hex, U32(57, 0xef), Str(54, "len"), U64(59, 4096))))
	d.SetObjects(CQs, CQ(1, 1, 64).With(Nest(52, Str(54, "idx"), U32(57, 3), Str(54, "wrid_hi"), hex, U32(57, 0xabcdef), Str(54, "wrid_low"), hex, U32(57, 1))))

	poll := polltest.New(t, h, allDetails+"driver_details = true").Next()
	assert.Subset(t, poll.Fields("rdma_cq"), fields{"driver_idx": 3, "driver_wrid_low": 1})
	assert.NotContains(t, poll.Fields("rdma_cq"), "driver_wrid_hi", "it is a receive's STag")
	assert.Equal(t, fields{
		"owner_pid": 0, "type": "RC", "state": "RTS", "state_code": 3, "pdn": 1,
		"driver_sqid": 1026, "driver_flags": 16, "driver_memsize": 8192, "driver_memsize_2": 4096, "driver_idx": 3, "driver_flush_cidx": -1,
	}, poll.Fields("rdma_qp"))
	assert.Equal(t, fields{"owner_pid": 0, "bytes": 4096, "pdn": 1, "driver_valid": 1, "driver_len": 4096}, poll.Fields("rdma_mr"))
	assert.Equal(t, fields{"owner_pid": 0, "bytes": 4096, "pdn": 1}, polltest.New(t, h, allDetails).Next().Fields("rdma_mr"))
}

// The attributes are those of hw/mlx5/restrack.c and hw/hns/hns_roce_restrack.c.
func TestMLX5AndHNS(t *testing.T) {
	h, d := job(t)
	d.SetObjects(QPs, U32(3, 1).With(U32(21, 2), Module("mlx5_ib"), U32(24, 0), U8(26, 0), U8(27, rts), Str(98, "REG_UMR"), U8(26, 255)))
	d.SetObjects(MRs, MR(1, 1, 4096).With(Nest(52|0x8000, Str(54, "odp"), Str(54, "explicit"))))
	h.Add("hns_0", Generic("hns3")).SetObjects(CQs, CQ(1, 1, 64).With(Nest(52, Str(54, "cq_depth"), U32(57, 64), Str(54, "arm_sn"), U32(57, 1))))
	poll := polltest.New(t, h, allDetails+"driver_details = true").Next()
	assert.Subset(t, poll.Fields("rdma_qp"), fields{"type": "DRIVER", "subtype": "REG_UMR"})
	assert.Equal(t, "explicit", poll.Fields("rdma_mr")["driver_odp"])
	assert.Subset(t, poll.Fields("rdma_cq"), fields{"driver_cq_depth": 64, "driver_arm_sn": 1})
}

func TestDetailFilter(t *testing.T) {
	h, _ := job(t)
	for filter, want := range map[string][2]int{
		`{ state = ["err"] }`: {1, 2}, `{ type = ["RC", "UD"] }`: {2, 2}, `{ comm = ["ib_*"] }`: {1, 0}, `{ type = ["GSI"], state = ["ERR"] }`: {0, 2},
	} {
		poll := polltest.New(t, h, allDetails+"detail_filter = "+filter).Next()
		assert.Equal(t, want, [2]int{len(poll.All("rdma_qp")), len(poll.All("rdma_mr"))}, filter)
		assert.Equal(t, 2, poll.Fields("rdma_owner comm=train")["qp"], "the filter is not about owners")
	}
}

func TestMaxPointsKeepsTheLargestAndTheFailed(t *testing.T) {
	h, d := job(t)
	d.SetObjects(QPs, append(manyQPs(10, 500, 100), RC(900, 1, qpErr))...)
	p := polltest.New(t, h, allDetails+"owners = false\nmax_points = 1")
	poll := p.Next()
	assert.Equal(t, "900", poll.Tags("rdma_qp")["lqpn"])
	assert.Equal(t, "2", poll.Tags("rdma_mr")["mrn"])
	assert.Len(t, polltest.Matching(p.Log(), "501 objects are more than max_points = 1"), 1)
}
