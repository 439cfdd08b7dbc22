package process

import (
	"regexp"
	"strings"
)

// jobNumber takes in the index of an array's element.
const jobNumber = `(\d+(?:\[\d+\])?)`

// batchCgroups find the job in the cgroups of PBS, Torque and LSF. PBS adds its server's name to
// the number, and LSF a pid and a time.
var batchCgroups = []*regexp.Regexp{
	// A site chooses the prefix, which is pbs_jobs by default and was pbspro.
	regexp.MustCompile(`/pbs[^/]*\.service/(?:jobid|jobs)/` + jobNumber + `(?:[./]|$)`),
	regexp.MustCompile(`/pbs[^/]*\.slice/pbs[^/-]*-` + jobNumber + `\.`),
	regexp.MustCompile(`^/(?:pbspro|torque)/` + jobNumber + `(?:[./]|$)`),
	regexp.MustCompile(`/lsf/[^/]+/job\.` + jobNumber + `(?:[./]|$)`),
}

// brackets undoes systemd's escapes.
var brackets = strings.NewReplacer(`\x5b`, "[", `\x5d`, "]")

func batchJob(path string) string {
	path = brackets.Replace(path)
	for _, pattern := range batchCgroups {
		if match := pattern.FindStringSubmatch(path); match != nil {
			return match[1]
		}
	}
	return ""
}
