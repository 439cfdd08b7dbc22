package nldev_test

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	. "github.com/rdmastat/rdmastat/internal/testing/fakehost" //nolint:revive // replies read as the kernel's tables do
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

const (
	safeDumps = "CM_ID CTX"
	allDumps  = "CM_ID COUNTER CQ CTX MR PD QP SRQ"
)

// kernelCMID is a module's connection, as fill_res_cm_id_entry writes it.
func kernelCMID(id, lqpn uint32, module string) Object {
	return U32(3, 1).With(U32(21, lqpn), U8(26, 2), U32(32, 0x106), U8(27, 5), U32(63, id), Module(module))
}

// unfixed stages two devices, of which the first has objects of every kind.
func unfixed(t *testing.T) *Host {
	h, d := job(t)
	d.SetObjects(CQs, CQ(1, 1, 16))
	d.SetObjects(SRQs, U32(90, 1).With(U8(26, 0), U32(60, 1), Thread(100)))
	d.SetObjects(CMIDs, kernelCMID(1, 20, "nvme_rdma"))
	h.Add("mlx5_1", MLX5()).SetObjects(QPs, GSI(1))
	h.Write("/proc/kallsyms", "0000000000000000 T rdma_restrack_del\t[ib_core]")
	return h
}

// dumped names the kinds that the host was asked to dump.
func dumped(h *Host) string {
	var kinds []string
	for _, call := range h.Calls() {
		if kind, _, _ := strings.Cut(call, "_GET "); slices.Contains(strings.Fields(allDumps), kind) {
			kinds = append(kinds, kind)
		}
	}
	slices.Sort(kinds)
	return strings.Join(slices.Compact(kinds), " ")
}

func TestWhatAnUnfixedKernelIsAsked(t *testing.T) {
	for table, want := range map[string]struct{ polled, viewed, recorded, said string }{
		``:                                    {safeDumps, safeDumps, safeDumps, "take the risk with owners = true"},
		`owners = "auto"`:                     {safeDumps, safeDumps, safeDumps, "take the risk with owners = true"},
		`details = ["cm_id", "ctx"]`:          {safeDumps, safeDumps, safeDumps, "take the risk with owners = true"},
		`owners = true`:                       {allDumps, allDumps, allDumps, "nonetheless"},
		`details = ["qp"]`:                    {safeDumps + " QP", safeDumps, safeDumps + " QP", "nonetheless"},
		`owners = false`:                      {"", "", safeDumps, ""},
		`owners = false, details = ["cm_id"]`: {safeDumps, "", safeDumps, ""},
		`owners = false, details = ["mr"]`:    {"CTX MR", "", safeDumps + " MR", "nonetheless"},
	} {
		t.Run(table, func(t *testing.T) {
			h, config := unfixed(t), "backend.nldev = {"+table+"}"
			p := polltest.New(t, h, config)
			for range 3 {
				assert.False(t, p.Next().Failed())
				h.Advance(time.Minute)
			}
			assert.Equal(t, want.polled, dumped(h))
			if want.said == "" {
				assert.Empty(t, p.Log())
			} else if assert.Len(t, p.Log(), 1, "for two devices and three dumps") {
				assert.Contains(t, p.Log()[0], want.said)
			}

			polltest.NewWith(t, monitor.Options{Host: h, Unabridged: true}, config).Next()
			assert.Equal(t, want.viewed, dumped(h), "top and check")
			polltest.New(t, recording.NewRecorder(h, &bytes.Buffer{}), config).Next()
			assert.Equal(t, want.recorded, dumped(h), "record")
		})
	}
}

func TestRecordingTakesNoRiskForABackendThatIsOff(t *testing.T) {
	h := unfixed(t)
	polltest.New(t, recording.NewRecorder(h, &bytes.Buffer{}), `
		backends = ["sysfs"]
		backend.nldev = { owners = true, details = ["qp"] }`).Next()
	assert.Equal(t, safeDumps, dumped(h))
}

func TestAFixedKernelIsAskedEverythingInSilence(t *testing.T) {
	for _, config := range []string{"", "backend.nldev.owners = true", `backend.nldev.details = ["qp"]`} {
		h := unfixed(t)
		h.Write("/proc/kallsyms", "0000000000000000 T rdma_restrack_begin_del\t[ib_core]")
		p := polltest.New(t, h, config)
		p.Next()
		assert.Equal(t, allDumps, dumped(h), config)
		assert.Empty(t, p.Log(), config)
	}
}

