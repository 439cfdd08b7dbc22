package process

import (
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/text"
)

// Workload is what a process's cgroup tells about it.
type Workload struct {
	Cgroup    string
	Job, Step string // only Slurm has steps
	PodUID    string
	Container string // the short id
	// Service says that it is a service of systemd's, and no job, pod or container.
	Service bool
}

// ParseCgroups reads /proc/<pid>/cgroup. Under cgroup v1 that has a line for each controller, and
// the one that tells most wins: Slurm uses only some of them, and to different depths.
func ParseCgroups(text string) (best Workload) {
	service := false
	for line := range strings.Lines(text) {
		parts := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(parts) != 3 {
			continue
		}
		if w := parsePath(parts[2]); w.detail() >= best.detail() {
			best = w
		}
		service = service || isService(parts[2])
	}
	best.Service = service && best.Job == "" && best.PodUID == "" && best.Container == ""
	return best
}

var (
	serviceUnit = text.Pattern(`/system\.slice/(?:[^/]+\.slice/)*([^/@]+)(?:@[^/]*)?\.service(?:/|$)`)
	// launchers keep users' programs in their own cgroup, unless they are set to make others.
	launchers = text.Pattern(`^(?:slurmd|pbs|pbs_mom|lsfd|sgeexecd.*|condor|flux|sshd?|crond?|atd|run-.*)$`)
)

func isService(path string) bool {
	match := serviceUnit().FindStringSubmatch(path)
	return match != nil && !launchers().MatchString(match[1])
}

func (w Workload) detail() (n int) {
	for _, value := range []string{strings.Trim(w.Cgroup, "/"), w.Job, w.Step, w.PodUID, w.Container} {
		if value != "" {
			n++
		}
	}
	return n
}

func parsePath(path string) Workload {
	w := Workload{Cgroup: path}
	// From inside a cgroup namespace the path climbs, and Slurm's own directories may not be in it.
	inSlurm, previous := strings.HasPrefix(path, "/../"), ""
	for name := range strings.SplitSeq(path, "/") {
		job, isJob := strings.CutPrefix(name, "job_")
		step, isStep := strings.CutPrefix(name, "step_")
		switch {
		case name == "slurm" || strings.HasPrefix(name, "slurm_") || strings.HasSuffix(name, "slurmstepd.scope"):
			inSlurm = true
		case inSlurm && w.Job == "" && isJob && consistsOf(job, digits):
			w.Job = job
		case w.Job == "" && strings.HasSuffix(previous, "slurmstepd.scope") && IsSLUID(name):
			w.Job = name
		case w.Job != "" && w.Step == "" && isStep:
			w.Step = step
		case podUID(name) != "":
			w.PodUID = podUID(name)
		}
		if id := containerID(name); id != "" {
			w.Container = id
		}
		previous = name
	}
	if w.Job == "" {
		w.Job = batchJob(path)
	}
	return w
}

const (
	digits    = "0123456789"
	hexDigits = digits + "abcdef"
)

func consistsOf(s, characters string) bool { return s != "" && strings.Trim(s, characters) == "" }

// IsSLUID recognizes the job ids of Slurm 26.05 and later, such as sEKNKTV3WPV500.
func IsSLUID(name string) bool {
	return len(name) == 14 && name[0] == 's' && consistsOf(name[1:], digits+"ABCDEFGHIJKLMNOPQRSTUVWXYZ")
}

// podUID reads pod<uid> and kubepods-<qos>-pod<uid>.slice. A static pod's uid is a hash without dashes.
func podUID(name string) string {
	name, _, _ = strings.Cut(name, ".slice")
	start := strings.LastIndex(name, "pod")
	if start != 0 && (start < 0 || !strings.Contains(name[:start], "kubepods")) {
		return ""
	}
	uid := strings.ReplaceAll(name[start+len("pod"):], "_", "-")
	if len(uid) != 36 && len(uid) != 32 || !consistsOf(uid, hexDigits+"-") {
		return ""
	}
	return uid
}

// containerID reads <id>, <runtime>-<id>.scope and <slice>:<runtime>:<id>.
func containerID(name string) string {
	const full, short = 64, 12
	name = strings.TrimSuffix(name, ".scope")
	id := name[strings.LastIndexAny(name, "-:")+1:]
	if len(id) != full || !consistsOf(id, hexDigits) {
		return ""
	}
	return id[:short]
}
