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
		"0::/docker/" + id:                                                         {Container: short},
		"0::/machine.slice/libpod-" + id + ".scope":                                {Container: short},
		"0::/system.slice/podman.service":                                          {Service: true},
		"0::/../../../system.slice/ibacm.service":                                  {Service: true},
		"0::/system.slice/system-srp.slice/srp_daemon_port@mlx5_0:1.service":       {Service: true},
		"2:cpu:/system.slice\n1:name=systemd:/system.slice/gpfs.service\n0::/init": {Service: true},
		"0::/system.slice/slurmd.service":                                          {},
		"0::/system.slice/ssh.service":                                             {},
		"0::/user.slice/user-7.slice/user@7.service/app.slice/train.service":       {},
		"garbage": {},
	} {
		got := ParseCgroups(text + "\n")
		got.Cgroup = ""
		assert.Equal(t, want, got, text)
	}
	assert.Equal(t, "/a:b", ParseCgroups("2:cpu:/\n1:name=systemd:/a:b\n0::/\n").Cgroup)
}

func TestJobsOfPBSAndLSF(t *testing.T) {
	for path, want := range map[string]string{
		"/pbs_jobs.service/jobid/2404743.opbs":                     "2404743",
		"/pbs_jobs.service/jobid/1234[5].pbs.example.com/child":    "1234[5]",
		"/pbs_jobs.service/jobs/9025.1/1":                          "9025",
		"/pbs_jobs.service/jobs/9025":                              "9025",
		"/pbspro.service/jobid/77.head-1":                          "77",
		`/pbspro.slice/pbspro-77\x5b3\x5d.head\x2d1.slice`:         "77[3]",
		"/pbspro/77.head":                                          "77",
		"/torque/31[2].head":                                       "31[2]",
		"/lsf/cluster1/job.12345.800.1700000000/tsk.12345.801":     "12345",
		"/lsf/cluster1/job.12345[7].800.1700000000":                "12345[7]",
		"/pbs_jobs.service/jobid":                                  "",
		"/pbs_jobs.service/jobid/12abc":                            "",
		"/system.slice/pbs.service":                                "",
		"/lsf/cluster1":                                            "",
		"/user.slice/job.12.scope":                                 "",
		"/pbspro/77.head/system.slice/slurmstepd.scope/job_8/user": "8",
	} {
		got := ParseCgroups("4:memory:" + path + "\n1:name=systemd:/system.slice/pbs.service\n0::/\n")
		assert.Equal(t, want, got.Job, path)
	}
}
