package verbs_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const listed = "backends = ['nldev', 'verbs']"

// printed has the form of ibv_devinfo's output, with the keys that begin as ours do.
const printed = `hca_id:	mlx5_0
	node_guid:			0200:0000:0000:0001
	max_mr_size:			0xffffffffffffffff
	max_qp:				131072
	max_qp_wr:			32768
	max_cq:				16777216
	max_cqe:			4194303
	max_mr:				16777215
	max_pd:				8388608
	max_srq:			0
	max_srq_wr:			32767
`

var maxima = polltest.Fields{"qp": 131072, "cq": 16777216, "mr": 16777215, "pd": 8388608, "srq": 0}

// host is a staged host with the program.
type host struct {
	*fakehost.Host
	card    *fakehost.Device
	missing error
	program func(context.Context) (string, error)

	searches atomic.Int32

	mu   sync.Mutex
	runs [][]string
}

func newHost(t *testing.T) *host {
	h := &host{Host: fakehost.New(t.TempDir())}
	h.card = h.Add("mlx5_0", fakehost.MLX5())
	h.Write("/sys/class/infiniband_verbs/uverbs0/ibdev", "mlx5_0")
	h.prints(printed, nil)
	return h
}

func (h *host) prints(output string, err error) {
	h.program = func(context.Context) (string, error) { return output, err }
}

func (h *host) FindProgram(string) error {
	h.searches.Add(1)
	return h.missing
}

func (h *host) Run(ctx context.Context, name string, args ...string) ([]byte, error) {
	h.mu.Lock()
	h.runs = append(h.runs, append([]string{name}, args...))
	h.mu.Unlock()
	output, err := h.program(ctx)
	return []byte(output), err
}

func TestTheProgramRunsOnceForEachRegistration(t *testing.T) {
	h := newHost(t)
	h.card.AddSMI("smi0", 4)
	p := polltest.NewWith(t, monitor.Options{Host: h}, listed)
	assert.Equal(t, maxima, p.Next().Fields("rdma_limits device=mlx5_0"))
	h.Advance(time.Hour)
	most, _ := p.Next().Frame.Devices[0].Details[0].Find(metric.MaxQueuePairs)
	assert.EqualValues(t, 131072, most.Int())

	h.card.Rename("-l a;b")
	assert.Equal(t, maxima, p.Next().Fields("rdma_limits"))
	assert.Equal(t, [][]string{
		{"ibv_devinfo", "--verbose", "--ib-port=1", "--ib-dev=mlx5_0"},
		{"ibv_devinfo", "--verbose", "--ib-port=1", "--ib-dev=-l a;b"},
	}, h.runs)
}

func TestAHostThatCannotRunItHasTheBackendAbsent(t *testing.T) {
	for remedy, spoil := range map[string]func(*host){
		"install ibverbs-utils": func(h *host) { h.missing = syscall.ENOENT },
		"modprobe ib_uverbs":    func(h *host) { h.Remove("/sys/class/infiniband_verbs") },
	} {
		h := newHost(t)
		spoil(h)
		poll := polltest.New(t, h, listed).Next()
		assert.Equal(t, "absent", poll.Fields("rdma_collector backend=verbs")["status"])
		require.Len(t, poll.Problems, 1)
		assert.Contains(t, poll.Problems[0].Remedy, remedy)
		assert.Empty(t, h.runs)
	}
}

func TestThePathIsSearchedEachSlowInterval(t *testing.T) {
	h := newHost(t)
	h.missing = syscall.ENOENT
	p := polltest.New(t, h, listed)
	p.Next()
	h.missing = nil
	h.searches.Store(0)
	for range 5 {
		h.Advance(10 * time.Second)
		assert.Equal(t, "absent", p.Next().Fields("rdma_collector backend=verbs")["status"])
	}
	assert.Zero(t, h.searches.Load())

	h.Advance(10 * time.Second)
	poll := p.Next()
	assert.Equal(t, "ok", poll.Fields("rdma_collector backend=verbs")["status"])
	assert.Equal(t, maxima, poll.Fields("rdma_limits"))
}

