package joblog_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/joblog"
	"github.com/rdmastat/rdmastat/internal/host/text"
)

const (
	warn    = "gpu01:4120:4188 [3] transport/net_ib.cc:1698 NCCL WARN "
	failure = warn + "NET/IB : Got completion from peer 10.0.0.2<4711> with error 12, opcode 0, len 0, vendor err 129"
	told    = "unanswered gpu01 > 10.0.0.2"
)

func read(t testing.TB, log string) (all []string) {
	var l joblog.Log
	require.NoError(t, l.Read(strings.NewReader(log)))
	for _, e := range l.Entries {
		spell := func(a netip.Addr) string { return strings.TrimPrefix(a.String(), "invalid IP") }
		number := func(label string, n int64) string { return strings.TrimPrefix(fmt.Sprint(label, n), label+"0") }
		when := ""
		if !e.Time.IsZero() {
			when = fmt.Sprint(e.Time.Format(time.TimeOnly), map[bool]string{true: "Z"}[e.Zoned])
		}
		kind := []string{"", "unanswered", "refused", "down", "failed", "sockets", "watchdog"}[e.Kind]
		all = append(all, text.Join(" ", when, kind, e.Host, e.Device, number("port ", int64(e.Port)), spell(e.LocalGID), ">",
			spell(e.Address), spell(e.GID), number("lid ", e.LID)))
	}
	return all
}

// The lines follow the format strings in the source of each release, with values of our own.
var forms = []struct{ name, log, want string }{
	{"NCCL 2.3", warn + "NET/IB : Got completion with error 12, opcode 1, len 0, vendor err 129", "unanswered gpu01 >"},
	{"NCCL 2.10", failure, told},
	{"NCCL 2.18", failure + " (Send) localGid ::ffff:10.1.0.1 remoteGid ::ffff:10.1.0.2", "unanswered gpu01 10.1.0.1 > 10.0.0.2 10.1.0.2"},
	{"NCCL 2.20", warn + "NET/IB : Got completion from peer fe80::2%ib0<4711> with status=12 opcode=0 len=0 vendor err 129 (Recv) localGid fd00::1 remoteGidsfd00::2", "unanswered gpu01 fd00::1 > fe80::2 fd00::2"},
	{"NCCL 2.26", "[2026-12-30 02:14:38] " + warn + "NET/IB: Got completion from peer 10.0.0.2<4711> with status=12 opcode=0 len=0 vendor err 129 (Send) hca mlx5_3", "02:14:38 unanswered gpu01 mlx5_3 > 10.0.0.2"},
	{"NCCL 2.28", "gpu01.example.org:1:2 [0] p2p.cc:673 (ncclIbTest) NCCL WARN NET/IB/GIN: Got completion from peer 10.0.0.2<1> with status=IBV_WC_RETRY_EXC_ERR(12) opcode=IBV_WC_SEND(0) reqSize=8 vendor_err=129 req_type=Send hca mlx5_bond_0", "unanswered gpu01.example.org mlx5_bond_0 > 10.0.0.2"},
	{"a plugin", warn + "NET/IBP:Got completion from peer 10.0.0.2<1> with status=12 opcode=32698 len=32696 vendor err 129 (Send)", told},
	{"a protection error", strings.Replace(failure, "error 12", "error 4", 1), "refused gpu01 > 10.0.0.2"},
	{"a flush", strings.Replace(failure, "error 12", "error 5", 1), ""},
	{"an old event", warn + "NET/IB : Got async event : port error", "down gpu01 >"},
	{"an event", warn + "NET/IB : mlx5_3:1 Got non-fatal async event: port error(10)", "down gpu01 mlx5_3 port 1 >"},
	{"a harmless event", warn + "NET/IB : mlx5_3:1 Got non-fatal async event: client reregistration(17)", ""},
	{"a fatal event", warn + "NET/IB : mlx5_3:1 async fatal event: local catastrophic error", "failed gpu01 mlx5_3 port 1 >"},
	{"a queue pair's event", warn + "NET/IB : mlx5_3:1 async fatal event on QP (0x55): local work queue catastrophic error", ""},
	{"TCP", "gpu01:1:2 [0] NCCL INFO Using network Socket\ngpu01:3:4 [1] NCCL INFO Using network Socket", "sockets gpu01 >"},
	{"the watchdog", "[rank3]:[E ProcessGroupNCCL.cpp:616] [Rank 3] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=1)", "watchdog >"},
	{"EFA", warn + "NET/OFI Request 0x7f completed with error. RC: 103. Error: 4126 (Unresponsive receiver My EFA addr: fi_addr_efa://[fe80::1]:0:107 My host id: N/A Peer EFA addr: fi_addr_efa://[fe80::2]:0:947 Peer host id: i-0c)", "unanswered gpu01 fe80::1 > fe80::2"},
	{"UCX with RC", "[1798596878.120345] [gpu01:4120 :0]  ib_mlx5_log.c:177  UCX  ERROR Transport retry count exceeded on mlx5_0:1/IB (synd 0x15 vend 0x81 hw_synd 0/0)\nother text\n" +
		"[1798596878.120345] [gpu01:4120 :0]  ib_mlx5_log.c:177  UCX  ERROR RC QP 0x1a wqe[7]: SEND --e [inl len 10] [rqpn 0x2b dlid=23 sl=0 port=1 src_path_bits=0]", "02:14:38Z unanswered gpu01 mlx5_0 port 1 > lid 23"},
	{"UCX with DC", "[gpu01:41:0:41] ib_mlx5_log.c:139  Transport retry count exceeded on mlx5_0:1/IB (synd 0x15 vend 0x81 hw_synd 0/0)\n[gpu01:41:0:41] ib_mlx5_log.c:139  DCI QP 0xa9 wqe[0]: SEND s-e [rqpn 0xa6 rlid 703] [inl len 18]", "unanswered gpu01 mlx5_0 port 1 > lid 703"},
	{"UCX on RoCE", "[gpu01:41:0:41] ib_mlx5_log.c:139  Transport retry count exceeded on mlx5_0:1/RoCE (synd 0x15 vend 0x81 hw_synd 0/0)\nRC QP 0x1a wqe[7]: SEND --e [rqpn 0x2b dlid=49152 sl=0 port=1 src_path_bits=0 dgid=::ffff:10.1.0.2 sgid_index=3]", "unanswered gpu01 mlx5_0 port 1 > 10.1.0.2"},
	{"UCX 1.5", "[gpu01:68 :0:68] ib_mlx5_log.c:115  FATAL: Error on mlx5_3:1 QP 0xe6 wqe[78]: Transport retry count exceeded (synd 0x15 vend 0x81) opcode SEND", "unanswered gpu01 mlx5_3 port 1 >"},
	{"UCX on verbs", "[gpu01:41:0:41] rc_verbs_iface.c:120  send completion with error: transport retry counter exceeded [qpn 0x1a wrid 0x1 vendor_err 0x81]\n[gpu01:41:0:41] rc_verbs_iface.c:120  [rqpn 0x2b dlid=23 sl=0 port=1 src_path_bits=0]", "unanswered gpu01 > lid 23"},
	{"UCX's event", "[gpu01:41:a] ib_device.c:475  UCX  WARN  IB Async event on mlx5_0: port error on port 1", "down gpu01 mlx5_0 port 1 >"},

	{"srun and colours", " 17: \x1b[1;31m[rank17]:\x1b[0m" + strings.Replace(failure, " 12", " \x1b[1m12\x1b[0m", 1) + "\x1b[0m\r\n", told},
	{"kubectl", "[pod/w-0/main] 2026-12-30T03:14:38.5+01:00 " + failure, "02:14:38Z " + told},
	{"a repeat by PyTorch", failure + "\nLast error:\n" + strings.TrimPrefix(failure, warn), told},
	{"a long progress bar", strings.Repeat("\r 45%|####      | 450/1000 [00:12<00:15]", 20_000) + failure, told},
}

