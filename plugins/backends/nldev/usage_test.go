package nldev_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/monitor"
	. "github.com/rdmastat/rdmastat/internal/testing/fakehost" //nolint:revive // replies read as the kernel's tables do
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

const (
	usageByJob = "backend.nldev.usage = true\nbackend.nldev.owner_tags = ['job_id']\n"
	shared     = "rdma_usage attribution=shared owner_type= job_id="
)

func sole(job int) string  { return fmt.Sprint("rdma_usage attribution=sole job_id=", job) }
func exact(job int) string { return fmt.Sprint("rdma_usage attribution=exact job_id=", job) }

// cluster is a node with one mlx5 card, on which Slurm jobs come and go. Job n has the pids 10n and 10n+1.
type cluster struct {
	*Host
	card *Device
	// sent is the port's count, and contexts has the first of each job's two.
	sent        uint64
	contexts    map[int]uint32
	lastContext uint32
	// bound has the count of each job's set, whose id is the job's.
	bound map[int]uint64
}

func newCluster(t testing.TB) *cluster {
	h := New(t.TempDir())
	return &cluster{Host: h, card: h.Add("mlx5_0", MLX5()), contexts: map[int]uint32{}, bound: map[int]uint64{}}
}

func slurmJob(job int) string {
	return fmt.Sprintf("/system.slice/slurmstepd.scope/job_%d/step_0", job)
}

func (c *cluster) start(jobs ...int) {
	for _, job := range jobs {
		c.AddProcess(uint32(10*job), "rank", slurmJob(job))
		c.AddProcess(uint32(10*job+1), "rank", slurmJob(job))
		c.lastContext += 2
		c.contexts[job] = c.lastContext
	}
	c.publish()
}

func (c *cluster) end(job int) {
	delete(c.contexts, job)
	delete(c.bound, job)
	c.publish()
}

func (c *cluster) bind(job int) {
	c.bound[job] = 0
	c.publish()
}

// send has the port count bytes, and the job's set too if it has one. Job 0 is the kernel.
func (c *cluster) send(job int, bytes uint64) {
	c.sent += bytes
	if _, ok := c.bound[job]; ok {
		c.bound[job] += bytes
	}
	c.publish()
}

func boundSet(id uint32, counter string, value uint64, qps ...uint32) Object {
	var entries []Object
	for _, qp := range qps {
		entries = append(entries, Nest(20, U32(21, qp)))
	}
	return U32(3, 1).With(U32(79, id), Nest(19, entries...), Nest(80, HWCounter(counter, value)))
}

func (c *cluster) publish() {
	var contexts, sets []Object
	for _, job := range slices.Sorted(maps.Keys(c.contexts)) {
		pid := uint32(10 * job)
		contexts = append(contexts, Context(c.contexts[job]).With(Thread(pid)), Context(c.contexts[job]+1).With(Thread(pid+1)))
		if count, ok := c.bound[job]; ok {
			sets = append(sets, boundSet(uint32(job), "rdma_tx_bytes", count).With(Thread(pid)))
		}
	}
	c.card.SetObjects(Contexts, contexts...)
	c.card.SetObjects(Counters, sets...)
	c.card.Set("ports/1/counters/port_xmit_data", c.sent/4)
}

// next polls ten seconds later, and shows the standing points beside the new ones, as a scrape does.
func (c *cluster) next(p *polltest.Poller) polltest.Poll {
	c.Advance(10 * time.Second)
	poll := p.Next()
	poll.Points = slices.Concat(poll.Points, poll.Standing)
	return poll
}

func sentBy(poll polltest.Poll, selectors ...string) (bytes []any) {
	for _, s := range selectors {
		bytes = append(bytes, poll.Fields(s)["tx_bytes"])
	}
	return bytes
}

func TestUsageIsOffByDefault(t *testing.T) {
	c := newCluster(t)
	c.start(1)
	assert.Empty(t, c.next(polltest.New(t, c, "")).All("rdma_usage"))
}

func TestUsageOfJobsThatComeAndGo(t *testing.T) {
	c := newCluster(t)
	p := polltest.New(t, c, usageByJob)
	c.send(0, 1<<30)
	c.next(p)

	c.start(1)
	c.send(1, 40)
	assert.Equal(t, []any{nil, 40}, sentBy(c.next(p), sole(1), shared), "it held nothing when the interval began")
	c.send(1, 400)
	assert.Equal(t, fields{"rx_bytes": 0, "tx_bytes": 400, "rx_packets": 0, "tx_packets": 0, "seconds": 10.0},
		c.next(p).Fields(sole(1)+" owner_type=process port=1"))

	c.start(2)
	c.send(1, 4000)
	assert.Equal(t, []any{400, nil, 4040}, sentBy(c.next(p), sole(1), sole(2), shared))
	c.end(1)
	c.send(2, 40000)
	assert.Equal(t, []any{400, nil, 44040}, sentBy(c.next(p), sole(1), sole(2), shared))
	c.send(2, 8)
	poll := c.next(p)
	assert.Equal(t, []any{400, 8, 44040}, sentBy(poll, sole(1), sole(2), shared))
	assert.InDelta(t, 30.0, poll.Fields(shared)["seconds"], 1e-9)

	c.Advance(4 * time.Minute)
	poll = p.Next()
	assert.Empty(t, poll.All(sole(1)), "a database has its last value")
	assert.True(t, slices.ContainsFunc(poll.Standing, func(p metric.Point) bool {
		return p.Name == "rdma_usage" && p.Tag("job_id") == "1"
	}))
	c.Advance(time.Minute)
	assert.Empty(t, c.next(p).All(sole(1)))
}

