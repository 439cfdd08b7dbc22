package servers

import (
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// CPUTime is how much the running server has used, which a busy machine does not stretch.
func (p *process) CPUTime() time.Duration {
	p.t.Helper()
	const schedulerClock = 2
	clock := ^int32(p.cmd.Process.Pid)<<3 | schedulerClock // as clock_getcpuclockid makes it
	var used unix.Timespec
	require.NoError(p.t, unix.ClockGettime(clock, &used))
	return time.Duration(used.Nano())
}
