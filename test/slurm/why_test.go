//go:build linux

package slurm_test

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/incident"
	events "github.com/rdmastat/rdmastat/internal/node"
)

// whyOfTheLastJob follows a job that had traffic under a daemon. This Slurm has no accounting, so squeue answers.
func whyOfTheLastJob(t *testing.T) {
	why := func(cmd *exec.Cmd) (r incident.Report) {
		cmd.Stderr = t.Output()
		out, _ := cmd.Output() // the status is that of the answer
		require.NoError(t, json.Unmarshal(out, &r), "%s", out)
		return r
	}
	job, _, _ := strings.Cut(run(t, exec.Command("squeue", "--states=all", "--noheader", "--sort=-i", "--format=%A")), "\n")
	r := why(exec.Command("rdmastat", "why", "-json", "-job", job, "-run", "env NODE={}"))
	assert.Empty(t, r.Suspects)
	assert.Empty(t, r.Missing)
	assert.True(t, slices.ContainsFunc(r.Timeline, func(m incident.Moment) bool {
		return m.Host == node && m.Kind == events.EventOwnerEnded && m.Holder.Job == job
	}), "%+v", r)

	out, _ := exec.Command("rdmastat", "why", "-job", "999").CombinedOutput()
	assert.Regexp(t, `job 999 was not found \(sacct: .*; squeue: .*Invalid job id`, string(out))

	// srun cuts a long line, and labels each piece.
	labelled := run(t, exec.Command("srun", "--label", "--chdir=/", "rdmastat", "history", "-json", "-since", "5m"))
	assert.Greater(t, strings.Count(labelled, "\n0: "), 1)
	cmd := exec.Command("rdmastat", "why", "-json", "-")
	cmd.Stdin = strings.NewReader(labelled)
	r = why(cmd)
	assert.Equal(t, 1, r.Nodes)
	assert.Empty(t, r.Missing)
	awaitNode(t, "idle none")
}
