//go:build linux

package kernel_test

import (
	"fmt"
	"maps"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

const (
	podUID      = "3f9c2b1e-7a4d-4c58-9e21-5b6d8f0a1c47"
	containerID = "9b1d4e7a20c3f58869d0a4b7c2e1f3056a8d9c4b7e2f1a0358c6d9e4b7a2f105"
	// podContainer is that container's cgroup under the kubelet's systemd driver.
	podContainer = "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod3f9c2b1e_7a4d_4c58_9e21_5b6d8f0a1c47.slice/" +
		"cri-containerd-" + containerID + ".scope"
)

func slurmStep(job, step string) string {
	return "system.slice/slurmstepd.scope/" + job + "/step_" + step + "/user/task_0"
}

func TestJobsAndPodsFromCgroups(t *testing.T) {
	const namelessUID = "c0a81f52-16be-4d03-8f7a-92e4d5b6a710"
	guest.RXE(t, 1)
	guest.NamePod(t, "ml", "trainer-0", podUID)
	v1 := t.TempDir()
	guest.Run(t, "mount -t cgroup -o freezer cgroup "+v1)
	t.Cleanup(func() { guest.Run(t, "umount "+v1) })

	cases := []struct {
		name, cgroup, v1Cgroup string
		want                   tags
	}{
		{"slurm-v2", slurmStep("job_4217", "0"), "", tags{"job_id": "4217", "step_id": "0"}},
		{"slurm-batch", "system.slice/node7_slurmstepd.scope/job_4218/step_batch/user", "", tags{"job_id": "4218", "step_id": "batch"}},
		{"slurm-sluid", slurmStep("sEKNKTV3WPV500", "3"), "", tags{"job_id": "sEKNKTV3WPV500", "step_id": "3"}},
		{"slurm-v1", "system.slice/slurmd.service", "slurm/uid_1/job_99/step_1", tags{"job_id": "99", "step_id": "1"}},
		{"pod-systemd", podContainer, "", tags{"pod_name": "trainer-0", "pod_namespace": "ml", "container_id": "9b1d4e7a20c3"}},
		{"pod-cgroupfs", "kubepods/pod" + podUID + "/" + containerID, "", tags{"pod_name": "trainer-0", "pod_namespace": "ml", "container_id": "9b1d4e7a20c3"}},
		{"pod-nameless", "kubepods/besteffort/pod" + namelessUID + "/" + containerID, "", tags{"pod_name": namelessUID, "container_id": "9b1d4e7a20c3"}},
		{"docker", "system.slice/docker-" + containerID + ".scope", "", tags{"container_id": "9b1d4e7a20c3"}},
		{"service", "system.slice/job_12.service", "", tags{}},
	}
	for i, tc := range cases {
		p := guest.Hold(t, guest.Load{Identity: guest.Identity{Cgroup: tc.cgroup, UID: 1}, Name: tc.name, QPs: i + 1})
		if tc.v1Cgroup != "" {
			guest.Shell(t, fmt.Sprintf("cd %s; mkdir -p %s; echo %d >%[2]s/cgroup.procs", v1, tc.v1Cgroup, p.PID))
		}
	}

	all := once(t, "vendor_tags = []"+nldevTable+
		`owner_tags = ["comm", "job_id", "step_id", "pod_name", "pod_namespace", "container_id", "username"]`)

	for i, tc := range cases {
		want := tags{"host": "guest", "device": "rxe0", "owner_type": "process", "comm": tc.name, "username": "daemon"}
		maps.Copy(want, tc.want)
		owner := all.one(t, "rdma_owner", "comm="+tc.name)
		assert.Equal(t, want, owner.Tags)
		assert.Equal(t, int64(i+1), owner.Fields["qp"], tc.name)
	}
	assertOwnersAddUp(t, all, "rxe0")
}

func TestReusedPIDInheritsNothing(t *testing.T) {
	guest.RXE(t, 1)
	p := newPoller(t, monitor.Options{}, func(c *monitor.Config) {
		c.Backend = map[string]map[string]any{"nldev": {"owners_interval": "1ms", "owner_tags": []any{"pid", "job_id"}}}
	})
	inJob := func(job string, qps int) *guest.Process {
		return guest.Hold(t, guest.Load{Identity: guest.Identity{Cgroup: slurmStep(job, "0")}, QPs: qps})
	}
	first := inJob("job_1", 1)
	of := fmt.Sprint("pid=", first.PID)
	require.Equal(t, "1", p.poll(t).one(t, "rdma_owner", of).Tags["job_id"])
	first.Kill()

	guest.Await(t, "the pid to be reused", func() bool {
		require.NoError(t, os.WriteFile("/proc/sys/kernel/ns_last_pid", []byte(strconv.Itoa(first.PID-1)), 0))
		second := inJob("job_2", 2)
		if second.PID != first.PID {
			second.Kill()
		}
		return second.PID == first.PID
	})

	var owner point
	guest.Await(t, "the next dump", func() bool {
		owner = p.poll(t).one(t, "rdma_owner", of)
		return owner.Fields["qp"] == int64(2)
	})
	assert.Equal(t, "2", owner.Tags["job_id"])
}
