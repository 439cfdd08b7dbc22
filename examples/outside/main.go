// Command outside is rdmastat with two more backends and one more output.
package main

import (
	"os"

	_ "example.com/outside/duplex"
	_ "example.com/outside/pkeys"
	_ "example.com/outside/tcp"

	"github.com/rdmastat/rdmastat/pkg/app"
	_ "github.com/rdmastat/rdmastat/plugins/backends/all"
	_ "github.com/rdmastat/rdmastat/plugins/outputs/all"
)

func main() { os.Exit(app.Main(os.Args[1:])) }
