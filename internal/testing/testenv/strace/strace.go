// Package strace counts the system calls of a steady poll of the built program.
package strace

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

// PerPoll returns the calls that one poll of a tree takes, from reading to writing. It is the
// difference between a long and a short run, so start-up cancels out. The Go scheduler's calls
// are counted apart, since their number depends on timing, and tracing multiplies it.
func PerPoll(t testing.TB, sys string) (own, scheduler float64) {
	const short, long = 10, 40
	ownShort, schedulerShort := count(t, sys, short)
	ownLong, schedulerLong := count(t, sys, long)
	return float64(ownLong-ownShort) / (long - short), float64(schedulerLong-schedulerShort) / (long - short)
}

func count(t testing.TB, sys string, polls int) (own, scheduler int) {
	summary := t.TempDir() + "/summary"
	// On a busy machine, tracing can make the hardware counters so slow that polls skip them.
	for try := 1; !trace(t, sys, polls, summary); try++ {
		require.Less(t, try, 10, "no run has read the hardware counters in every poll")
	}

	text, err := os.ReadFile(summary)
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		var name, number string
		_, _ = fmt.Sscan(line, &name, &number)
		switch calls, _ := strconv.Atoi(number); name {
		case "total":
		case "futex", "nanosleep", "sched_yield", "epoll_pwait", "tgkill", "getpid", "rt_sigreturn":
			scheduler += calls
		default:
			own += calls
		}
	}
	return own, scheduler
}

// trace reports whether every poll has read every counter.
func trace(t testing.TB, sys string, polls int, summary string) (complete bool) {
	cmd := exec.CommandContext(t.Context(), testenv.Need(t, "strace"),
		"-f", "-c", "-U", "name,calls", "-o", summary, testenv.Binary(t), "-execd")
	cmd.Env, cmd.Stdin = append(os.Environ(), "HOST_SYS="+sys), strings.NewReader(strings.Repeat("\n", polls))
	output, err := cmd.Output()
	require.NoError(t, err)
	lines := string(output)
	require.Equal(t, polls, strings.Count(lines, "rdma_collector,backend=sysfs"), "polls")
	return strings.Count(lines, "rdma_hw_counters,") == strings.Count(lines, "rdma_counters,")
}