func TestOwnersAreNamedWithoutTheFixAndInItsReplay(t *testing.T) {
	const config = `backend.nldev.owner_tags = ["comm", "job_id"]`
	for why, stage := range map[string]func(*Host){
		"lacks the fix":     func(*Host) {},
		"no such file":      func(h *Host) { h.Remove("/proc/kallsyms") },
		"permission denied": func(h *Host) { h.Intercept(polltest.Fail("symbol rdma", syscall.EACCES)) },
	} {
		h := unfixed(t)
		stage(h)
		live := polltest.New(t, h, config)
		poll := live.Next()
		assert.Equal(t, fields{"ctx": 1, "cm_id": 0}, poll.Fields("rdma_owner comm=train job_id=42"), why)
		assert.Equal(t, fields{"ctx": 0, "cm_id": 1}, poll.Fields("rdma_owner comm=nvme_rdma"), why)
		assert.Equal(t, 3, poll.Fields("rdma_resources device=mlx5_0")["qp"], why)
		assert.Len(t, polltest.Matching(live.Log(), why), 1, why)

		// This recording holds every dump.
		var file bytes.Buffer
		recorder := recording.NewRecorder(h, &file)
		polltest.New(t, recorder, "backend.nldev.owners = true").Next()
		require.NoError(t, recorder.Close())
		player, err := recording.Read(bytes.NewReader(file.Bytes()))
		require.NoError(t, err)
		replay := polltest.New(t, player, config)
		assert.Equal(t, poll.All("rdma_owner"), replay.Next().All("rdma_owner"), why)
		assert.Len(t, polltest.Matching(replay.Log(), why), 1, why)
	}
}

func TestNoPollWaitsForTheSymbols(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, _ := job(t)
		hang, release := polltest.Hang(t, "symbol rdma")
		h.Intercept(hang)
		p := polltest.New(t, h, "")
		began := time.Now()
		result, err := p.Poll(t.Context(), 0)
		require.NoError(t, err)
		assert.Less(t, time.Since(began), 50*time.Millisecond)
		assert.False(t, result.Failed())
		assert.Empty(t, dumped(h))

		release()
		synctest.Wait()
		assert.Equal(t, 2, p.Next().Fields("rdma_owner comm=train")["qp"])
	})
}

func TestTheSearchForTheFixPutsOffNoDump(t *testing.T) {
	h, _ := job(t)
	search := sync.OnceFunc(func() { h.Advance(2 * time.Second) })
	h.Intercept(func(call string) error {
		if strings.HasPrefix(call, "symbol ") {
			search()
		}
		return nil
	})
	p := polltest.New(t, h, "")
	p.Next()
	h.Advance(time.Minute)
	assert.NotEmpty(t, p.Next().All("rdma_owner"))
}

func TestOwnersTakesOnlyItsThreeValues(t *testing.T) {
	for _, value := range []string{`"true"`, `"Auto"`, `""`, `1`, `["auto"]`} {
		cfg, err := polltest.Config("backend.nldev.owners = " + value)
		require.NoError(t, err)
		_, err = monitor.New(cfg, monitor.Options{Host: New(t.TempDir())})
		require.ErrorContains(t, err, `backend.nldev.owners: found`, value)
		require.ErrorContains(t, err, `write true or false, without quotes, or "auto"`, value)
	}
}

func TestWhatAHealthyHostCannotDumpIsNoFailure(t *testing.T) {
	for call, tc := range map[string]struct {
		err   error
		field string
	}{"QP_GET": {syscall.EOPNOTSUPP, "qp"}, "CTX_GET": {syscall.EINVAL, "ctx"}} {
		h, _ := job(t)
		h.Intercept(polltest.Fail(call, tc.err))
		p := polltest.New(t, h, "")
		poll := p.Next()
		assert.False(t, poll.Failed(), call)
		assert.NotContains(t, poll.Fields("rdma_owner comm=train"), tc.field)
		assert.Equal(t, 2, poll.Fields("rdma_owner comm=train")["mr"])
		assert.Len(t, polltest.Matching(p.Log(), "dump of "+tc.field, "left out"), 1)
	}
}

func TestQueuePairsOfTheConnectionManager(t *testing.T) {
	h, d := job(t)
	var qps []Object
	for lqpn := range uint32(5) {
		qps = append(qps, U32(21, 20+lqpn).With(Module("rdma_cm"), U8(26, 2), U8(27, rts)))
	}
	d.SetObjects(QPs, qps...)
	// Two modules name 23, one of them from before its number was used again. None names 24.
	d.SetObjects(CMIDs, kernelCMID(1, 20, "nvme_rdma"), kernelCMID(2, 21, "nvme_rdma"), kernelCMID(3, 22, "rpcrdma"),
		kernelCMID(4, 23, "rpcrdma"), kernelCMID(5, 23, "nvme_rdma"))
	poll := polltest.New(t, h, "").Next()
	for module, want := range map[string]int{"nvme_rdma": 2, "rpcrdma": 1, "rdma_cm": 2} {
		assert.Equal(t, want, poll.Fields("rdma_owner owner_type=kernel comm=" + module)["qp"], module)
	}
	poll = polltest.New(t, h, `backend.nldev = { owners = false, details = ["qp"] }`).Next()
	assert.Equal(t, "rpcrdma", poll.Tags("rdma_qp lqpn=22")["comm"])
}
