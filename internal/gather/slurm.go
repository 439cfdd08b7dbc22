package gather

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/hostlist"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/incident"
)

// Allocation is a job as Slurm knows it. Its Span has no To while it runs.
type Allocation struct {
	incident.Job
	view.Span
	Hosts []string
}

var jobID = text.Pattern(`^\d+([_+]\d+)?$`)

// AskSlurm tries the accounting, and then the controller, which forgets a job some minutes after its end.
func AskSlurm(ctx context.Context, id string, timeout time.Duration) (Allocation, error) {
	if !jobID().MatchString(id) {
		return Allocation{}, fmt.Errorf("%.64q is not the id of a Slurm job, such as 8812 or 8812_3", id)
	}
	var reasons []string
	for _, args := range [][]string{
		{"sacct", "--jobs", id, "--allocations", "--duplicates", "--noheader", "--parsable2",
			"--format", "JobID,JobIDRaw,State,Start,End,NodeList"},
		{"squeue", "--jobs", id, "--states", "all", "--noheader", "--format", "%i|%A|%T|%S|%e|%N"},
	} {
		out, err := runSlurm(ctx, args, timeout)
		if err == nil {
			var a Allocation
			if a, err = parseRuns(id, out); err == nil {
				return a, nil
			}
		}
		reasons = append(reasons, args[0]+": "+strings.TrimPrefix(err.Error(), args[0]+": "))
	}
	return Allocation{}, fmt.Errorf("job %s was not found (%s); give -hosts, -since and -until",
		id, strings.Join(reasons, "; "))
}

func runSlurm(ctx context.Context, args []string, timeout time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stdout, stderr := &capture{limit: MaxAnswer}, &capture{limit: maxStderr}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stderr, time.Second
	// The user's own defaults could hide the job.
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, "SQUEUE_") }),
		"SLURM_TIME_FORMAT=%s")
	switch err := cmd.Run(); {
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New("it is not installed")
	case ctx.Err() != nil:
		return "", fmt.Errorf("no answer within %v", timeout)
	case err != nil:
		return "", errors.New(cmp.Or(reasonIn(stderr.data.String()), err.Error()))
	}
	return stdout.data.String(), nil
}

// parseRuns takes a job's last run, or the one before if that was cut off and the last is still going on.
func parseRuns(id, table string) (Allocation, error) {
	var runs []Allocation
	err := errors.New("it does not know the job")
	for line := range strings.Lines(table) {
		f := strings.Split(strings.TrimSpace(line), "|")
		if len(f) != 6 || f[0] != id && f[1] != id {
			continue
		}
		// Only the raw id is in the job's cgroups.
		state, _, _ := strings.Cut(f[2], " ")
		run := Allocation{Job: incident.Job{ID: f[1], State: state}}
		run.From, run.To = unixTime(f[3]), unixTime(f[4])
		if state == "RUNNING" || state == "SUSPENDED" { // squeue then has its time limit
			run.To = time.Time{}
		}
		if state == "PENDING" || run.From.IsZero() || f[5] == "" || f[5] == "None assigned" {
			err = errors.New("the job has had no nodes")
		} else if run.Hosts, err = hostlist.Expand(f[5]); err == nil {
			runs = append(runs, run)
		}
	}
	last := len(runs) - 1
	switch {
	case last < 0:
		return Allocation{}, err
	case last > 0 && runs[last].To.IsZero() && (runs[last-1].State == "NODE_FAIL" || runs[last-1].State == "REQUEUED"):
		last--
	}
	return runs[last], nil
}

func unixTime(s string) time.Time {
	if seconds, err := strconv.ParseInt(s, 10, 40); err == nil && seconds > 0 {
		return time.Unix(seconds, 0)
	}
	return time.Time{}
}