func TestForms(t *testing.T) {
	for _, form := range forms {
		assert.Equal(t, form.want, strings.Join(read(t, form.log), "|"), form.name)
	}
}

func TestRanksThatWriteAtOnce(t *testing.T) {
	other := strings.NewReplacer("gpu01", "gpu07", "10.0.0.2", "10.0.0.8").Replace(failure)
	assert.Equal(t, []string{told, "unanswered gpu07 mlx5_1 > 10.0.0.8"}, read(t, failure+" (Send)"+other+" hca mlx5_1"))
}

func TestAMessageAnywhereInALongLine(t *testing.T) {
	for before := joblog.MaxLine - 1500; before < joblog.MaxLine+100; before += 13 {
		assert.Equal(t, []string{told}, read(t, strings.Repeat("x", before)+" "+failure+" "+strings.Repeat("y", joblog.MaxLine)), before)
	}
}

func TestAFailedReadIsTold(t *testing.T) {
	assert.ErrorIs(t, new(joblog.Log).Read(iotest.ErrReader(assert.AnError)), assert.AnError)
}

func FuzzRead(f *testing.F) {
	for _, form := range forms {
		f.Add(form.log[max(0, len(form.log)-1000):])
	}
	f.Fuzz(func(t *testing.T, log string) {
		var l joblog.Log
		require.NoError(t, l.Read(strings.NewReader(log)))
		for _, e := range l.Entries {
			all := e.Host + " " + e.Device + " " + e.Text
			require.Equal(t, text.Printable(all), all)
			require.NotZero(t, e.Kind)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	log := strings.Repeat("17: gpu01:4120:4188 [3] NCCL INFO Channel 01/0 : 0[4] -> 8[4] [send] via NET/IB/3/GDRDMA\n", 100_000) + failure
	b.SetBytes(int64(len(log)))
	for b.Loop() {
		require.Len(b, read(b, log), 1)
	}
}
