// Command rdmastat reports the counters, port state and resource owners of RDMA devices.
package main

import (
	"os"

	"github.com/rdmastat/rdmastat/internal/cli"
	_ "github.com/rdmastat/rdmastat/plugins/backends/all"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
