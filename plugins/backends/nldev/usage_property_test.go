package nldev_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	. "github.com/rdmastat/rdmastat/internal/testing/fakehost" //nolint:revive // replies read as the kernel's tables do
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// reader adds up the port's deltas of tx_bytes, and the rises of its accounts.
type reader struct {
	portRise   int64
	last       map[string]int64
	attributed map[string]int64 // by attribution and job
}

func (r *reader) take(t *testing.T, poll polltest.Poll) {
	if len(poll.Frame.Devices) == 0 {
		return // it could not be read at all, which leaves a gap in every series
	}
	for _, p := range poll.Frame.Devices[0].Ports {
		for _, c := range p.Counters {
			if c.Meaning == metric.BytesOut {
				r.portRise += c.Delta.Value
			}
		}
	}
	present := map[string]int64{}
	for _, p := range poll.All("rdma_usage") {
		series := p.Tag("attribution") + " " + p.Tag("job_id")
		present[series] = r.last[series]
		if f, ok := p.Field("tx_bytes"); ok {
			require.GreaterOrEqual(t, f.Int(), r.last[series], series)
			r.attributed[series] += f.Int() - r.last[series]
			present[series] = f.Int()
		}
	}
	r.last = present
}

// Jobs start, send and end, sets are bound, counters are reset, calls fail and the collector is
// replaced, in any order. The parts always add up, and no job gets what another has sent.
func TestUsageAddsUpInAnyOrder(t *testing.T) {
	const seeds, polls, jobs, maxPoints = 8, 80, 4, 4
	given := map[string]int64{}
	for seed := range uint64(seeds) {
		random, c := rand.New(rand.NewPCG(seed, 15)), newCluster(t)
		config := usageByJob + fmt.Sprint("backend.nldev.max_points = ", maxPoints)
		p, r := polltest.New(t, c, config), reader{attributed: map[string]int64{}}
		sent, counted := map[int]int64{}, map[int]int64{}
		send := func() {
			for _, job := range slices.Sorted(maps.Keys(c.contexts)) {
				bytes := 4 * random.Int64N(1000)
				c.send(job, uint64(bytes))
				sent[job] += bytes
				if _, bound := c.bound[job]; bound {
					counted[job] += bytes
				}
			}
		}
		for poll := range polls {
			send()
			c.Intercept(nil)
			touched := map[int]bool{} // a job that lives wholly between two polls is beyond any observer
			for range random.IntN(4) {
				job := 1 + random.IntN(jobs)
				_, runs := c.contexts[job]
				_, bound := c.bound[job]
				switch event := random.IntN(12); {
				case event < 2 && !runs:
					touched[job] = true
					c.start(job)
				case event < 6 && runs && !touched[job]:
					c.end(job)
				case event == 6 && runs && !bound:
					c.bind(job)
				case event == 7:
					c.sent = 0
					c.publish()
				case event == 8:
					next := polltest.New(t, c, config)
					p.Close()
					p = next
				case event == 9:
					calls := []string{"CTX_GET", "RES_GET", "COUNTER_GET", "port_xmit_data", "/cgroup", "mlx5_0"}
					c.Intercept(polltest.Fail(calls[random.IntN(len(calls))], syscall.EIO))
				case event == 10:
					c.Advance(time.Duration(random.IntN(400)) * time.Second)
				}
			}
			send()

			result := c.next(p)
			r.take(t, result)
			at := fmt.Sprintf("seed %d, poll %d", seed, poll)
			var sum int64
			for _, bytes := range r.attributed {
				sum += bytes
			}
			require.Equal(t, r.portRise, sum, at)
			require.LessOrEqual(t, len(result.All("rdma_usage owner_type=process")), maxPoints, at)
			for job := range sent {
				id := strconv.Itoa(job)
				require.LessOrEqual(t, r.attributed["exact "+id], counted[job], at)
				require.LessOrEqual(t, r.attributed["sole "+id]+r.attributed["exact "+id], sent[job], at)
			}
		}
		for series, bytes := range r.attributed {
			given[series] += bytes
		}
	}
	for _, series := range []string{"sole 1", "exact 1", "shared "} {
		require.Positive(t, given[series], series)
	}
}

// BenchmarkUsageOverManyJobs runs 100,000 jobs of one poll each, and fails unless the heap is level.
func BenchmarkUsageOverManyJobs(b *testing.B) {
	const jobs, perPoll, slack = 100_000, 20, 256 << 10
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for b.Loop() {
		c := newCluster(b)
		p := polltest.New(b, c, usageByJob)
		contexts := make([]Object, perPoll)
		for pid := range uint32(perPoll) {
			c.AddProcess(pid+1, "rank", "/")
		}
		var early int64
		for job := range jobs {
			pid := uint32(1 + job%perPoll)
			c.Write(fmt.Sprint("/proc/", pid, "/cgroup"), "0::"+slurmJob(job))
			contexts[pid-1] = Context(uint32(job)).With(Thread(pid))
			if pid < perPoll {
				continue
			}
			c.card.SetObjects(Contexts, contexts...)
			c.Advance(time.Second)
			require.Len(b, p.Next().All(sole(job)), 1)
			c.Calls()
			if job == jobs/10-1 {
				early = heap()
			}
		}
		late := heap()
		b.ReportMetric(float64(early)/1024, "KiB-after-10k")
		b.ReportMetric(float64(late)/1024, "KiB-after-100k")
		require.Less(b, late, early+slack)
		p.Close()
	}
}
