//go:build linux

package kernel_test

import (
	"cmp"
	"flag"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
)

var keepDemo = flag.String("keep-demo", "", "keep TestDemoScene's recording in this `file`, under the checkout's build folder")

// TestDemoScene records a healthy host on which a Slurm job and a pod each have traffic flowing.
// The job has rxe0 to itself, and the pod shares rxe1.
// "make demo-recording" keeps the result, for rdmastat -demo.
func TestDemoScene(t *testing.T) {
	polls := 3
	if *keepDemo != "" {
		polls = 10
	}
	guest.OnlyOn(t, vm.Newest)
	guest.RXE(t, 2)
	require.NoError(t, unix.Sethostname([]byte("demo")))
	t.Cleanup(func() { assert.NoError(t, unix.Sethostname([]byte("guest"))) })

	job := guest.Identity{Cgroup: slurmStep("job_4217", "0")}
	for _, device := range []string{"rxe0", "rxe1"} {
		guest.Hold(t, guest.Load{Identity: job, Device: device, Name: "train", Thread: guest.LiveThread, UDQPs: 8, MRs: 4, MRBytes: 16 << 20})
	}
	guest.Hold(t, guest.Load{Identity: guest.Identity{Cgroup: slurmStep("job_4230", "batch")}, Device: "rxe1", Name: "checkpoint", QPs: 2, SRQs: 1, MRs: 1, MRBytes: 8 << 20})
	guest.StartPing(t, 0, job)

	pod := guest.Identity{Cgroup: podContainer}
	guest.NamePod(t, "ml", "inference-0", podUID)
	guest.Hold(t, guest.Load{Identity: pod, Device: "rxe1", Name: "serve", UDQPs: 4, MRs: 2, MRBytes: 4 << 20})
	guest.StartPing(t, 1, pod)

	file := cmp.Or(*keepDemo, filepath.Join(t.TempDir(), "demo.rec"))
	rdmastat(t, nil, "record", "-config", configFile(t, "[agent]\ninterval = '1s'"), "-o", file, "-count", fmt.Sprint(polls))

	all, _ := rdmastat(t, nil, "-replay", file, "-config", configFile(t, everything))
	assert.Equal(t, []string{"4217", "4230"}, all.values("job_id"))
	assert.Equal(t, []string{"inference-0"}, all.values("pod_name"))
	for _, device := range guest.Devices(t) {
		counts := all.where("rdma_traffic", "device="+device)
		require.Len(t, counts, polls)
		assert.Greater(t, counts[polls-1].Fields["tx_packets"], counts[0].Fields["tx_packets"], device)
	}

	byJob, _ := rdmastat(t, nil, "-replay", file, "-config", configFile(t, nldevTable+"usage = true\nowner_tags = ['job_id']"))
	for device, owner := range map[string]string{"device=rxe0": "job_id=4217", "device=rxe1": "attribution=shared"} {
		counts, usage := byJob.where("rdma_traffic", device), byJob.where("rdma_usage", device, owner)
		require.Len(t, usage, polls)
		assert.Equal(t, counts[polls-1:].sum("tx_packets")-counts[:1].sum("tx_packets"), usage[polls-1].Fields["tx_packets"])
	}
	assert.NotContains(t, string(unpack(t, file)), testenv.Root(t))
}
