package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

// keepSmall fits the Go runtime to a collector that shares its host with jobs, unless the
// environment says otherwise. By default the runtime would start a garbage collection worker for
// each of a node's hundreds of cores, and let a live heap of 1 MB grow to 4.
func keepSmall() {
	const cores, heapGrowth = 2, 50
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) > cores {
		runtime.GOMAXPROCS(cores)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(heapGrowth)
	}
}
