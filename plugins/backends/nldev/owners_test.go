package nldev_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/rdmastat/rdmastat/internal/testing/fakehost" //nolint:revive // replies read as the kernel's tables do
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

const (
	rts    = 3
	qpErr  = 6
	podUID = "0f6c2a5e-1111-2222-3333-444455556666"
)

func manyQPs(first, n, tid uint32) (qps []Object) {
	for i := range n {
		qps = append(qps, RC(first+i, 1, rts).With(Thread(tid)))
	}
	return qps
}

// job stages a process 100 with a second thread 101, beside the kernel's own queue pair.
func job(t *testing.T) (*Host, *Device) {
	h := New(t.TempDir())
	d := h.Add("mlx5_0", MLX5())
	h.AddProcess(100, "train", "/system.slice/slurmstepd.scope/job_42/step_0/user/task_0", 101)
	d.SetObjects(Contexts, Context(1).With(Thread(100)))
	d.SetObjects(PDs, PD(1, 1).With(Thread(100)))
	d.SetObjects(MRs, MR(1, 1, 4096).With(Thread(100)), MR(2, 1, 1<<40).With(Thread(101)))
	d.SetObjects(QPs, GSI(1), RC(10, 1, rts).With(Thread(100)), RC(11, 1, qpErr).With(Thread(101)))
	return h, d
}

func TestOwners(t *testing.T) {
	h, _ := job(t)
	poll := polltest.New(t, h, "").Next()
	assert.Equal(t, fields{"pd": 1, "cq": 0, "qp": 3, "cm_id": 0, "mr": 2, "ctx": 1, "srq": 0}, poll.Fields("rdma_resources"))
	assert.Equal(t, fields{
		"pd": 1, "cq": 0, "qp": 2, "cm_id": 0, "mr": 2, "ctx": 1, "srq": 0, "mr_bytes": 1<<40 + 4096, "processes": 1,
		"qp_reset": 0, "qp_init": 0, "qp_rtr": 0, "qp_rts": 1, "qp_sqd": 0, "qp_sqe": 0, "qp_err": 1,
	}, poll.Fields("rdma_owner owner_type=process comm=train job_id= pid="))
	assert.Subset(t, poll.Fields("rdma_owner owner_type=kernel comm=ib_core"), fields{"qp": 1, "processes": 0})
	assert.Empty(t, polltest.Matching(h.Calls(), "cgroup"), "no tag asks for it")
}

func TestObjectsOfEndedThreads(t *testing.T) {
	h, d := job(t)
	d.SetObjects(PDs, PD(1, 1), PD(2, 9))
	d.SetObjects(CQs, CQ(1, 1, 16))
	// Thread 555 ended between the dump and our look at /proc.
	d.SetObjects(QPs, RC(10, 1, rts), RC(11, 1, rts).With(Thread(555)), RC(12, 2, rts))
	poll := polltest.New(t, h, "").Next()
	assert.Subset(t, poll.Fields("rdma_owner comm=train"), fields{"pd": 1, "cq": 1, "qp": 2})
	assert.Subset(t, poll.Fields("rdma_owner owner_type=unknown comm="), fields{"pd": 1, "qp": 1})
}

func TestProcOfAnotherPIDNamespaceNamesNobody(t *testing.T) {
	h, _ := job(t)
	h.Write("/proc/self/status", "NSpid:\t4711\t1")
	p := polltest.New(t, h, "")
	assert.Equal(t, 2, p.Next().Fields("rdma_owner owner_type=unknown")["qp"])
	assert.Len(t, polltest.Matching(p.Log(), "another pid namespace"), 1)
}

func TestOwnerTagsAndAReusedPID(t *testing.T) {
	h, _ := job(t)
	p := polltest.New(t, h, `backend.nldev.owner_tags = ["*"]`)
	assert.Subset(t, p.Next().Tags("rdma_owner owner_type=process"), map[string]string{
		"comm": "train", "job_id": "42", "step_id": "0", "pid": "100", "username": "user1",
		"cgroup": "/system.slice/slurmstepd.scope/job_42/step_0/user/task_0",
	})

	h.AddProcess(100, "a b,\"c\n\xff\\", "/kubepods/burstable/pod"+podUID+"/"+strings.Repeat("ab", 32), 101)
	h.Advance(time.Minute)
	assert.Equal(t, "a b,\"c%0A%FF%5C", p.Next().Tags("rdma_owner job_id= container_id=abababababab pod_namespace= pod_name=" + podUID)["comm"])

	h.Mkdir("/var/log/pods/ml_trainer-0_" + podUID)
	h.Advance(time.Minute)
	assert.Len(t, p.Next().All("rdma_owner pod_namespace=ml pod_name=trainer-0"), 1)
}