func TestTwoJobsAreNeverOneOwner(t *testing.T) {
	for _, tags := range []string{"'job_id'", "'pid'", "'comm'", "'username'"} {
		c := newCluster(t)
		c.start(1, 2)
		p := polltest.New(t, c, "backend.nldev = { usage = true, owner_tags = ["+tags+"] }")
		c.next(p)
		c.send(1, 400)
		assert.Equal(t, 400, c.next(p).Fields(shared)["tx_bytes"], tags)
	}
}

func TestAJobOrPodIsOneOwnerInTheShippedConfigurations(t *testing.T) {
	const uid = "0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f"
	for file, test := range map[string]struct{ cgroup, owner string }{
		"slurm.toml":      {"/system.slice/slurmstepd.scope/job_7/step_%d", "job_id=7"},
		"kubernetes.toml": {"/kubepods/pod" + uid + "/%d" + strings.Repeat("a", 63), "pod_name=" + uid},
	} {
		c := newCluster(t)
		c.AddProcess(10, "train", fmt.Sprintf(test.cgroup, 0))
		c.AddProcess(11, "checkpoint", fmt.Sprintf(test.cgroup, 1))
		c.card.SetObjects(Contexts, Context(1).With(Thread(10)), Context(2).With(Thread(11)))
		_, table, _ := strings.Cut(testenv.Read(t, testenv.Root(t)+"/configs/"+file), "[inputs.rdmastat.backend.nldev]")
		table, _, _ = strings.Cut(table, "[[outputs")
		p := polltest.New(t, c, "[backend.nldev]"+table)
		assert.Len(t, c.next(p).All("rdma_owner "+test.owner), 2, file)

		c.card.Set("ports/1/counters/port_xmit_data", 100)
		assert.Equal(t, []any{400, nil}, sentBy(c.next(p), "rdma_usage attribution=sole comm= "+test.owner, shared), file)
	}
}

func TestUsageTagsApplyToBoundSets(t *testing.T) {
	c := newCluster(t)
	c.start(1)
	p := polltest.New(t, c, "backend.nldev = { usage = true, owner_tags = ['pid', 'job_id'], usage_tags = ['job_id'] }")
	c.next(p)
	c.next(p)
	c.bind(1)
	c.send(1, 40)
	c.send(0, 400)
	assert.Equal(t, []any{40, 400}, sentBy(c.next(p), exact(1)+" pid=", sole(1)+" pid="))
}

func TestUsageIsSharedUnlessEveryHolderIsKnown(t *testing.T) {
	for name, spoil := range map[string]func(*cluster){
		"the dump fails":    func(c *cluster) { c.Intercept(polltest.Fail("CTX_GET", syscall.EIO)) },
		"before Linux 5.13": func(c *cluster) { c.Intercept(polltest.Fail("CTX_GET", syscall.EINVAL)) },
		"the count fails":   func(c *cluster) { c.Intercept(polltest.Fail("RES_GET", syscall.EIO)) },
		"another pid namespace": func(c *cluster) {
			c.card.SetObjects(Contexts, Context(c.contexts[1]).With(Thread(10)), Context(99))
		},
		"all are unknown": func(c *cluster) { c.card.SetObjects(Contexts, Context(99)) },
		"hidepid": func(c *cluster) {
			c.start(2)
			c.Intercept(polltest.Fail("/proc/2", os.ErrPermission))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.start(1)
			p := polltest.New(t, c, usageByJob+"backend.nldev.owners = false")
			c.next(p)
			spoil(c)
			for _, words := range []int{100, 200} {
				c.card.Set("ports/1/counters/port_xmit_data", words)
				poll := c.next(p)
				assert.Equal(t, []any{nil, 4 * words}, sentBy(poll, sole(1), shared))
				assert.Len(t, poll.All("rdma_usage"), 2)
				assert.False(t, poll.Failed())
			}
		})
	}
}

