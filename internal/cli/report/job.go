package report

import (
	"os"

	"github.com/rdmastat/rdmastat/internal/host/process"
)

// From Slurm 26.05 a job has two ids, a number and a SLUID, and its cgroup has only one of them.

// isJob reports whether id is that of the job. It cannot be sure if the two have different forms,
// unless Slurm has told us both forms of one, as it tells a job's tasks, prolog and epilog.
func isJob(id, job string) (same, sure bool) {
	if id == "" || job == "" {
		return false, true
	}
	if number, sluid := os.Getenv("SLURM_JOB_ID"), os.Getenv("SLURM_JOB_SLUID"); number != "" && sluid != "" {
		idIsOurs, jobIsOurs := id == number || id == sluid, job == number || job == sluid
		if idIsOurs || jobIsOurs {
			return idIsOurs && jobIsOurs, true
		}
	}
	return id == job, process.IsSLUID(id) == process.IsSLUID(job)
}