func TestEqualTagsAreSummedAndTheSmallOverflow(t *testing.T) {
	h := New(t.TempDir())
	var qps []Object
	for i, comm := range []string{"big", "big", "mid", "a", "b"} {
		pid := uint32(i + 1)
		h.AddProcess(pid, comm, "/")
		qps = append(qps, manyQPs(pid*100, []uint32{3, 3, 4, 2, 1}[i], pid)...)
	}
	h.Add("mlx5_0", MLX5()).SetObjects(QPs, qps...)
	p := polltest.New(t, h, "backend.nldev.max_points = 2")
	poll := p.Next()
	assert.Len(t, poll.All("rdma_owner"), 3)
	assert.Subset(t, poll.Fields("rdma_owner comm=big"), fields{"qp": 6, "processes": 2})
	assert.Subset(t, poll.Fields("rdma_owner comm=mid"), fields{"qp": 4, "processes": 1})
	assert.Subset(t, poll.Fields("rdma_owner owner_type=overflow comm="), fields{"qp": 3, "qp_rts": 3, "processes": 2})
	assert.Len(t, polltest.Matching(p.Log(), "4 owners are more than max_points = 2"), 1)
}

func TestSizeThatDoesNotFitIsLeftOut(t *testing.T) {
	h, d := job(t)
	d.SetObjects(MRs, MR(1, 1, 1<<64-1), MR(2, 1, 4096))
	owner := polltest.New(t, h, "").Next().Fields("rdma_owner comm=train")
	assert.Equal(t, 2, owner["mr"])
	assert.NotContains(t, owner, "mr_bytes")
}

func TestDumpsKeepTheirIntervalAndStandInBetween(t *testing.T) {
	h, _ := job(t)
	p := polltest.New(t, h, "")
	first := p.Next()
	for i := 1; i <= 12; i++ {
		h.Advance(10 * time.Second)
		if poll := p.Next(); i%6 == 0 {
			assert.Len(t, poll.All("rdma_owner"), 2)
			assert.Empty(t, poll.Standing)
		} else if assert.Empty(t, poll.All("rdma_owner")); i < 6 {
			assert.Equal(t, first.All("rdma_owner"), poll.Standing)
		}
	}
}

func TestSlowDumpsTakeOnePercentAndSlowNoOtherDevice(t *testing.T) {
	h, _ := job(t)
	p := polltest.New(t, h, "")
	h.Intercept(func(call string) error {
		if call == "QP_GET mlx5_0" {
			h.Advance(2 * time.Second) // twice a dump: its page and its end
		}
		return nil
	})
	p.Next()
	h.Add("mlx5_1", MLX5()).SetObjects(QPs, GSI(1))
	slow, quick := 0, 0
	for range 39 {
		poll := p.Next()
		slow += len(poll.All("rdma_owner device=mlx5_0"))
		quick += len(poll.All("rdma_owner device=mlx5_1"))
		h.Advance(10 * time.Second)
	}
	assert.Equal(t, 0, slow, "4 s is 1% of 400 s")
	assert.Equal(t, 7, quick)
	h.Advance(10 * time.Second)
	assert.Len(t, p.Next().All("rdma_owner device=mlx5_0"), 2)
}

func TestASlowDumpDelaysNoPollAndBearsItsOwnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, _ := job(t)
		hang, release := polltest.Hang(t, "QP_GET")
		h.Intercept(hang)
		p := polltest.New(t, h, "")
		began := h.Now()
		for try := 0; ; try++ {
			require.Less(t, try, 500)
			poll := p.NextWithin(25 * time.Millisecond)
			require.Len(t, poll.All("rdma_counters"), 1)
			require.False(t, poll.Failed())
			if owners := poll.All("rdma_owner"); len(owners) > 0 {
				assert.Greater(t, try, 3)
				assert.Equal(t, began, owners[0].Time)
				return
			}
			if try == 3 {
				release()
			}
			h.Advance(time.Millisecond)
			synctest.Wait()
		}
	})
}

func TestAHungDumpIsAFailureOfOwnersOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, _ := job(t)
		hang, release := polltest.Hang(t, "QP_GET")
		h.Intercept(func(call string) error {
			if call == "QP_GET mlx5_0" {
				h.Advance(time.Second)
			}
			return hang(call)
		})
		p := polltest.New(t, h, `timeout = "400ms"`)
		for range 3 {
			poll := p.Next()
			assert.True(t, poll.Failed())
			assert.Empty(t, poll.All("rdma_owner"))
			assert.Equal(t, 1, poll.Fields("rdma_device")["up"])
			h.Advance(20 * time.Second)
		}
		assert.Len(t, polltest.Matching(h.Calls(), "QP_GET"), 1)

		release()
		synctest.Wait()
		assert.NotEmpty(t, p.Next().All("rdma_owner"), "one stall must not stretch the interval")
	})
}