func TestUsageOfACounterThatSomePollsLack(t *testing.T) {
	c := newCluster(t)
	c.start(1)
	p := polltest.New(t, c, usageByJob)
	c.next(p)
	without := func() {
		c.Intercept(polltest.Fail("port_xmit_data", syscall.EIO))
		assert.NotContains(t, c.next(p).Fields(shared), "tx_bytes")
		c.Intercept(nil)
	}
	c.send(1, 40)
	without()
	assert.Equal(t, []any{40, nil}, sentBy(c.next(p), sole(1), shared))

	c.start(2)
	c.send(2, 400)
	without()
	c.end(2)
	without()
	assert.Equal(t, []any{40, 400}, sentBy(c.next(p), sole(1), shared), "job 1 was alone only at both ends")
}

func TestUsageOutlastsAHungDevice(t *testing.T) {
	c := newCluster(t)
	c.start(1)
	p := polltest.New(t, c, usageByJob+"timeout = '500ms'")
	c.next(p)
	c.send(1, 40)
	c.next(p)

	hang, release := polltest.Hang(t, "CTX_GET")
	c.Intercept(hang)
	c.send(1, 400)
	poll := p.Next()
	assert.Empty(t, poll.All("rdma_usage"), "nothing was read")
	assert.Equal(t, []any{40, nil}, sentBy(c.next(p), sole(1), shared))
	release()
	require.Eventually(t, func() bool { poll = c.next(p); return !poll.Failed() }, 10*time.Second, time.Millisecond)
	assert.Equal(t, []any{40, 400}, sentBy(poll, sole(1), shared))
}

func TestUsageOfTrafficOnNoPort(t *testing.T) {
	h := New(t.TempDir())
	h.AddProcess(10, "rank", slurmJob(1))
	d := h.Add("cxgb4_0", CXGB4("eth0"))
	d.SetObjects(Contexts, Context(1).With(Thread(10)))
	p := polltest.New(t, h, usageByJob+"backend.sysfs.device_hw_counters = 'always'")
	p.Next()
	d.Set("hw_counters/ip4OutSegs", 7)
	h.Advance(time.Second)
	poll := p.Next()
	assert.Equal(t, fields{"rx_packets": 0, "tx_packets": 7, "seconds": 1.0}, poll.Fields(sole(1)+" port="))
	assert.Equal(t, fields{"seconds": 1.0}, poll.Fields(sole(1)+" port=1"))
}

func TestUsageEndsWithASaturatedCounter(t *testing.T) {
	h := New(t.TempDir())
	d := h.Add("mlx4_0", MLX4())
	p := polltest.New(t, h, usageByJob)
	p.Next()
	d.Set("ports/1/counters/port_xmit_data", uint32(1<<32-1))
	h.Advance(time.Second)
	poll := p.Next()
	assert.NotContains(t, poll.Fields(shared+" port=1"), "tx_bytes")
	assert.Contains(t, poll.Fields(shared+" port=2"), "tx_bytes")
}

func TestMaxPointsBoundsUsage(t *testing.T) {
	c := newCluster(t)
	p := polltest.New(t, c, usageByJob+"backend.nldev.max_points = 2")
	for job := 1; job <= 3; job++ {
		c.start(job)
		c.next(p)
		c.end(job)
	}
	poll := c.next(p)
	assert.Len(t, poll.All("rdma_usage"), 3)
	assert.Empty(t, poll.All(sole(1)), "the first to end has made room")
	assert.Empty(t, polltest.Matching(p.Log(), "max_points"))

	c.start(4, 5, 6)
	for job := 4; job <= 6; job++ {
		c.bind(job)
		c.send(job, 40)
	}
	poll = c.next(p)
	assert.Equal(t, []any{40, 40, 40}, sentBy(poll, exact(4), exact(5), "rdma_usage attribution=exact owner_type=overflow"))
	assert.Len(t, poll.All("rdma_usage owner_type=process"), 2)
	assert.Len(t, polltest.Matching(p.Log(), "rdma_usage", "max_points = 2"), 1)
}

func TestUsageGoesOnAfterAReload(t *testing.T) {
	c := newCluster(t)
	c.start(1)
	p := polltest.New(t, c, usageByJob)
	reload := func(config string) {
		next := polltest.New(t, c, config)
		p.Close()
		p = next
	}
	c.next(p)
	c.send(1, 40)
	c.next(p)

	c.send(1, 400)
	reload(usageByJob + "rates = true")
	reload(usageByJob)
	poll := c.next(p)
	assert.Equal(t, []any{440, nil}, sentBy(poll, sole(1), shared))
	assert.InDelta(t, 20.0, poll.Fields(sole(1))["seconds"], 1e-9)

	c.send(1, 4000)
	reload("backend.nldev.usage = true")
	assert.Equal(t, []any{440, nil, 4000}, sentBy(c.next(p), sole(1), "rdma_usage comm=rank", shared))

	reload("")
	c.Advance(time.Hour)
	c.send(1, 40000)
	reload(usageByJob)
	assert.Equal(t, []any{nil, nil}, sentBy(c.next(p), sole(1), shared), "what passed while it was off is not counted")
}

