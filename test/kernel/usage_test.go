//go:build linux

package kernel_test

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

func usagePoller(t *testing.T) *poller {
	t.Helper()
	return newPoller(t, monitor.Options{}, func(c *monitor.Config) {
		c.Backend = map[string]map[string]any{"nldev": {"usage": true, "owner_tags": []any{"job_id"}}}
	})
}

// sender is a job whose traffic flows only on demand, so that it can be counted exactly.
type sender struct {
	guest.Pair
	counters string
}

func startSender(t *testing.T, device int, cgroup string) sender {
	t.Helper()
	s := sender{
		Pair:     guest.StartPing(t, device, guest.Identity{Cgroup: cgroup}),
		counters: fmt.Sprintf("/sys/class/infiniband/rxe%d/ports/1/hw_counters/", device),
	}
	s.stop(t)
	return s
}

// packets returns what the kernel has counted, sent and received.
func (s sender) packets(t *testing.T) [2]int64 {
	return [2]int64{guest.ReadInt(t, s.counters+"sent_pkts"), guest.ReadInt(t, s.counters+"rcvd_pkts")}
}

func (s sender) stop(t *testing.T) (packets [2]int64) {
	t.Helper()
	require.NoError(t, syscall.Kill(s.Client.PID, syscall.SIGSTOP))
	guest.Await(t, "the traffic to end", func() bool {
		last := packets
		time.Sleep(100 * time.Millisecond)
		packets = s.packets(t)
		return packets == last
	})
	return packets
}

// send returns how many packets the kernel counted meanwhile.
func (s sender) send(t *testing.T, atLeast int64) [2]int64 {
	t.Helper()
	before := s.packets(t)
	require.NoError(t, syscall.Kill(s.Client.PID, syscall.SIGCONT))
	guest.Await(t, "traffic", func() bool { return s.packets(t)[0] >= before[0]+atLeast })
	after := s.stop(t)
	return [2]int64{after[0] - before[0], after[1] - before[1]}
}

func TestUsageOfJobsEqualsTheKernelsCount(t *testing.T) {
	guest.RXE(t, 2)
	slurm := startSender(t, 0, slurmStep("job_1", "0"))
	pbs := startSender(t, 1, "pbs_jobs.service/jobid/2.head")
	p := usagePoller(t)
	p.poll(t)
	var all points
	usage := func(with ...string) [2]int64 {
		t.Helper()
		f := all.one(t, "rdma_usage", with...).Fields
		return [2]int64{f["tx_packets"].(int64), f["rx_packets"].(int64)}
	}

	first, second := slurm.send(t, 100), pbs.send(t, 300)
	all = p.poll(t)
	assert.Equal(t, first, usage("device=rxe0", "attribution=sole", "job_id=1"))
	assert.Equal(t, second, usage("device=rxe1", "attribution=sole", "job_id=2"))
	assert.Len(t, all.where("rdma_usage", "attribution=sole"), 2)
	assert.Equal(t, fields{"seconds": 0.0}, all.one(t, "rdma_usage", "device=rxe0", "attribution=shared").Fields)

	idle := guest.Hold(t, guest.Load{Identity: guest.Identity{Cgroup: "lsf/site/job.3.800.1700000000"}})
	p.poll(t)
	beside := slurm.send(t, 100)
	all = p.poll(t)
	assert.Equal(t, first, usage("job_id=1"))
	assert.Equal(t, fields{"seconds": 0.0}, all.one(t, "rdma_usage", "job_id=3").Fields)
	assert.Equal(t, beside, usage("device=rxe0", "attribution=shared"))

	idle.Kill()
	p.poll(t)
	p.collector.Close()
	reloading := slurm.send(t, 100)
	all = usagePoller(t).poll(t)
	assert.Equal(t, [2]int64{first[0] + reloading[0], first[1] + reloading[1]}, usage("job_id=1"))
	assert.Len(t, all.where("rdma_usage", "job_id=3"), 1, "it has ended, and still stands")

	contained := once(t, nldevTable+"usage = true", "unshare", "--pid", "--fork", "--mount-proc")
	assert.Equal(t, []string{"shared"}, contained.values("attribution"))
}

