package process

import (
	"regexp"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/text"
)

// jobNumber takes in the index of an array's element.
const jobNumber = `(\d+(?:\[\d+\])?)`

// batchCgroups find the job in the cgroups of PBS, Torque and LSF. PBS adds its server's name to
// the number, and LSF a pid and a time.
var batchCgroups = []func() *regexp.Regexp{
	// A site chooses the prefix, which is pbs_jobs by default and was pbspro.
	text.Pattern(`/pbs[^/]*\.service/(?:jobid|jobs)/` + jobNumber + `(?:[./]|$)`),
	text.Pattern(`/pbs[^/]*\.slice/pbs[^/-]*-` + jobNumber + `\.`),
	text.Pattern(`^/(?:pbspro|torque)/` + jobNumber + `(?:[./]|$)`),
	text.Pattern(`/lsf/[^/]+/job\.` + jobNumber + `(?:[./]|$)`),
}

// brackets undoes systemd's escapes.
var brackets = strings.NewReplacer(`\x5b`, "[", `\x5d`, "]")

func batchJob(path string) string {
	path = brackets.Replace(path)
	for _, pattern := range batchCgroups {
		if match := pattern().FindStringSubmatch(path); match != nil {
			return match[1]
		}
	}
	return ""
}
