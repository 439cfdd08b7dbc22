// Package app is the whole rdmastat program, for a main package in any module. It has the backends
// and outputs that this main package imports:
//
//	import (
//		"os"
//
//		"github.com/rdmastat/rdmastat/pkg/app"
//		_ "github.com/rdmastat/rdmastat/plugins/backends/all"
//		_ "github.com/rdmastat/rdmastat/plugins/outputs/all"
//	)
//
//	func main() { os.Exit(app.Main(os.Args[1:])) }
package app

import "github.com/rdmastat/rdmastat/internal/cli"

// Main runs the program with the arguments that follow its name, and returns its exit status.
// It uses the process's standard streams and signals, so call it once, and exit when it returns.
func Main(args []string) int { return cli.Main(args) }