func TestFewProgramsRunAtOnceAndHungOnesKeepNoTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const devices, hung = 20, 4
		h, released := newHost(t), make(chan struct{})
		defer close(released)
		for i := 1; i < devices; i++ {
			h.Add(fmt.Sprint("mlx5_", i), fakehost.MLX5()).Set("node_guid", "0200:0000:0000:0001")
		}
		var started atomic.Int32
		h.program = func(context.Context) (string, error) {
			if started.Add(1) <= hung {
				<-released
			} else {
				time.Sleep(100 * time.Millisecond)
			}
			return printed, nil
		}
		p := polltest.New(t, h, listed)
		assert.Empty(t, p.Next().All("rdma_limits"))
		assert.EqualValues(t, hung, started.Load())
		h.Advance(time.Minute)
		assert.Len(t, p.Next().All("rdma_limits"), devices-hung)
	})
}

func TestBadOutputGivesNoWrongValue(t *testing.T) {
	for problem, output := range map[string]string{
		"no maximum": "hca_id:\tmlx5_0\n",
		"node GUID":  strings.Replace(printed, "0000:0001", "0000:0002", 1),
	} {
		h := newHost(t)
		h.prints(output, nil)
		p := polltest.New(t, h, listed)
		assert.Empty(t, p.Next().All("rdma_limits"))
		assert.Len(t, polltest.Matching(p.Log(), problem), 1)
	}

	h := newHost(t)
	h.prints("node_guid: 0200:0000:0000:0001\nmax_qp: 7\nmax_mr: -1\nmax_pd: 0x10\nmax_cq: 167", nil)
	assert.Equal(t, polltest.Fields{"qp": 7}, polltest.New(t, h, listed).Next().Fields("rdma_limits"))
}

func TestAFailingProgramIsRunEverMoreSeldom(t *testing.T) {
	h := newHost(t)
	h.prints("", errors.New("exit status 1: Failed to open device"))
	p := polltest.New(t, h, listed)
	for range 30 {
		poll := p.Next()
		require.Len(t, poll.Problems, 1)
		assert.Contains(t, poll.Problems[0].Remedy, "verbs.conf")
		h.Advance(time.Minute)
	}
	assert.Less(t, len(h.runs), 10)
	assert.Len(t, polltest.Matching(p.Log(), "Failed to open device"), 1)

	h.prints(printed, nil)
	h.Advance(10 * time.Minute)
	assert.Equal(t, maxima, p.Next().Fields("rdma_limits"))
}

func TestTheProgramIsStoppedAtTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, began, ran := newHost(t), time.Now(), make(chan time.Duration, 1)
		h.program = func(ctx context.Context) (string, error) {
			<-ctx.Done()
			ran <- time.Since(began)
			return "", ctx.Err()
		}
		poll := polltest.New(t, h, listed+"\ntimeout = '2s'").Next()
		assert.InDelta(t, 2, (<-ran).Seconds(), 0.1)
		assert.Equal(t, 1, poll.Fields("rdma_device")["up"])
		assert.Len(t, poll.All("rdma_hw_counters"), 1)
		require.Len(t, poll.Problems, 1)
		assert.Equal(t, node.CodeTimedOut, poll.Problems[0].Code)
	})
}

func TestARecordingRunsItOnlyIfTheBackendIsListed(t *testing.T) {
	recordAndReplay := func(config string) (runs int, replayed polltest.Poll) {
		h := newHost(t)
		var file bytes.Buffer
		recorder := recording.NewRecorder(h, &file)
		polltest.New(t, recorder, config).Next()
		require.NoError(t, recorder.Close())
		player, err := recording.Read(&file)
		require.NoError(t, err)
		return len(h.runs), polltest.New(t, player, listed).Next()
	}
	runs, poll := recordAndReplay(listed)
	assert.Equal(t, 1, runs)
	assert.Equal(t, maxima, poll.Fields("rdma_limits"))

	runs, poll = recordAndReplay("")
	assert.Zero(t, runs)
	assert.Equal(t, "absent", poll.Fields("rdma_collector backend=verbs")["status"])
	assert.Contains(t, poll.Problems[0].Message, "recording was made without")
}