func TestADumpThatBreaksIsNeverASmallerCount(t *testing.T) {
	h, d := job(t)
	d.SetObjects(QPs, manyQPs(10, 250, 100)...)
	pages := 0
	h.Intercept(func(call string) error {
		if call == "QP_GET mlx5_0" {
			if pages++; pages == 2 {
				return syscall.EIO
			}
		}
		return nil
	})
	poll := polltest.New(t, h, "").Next()
	assert.True(t, poll.Failed())
	assert.Equal(t, "failed", poll.Fields("rdma_collector backend=nldev")["status"])
	assert.Equal(t, fields{"ctx": 1, "pd": 1, "cq": 0, "mr": 2, "mr_bytes": 1<<40 + 4096, "srq": 0, "cm_id": 0}, poll.Fields("rdma_owner"))
}

func TestADumpThatSkippedIsRepeated(t *testing.T) {
	h, d := job(t)
	h.AddProcess(200, "doomed", "/")
	survivors := manyQPs(5000, 1000, 100)
	d.SetObjects(QPs, append(manyQPs(10, 3000, 200), survivors...)...)
	pages := 0
	h.Intercept(func(call string) error {
		if call == "QP_GET mlx5_0" {
			// With 1,500 listed, the dump would look large enough.
			if pages++; pages == 16 {
				d.SetObjects(QPs, survivors...)
			}
		}
		return nil
	})
	poll := polltest.New(t, h, "").Next()
	assert.Equal(t, 1000, poll.Fields("rdma_owner")["qp"])
	assert.False(t, poll.Failed())
}

func TestADumpThatNeverAgreesGivesUp(t *testing.T) {
	h, d := job(t)
	// The kernel counts three, and lists one of them twice.
	d.SetObjects(QPs, GSI(1), RC(10, 1, rts), RC(10, 1, rts))
	p := polltest.New(t, h, "")
	poll := p.Next()
	assert.NotContains(t, poll.Fields("rdma_owner"), "qp")
	assert.Len(t, polltest.Matching(h.Calls(), "QP_GET"), 5*2)
	assert.Len(t, polltest.Matching(p.Log(), "listed 2 objects where the kernel counted 3"), 1)
}

func TestSteadyChurnIsNoFailure(t *testing.T) {
	h, d := job(t)
	all, counts := manyQPs(10, 502, 100), 0
	h.Intercept(func(call string) error {
		switch call {
		case "RES_GET mlx5_0":
			counts++
			d.SetObjects(QPs, all[:500+counts%2]...)
		case "QP_GET mlx5_0":
			d.SetObjects(QPs, all...)
		}
		return nil
	})
	assert.Equal(t, 502, polltest.New(t, h, "").Next().Fields("rdma_owner")["qp"])
}

func TestEndlessEmptyPages(t *testing.T) {
	h, d := job(t)
	scattered := slices.Repeat([]Object{Nest(20, U32(21, 7))}, 3000)
	d.SetObjects(SRQs, U32(90, 1).With(U8(26, 0), U32(60, 1), Nest(19, scattered...), Thread(100)))
	p := polltest.New(t, h, "")
	poll := p.Next()
	owner := poll.Fields("rdma_owner comm=train")
	assert.False(t, poll.Failed())
	assert.NotContains(t, owner, "srq")
	assert.Equal(t, 2, owner["qp"])
	assert.Len(t, polltest.Matching(p.Log(), "dump of srq", "netlink page"), 1)
}

func TestSRDQueuePairsAreCounted(t *testing.T) {
	h, d := job(t)
	d.SetObjects(QPs, U32(21, 5).With(U32(60, 1), Thread(100), U32(24, 0), U8(26, 255), U8(27, rts)))
	for driverDetails, points := range map[bool]int{false: 0, true: 1} {
		poll := polltest.New(t, h, fmt.Sprintf("[backend.nldev]\ndetails = ['qp']\ndriver_details = %t", driverDetails)).Next()
		assert.Equal(t, 1, poll.Fields("rdma_resources")["qp"])
		assert.Equal(t, 1, poll.Fields("rdma_owner")["qp_rts"])
		assert.Len(t, poll.All("rdma_qp"), points)
	}
}

func TestOwnersOff(t *testing.T) {
	h, _ := job(t)
	assert.Empty(t, polltest.New(t, h, "backend.nldev.owners = false").Next().All("rdma_owner"))
	assert.Empty(t, polltest.Matching(h.Calls(), "QP_GET"))
}