// usageNow has the built program record a few polls, and returns the last one's rdma_usage by comm.
func usageNow(t *testing.T) (last points) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "host.rec")
	rdmastat(t, nil, "record", "-config", configFile(t, "[agent]\ninterval = '1s'"), "-o", file, "-count", "3")
	all, _ := rdmastat(t, nil, "-replay", file, "-config", configFile(t, nldevTable+"usage = true"))
	for _, device := range all.values("device") {
		for _, attribution := range all.values("attribution") {
			series := all.where("rdma_usage", "device="+device, "attribution="+attribution)
			for _, p := range series {
				if p.Fields["seconds"] == 0.0 {
					assert.Len(t, p.Fields, 1, "counts that cover no time")
				}
			}
			if len(series) > 0 && series[len(series)-1].Fields["seconds"] != 0.0 {
				last = append(last, series[len(series)-1])
			}
		}
	}
	return last
}

func TestWhoseTrafficItIsBesideOthers(t *testing.T) {
	service := guest.Identity{Cgroup: "system.slice/storage.service"}
	for name, test := range map[string]struct {
		beside      func(t *testing.T)
		attribution string
	}{
		"an idle service":     {func(t *testing.T) { guest.Hold(t, guest.Load{Identity: service, UDQPs: 1}) }, "sole"},
		"a connected service": {func(t *testing.T) { startSender(t, 0, service.Cgroup) }, "with_system"},
		"a kernel module":     {func(t *testing.T) { guest.KernelQP(t, "rpcrdma", guest.Address(0)) }, "with_system"},
		"a job of the same name": {func(t *testing.T) {
			guest.Hold(t, guest.Load{Identity: guest.Identity{Cgroup: slurmStep("job_2", "0")}, Name: "train"})
		}, "shared"},
	} {
		t.Run(name, func(t *testing.T) {
			guest.RXE(t, 1)
			guest.Hold(t, guest.Load{Identity: guest.Identity{Cgroup: slurmStep("job_1", "0")}, Name: "train", UDQPs: 1})
			test.beside(t)

			usage := usageNow(t)

			require.Equal(t, []string{test.attribution}, usage.values("attribution"))
			assert.Equal(t, test.attribution != "shared", usage[0].Tags["comm"] == "train")
			assert.Contains(t, usage[0].Fields, "tx_packets")
		})
	}
}

func TestBoundSetsGiveExactUsage(t *testing.T) {
	options := guest.MLX5("mlx5_0", guest.InfiniBand)
	options.HWCounters = append(options.HWCounters, "rdma_tx_bytes", "rdma_tx_packets")
	card := guest.AddCard(t, options)
	guest.Run(t, "rdma statistic qp set link mlx5_0/1 auto pid on")
	p := usagePoller(t)
	p.poll(t)
	p.poll(t)

	sent := map[int64]uint64{} // by pid
	for i, job := range []string{"job_1", "job_1", "job_2"} {
		load := guest.Load{Identity: guest.Identity{Cgroup: slurmStep(job, "0")}, Device: "mlx5_0", UDQPs: 1}
		sent[int64(guest.Hold(t, load).PID)] = 4000 << i
	}
	for _, set := range rdma(t, "statistic qp show") {
		card.BoundSet(int(set["cntn"].(int64))).Set(t, "rdma_tx_bytes", sent[set["pid"].(int64)])
	}
	card.Port(1).Counters.Set(t, "port_xmit_data", 30000/4)

	all := p.poll(t)

	assert.Equal(t, int64(12000), all.one(t, "rdma_usage", "attribution=exact", "job_id=1").Fields["tx_bytes"])
	assert.Equal(t, int64(16000), all.one(t, "rdma_usage", "attribution=exact", "job_id=2").Fields["tx_bytes"])
	assert.Equal(t, int64(2000), all.one(t, "rdma_usage", "attribution=shared").Fields["tx_bytes"])
	assert.Equal(t, all.one(t, "rdma_traffic").Fields["tx_bytes"], all.where("rdma_usage").sum("tx_bytes"))
}
