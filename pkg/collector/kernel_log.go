package collector

import "github.com/rdmastat/rdmastat/internal/node"

// logSource is the [Backend] that reads the kernel's log. A line can be about a device that hangs or has
// gone, so it works from the whole snapshot and has no readers.
type logSource interface {
	// AddLog completes a snapshot, on the goroutine that polls. Unless inTime, ReadHost may still run.
	AddLog(s *node.Snapshot, inTime bool)
	// Resume takes over from the same backend of a closed collector, before the first poll.
	Resume(before Backend)
}
