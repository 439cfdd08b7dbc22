package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/agent/config"
	"github.com/rdmastat/rdmastat/internal/host/timerslack"
)

// keepSmall fits the Go runtime to a collector that shares its host with jobs, unless the
// environment says otherwise. With a second core, the scheduler wakes a thread for each small piece of
// work, which costs as much as the work. A call that waits for a driver has a thread of its own anyway.
// By default a live heap of 1 MB would also grow to 4.
func keepSmall() {
	const heapGrowth = 50
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(heapGrowth)
	}
}

// wakeSeldom is for a process that runs no command of the user's, which would inherit the slack. At a quick
// pace, slack would cost ticks, and have each one wake the runtime's monitor thread.
func wakeSeldom(cfg *config.Config) {
	const quick = 100 * time.Millisecond
	if time.Duration(cfg.Agent.Interval) > quick && !slices.Contains(cfg.Input.Backends, "burst") {
		timerslack.Widen()
	}
}
