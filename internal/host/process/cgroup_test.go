package process

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParseCgroups(t *testing.T) {
	const uid, short = "0f6c2a5e-1111-2222-3333-444455556666", "0123456789ab"
	underscored, id := strings.ReplaceAll(uid, "-", "_"), strings.Repeat("0123456789abcdef", 4)
	pod := Workload{PodUID: uid, Container: short}
	for text, want := range map[string]Workload{
		"0::/system.slice/slurmstepd.scope/job_42/step_batch/user/task_0":                                                             {Job: "42", Step: "batch"},
		"0::/system.slice/node7_slurmstepd.scope/job_42/step_0/slurm":                                                                 {Job: "42", Step: "0"},
		"0::/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_extern/user":                                                           {Job: "sEKNKTV3WPV500", Step: "extern"},
		"0::/system.slice/slurmstepd.scope/system":                                                                                    {},
		"0::/../../job_42/step_1/user":                                                                                                {Job: "42", Step: "1"},
		"5:memory:/slurm_n1/uid_1000/job_7/step_2\n4:cpuset:/slurm_n1/uid_1000/job_7\n1:name=systemd:/x":                              {Job: "7", Step: "2"},
		"0::/user.slice/job_42/step_0":                                                                                                {},
		"0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + underscored + ".slice/cri-containerd-" + id + ".scope": pod,
		"0::/kubepods.slice/kubepods-pod" + underscored + ".slice/crio-" + id + ".scope/container":                                    pod,
		"0::/system.slice/containerd.service/kubepods-pod" + underscored + ".slice:cri-containerd:" + id:                              pod,
		"3:cpu:/kubepods/besteffort/pod" + uid + "/" + id + "\n0::/":                                                                  pod,
		"0::/../../pod" + uid + "/" + id:                                                                                              pod,
		"0::/kubepods/pod" + id[:32]:                                                                                                  {PodUID: id[:32]},
		"0::/system.slice/docker-" + id + ".scope":                                                                                    {Container: short},
		"0::/docker/" + id:                          {Container: short},
		"0::/machine.slice/libpod-" + id + ".scope": {Container: short},
		"0::/system.slice/podman.service":           {},
		"garbage":                                   {},
	} {
		got := ParseCgroups(text + "\n")
		got.Cgroup = ""
		assert.Equal(t, want, got, text)
	}
	assert.Equal(t, "/a:b", ParseCgroups("2:cpu:/\n1:name=systemd:/a:b\n0::/\n").Cgroup)
}