func TestBoundSetsGiveExactUsage(t *testing.T) {
	c := newCluster(t)
	c.start(1, 2)
	c.bind(1)
	c.send(1, 1<<20)
	p := polltest.New(t, c, usageByJob)
	c.next(p)
	c.next(p)

	c.start(3)
	c.bind(3)
	c.send(1, 40)
	c.send(2, 400)
	c.send(3, 4000)
	poll := c.next(p)
	assert.Equal(t, []any{40, 4000, 400}, sentBy(poll, exact(1), exact(3), shared))
	assert.Equal(t, fields{"tx_bytes": 40, "seconds": 10.0}, poll.Fields(exact(1)), "the set counts nothing else")

	c.bound[1] += 80
	c.send(0, 20)
	assert.Equal(t, []any{60, 400}, sentBy(c.next(p), exact(1), shared), "the set was read later than the port")
	c.send(0, 60)
	assert.Equal(t, []any{120, 400}, sentBy(c.next(p), exact(1), shared))

	c.send(1, 8)
	c.card.SetObjects(Counters)
	c.next(p)
	c.send(2, 8000)
	assert.Equal(t, []any{120, 8408}, sentBy(c.next(p), exact(1), shared), "a set that one dump skipped is not new")
}

func TestSetsThatAreNotBoundByPID(t *testing.T) {
	c := newCluster(t)
	c.start(1, 2)
	c.card.SetObjects(QPs, RC(7, 1, rts).With(Thread(10)), RC(8, 1, rts).With(Thread(11)))
	p := polltest.New(t, c, usageByJob+"backend.nldev.owners_interval = '1h'")
	count := func(bytes uint64, qps ...uint32) polltest.Poll {
		c.card.SetObjects(Counters, boundSet(5, "rdma_tx_bytes", bytes, qps...))
		c.card.Set("ports/1/counters/port_xmit_data", bytes/4)
		return c.next(p)
	}
	count(0, 7, 8)
	count(0, 7, 8)
	assert.Equal(t, []any{40, 0}, sentBy(count(40, 7, 8), exact(1), shared))
	assert.Equal(t, []any{40, 400}, sentBy(count(440, 7, 8, 9), exact(1), shared), "nobody knows whose the third is")
}

func TestSetsWithoutBytesAndOnUnfixedKernelsGiveNoExactUsage(t *testing.T) {
	for counter, symbols := range map[string]string{
		"rdma_tx_packets": "0000000000000000 T rdma_restrack_begin_del\t[ib_core]",
		"rdma_tx_bytes":   "0000000000000000 T rdma_restrack_del\t[ib_core]",
	} {
		c := newCluster(t)
		c.Write("/proc/kallsyms", symbols)
		c.start(1)
		c.card.SetObjects(Counters, boundSet(1, counter, 0).With(Thread(10)))
		p := polltest.New(t, c, usageByJob)
		for range 3 {
			assert.Empty(t, c.next(p).All("rdma_usage attribution=exact"), counter)
		}
		assert.Equal(t, counter == "rdma_tx_bytes", len(polltest.Matching(c.Calls(), "COUNTER_GET")) == 0)
	}
}

func TestTheUsersTagsYieldToThoseOfUsage(t *testing.T) {
	c := newCluster(t)
	p := polltest.NewWith(t, monitor.Options{Host: c, Tags: map[string]string{"attribution": "a", "seconds": "s"}}, usageByJob)
	assert.Contains(t, c.next(p).Fields("rdma_usage attribution_=a seconds_=s attribution=shared"), "seconds")
}

func TestRecordingMadeWithTheDefaultsReplaysUsage(t *testing.T) {
	c := newCluster(t)
	var file bytes.Buffer
	recorder := recording.NewRecorder(c, &file)
	live, recorded := polltest.New(t, c, usageByJob), polltest.New(t, recorder, "")
	var want [][]metric.Point
	for _, step := range []func(){
		func() { c.start(1) },
		func() { c.send(1, 4) },
		func() { c.start(2); c.bind(2); c.send(2, 40); c.send(1, 400) },
	} {
		step()
		want = append(want, c.next(live).All("rdma_usage"))
		recorded.Next()
	}
	require.NoError(t, recorder.Close())

	player, err := recording.Read(&file)
	require.NoError(t, err)
	replayed := polltest.New(t, player, usageByJob)
	var poll polltest.Poll
	for _, points := range want {
		poll = replayed.Next()
		assert.Equal(t, points, poll.All("rdma_usage"))
	}
	assert.Equal(t, []any{4, 40, 400}, sentBy(poll, sole(1), exact(2), shared))
}
