// Command rdmastat reports the counters, port state and resource owners of RDMA devices.
package main

import (
	"os"

	"github.com/rdmastat/rdmastat/pkg/app"
	_ "github.com/rdmastat/rdmastat/plugins/backends/all"
	_ "github.com/rdmastat/rdmastat/plugins/outputs/all"
)

func main() {
	os.Exit(app.Main(os.Args[1:]))
}
