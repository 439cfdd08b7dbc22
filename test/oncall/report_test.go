package oncall_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rdmastat/rdmastat/test/internal/rig"
)

func TestReportLeavesTheCommandItsTerminal(t *testing.T) {
	term := newTerminal(t, 120, 24, nil, "report", "--", "sh", "-c",
		`trap 'echo interrupted' INT; echo name?; until read name </dev/tty; do :; done; [ -t 1 ] && echo "hello $name"; sleep 0.5; exit 4`)
	term.await("name?")
	term.press("C-c")
	term.await("interrupted")
	term.press("world", "Enter")
	screen := term.await("status 4")
	assert.Contains(t, screen, "RDMA report on")
	assert.Contains(t, screen, "hello world")
	assert.Equal(t, 1, strings.Count(screen, "interrupted\n"))
}

// The other commands end 8 s after a signal, whatever they are doing.
func TestReportLeavesTheCommandTimeToCleanUp(t *testing.T) {
	t.Parallel()
	p := rig.Command(t, "", "report", "--", "/bin/sh", "-c", `trap 'sleep 9; exit 5' TERM; echo ready; while :; do sleep 0.05; done`)
	p.Start().AwaitOutput("ready")
	assert.Equal(t, 5, p.Stop(syscall.SIGTERM))
	assert.Contains(t, p.Stderr(), "RDMA report on")
}
