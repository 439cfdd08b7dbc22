//go:build linux

package tree_test

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/strace"
	"github.com/rdmastat/rdmastat/test/bench/meter"
)

// telegraf is a Telegraf with nothing but inputs.infiniband and outputs.file.
func telegraf(b *testing.B, args ...string) *exec.Cmd {
	config := b.TempDir() + "/telegraf.conf"
	require.NoError(b, os.WriteFile(config, []byte(`
		[agent]
		  interval = "1s"
		  flush_interval = "1s"
		[[inputs.infiniband]]
		  gather_rdma = true
		[[outputs.file]]`), 0o600))
	return exec.Command(testenv.Root(b)+"/build/telegraf-minimal", append(args, "--config", config)...)
}

func BenchmarkSystemCalls(b *testing.B) {
	const values = ports * (46 + 4 + 2)
	own, scheduler := strace.PerPoll(b, tree(b, ports))
	fmt.Printf("System calls of that poll, for %d values: %.0f, and %.0f by the Go scheduler while traced\n", values, own, scheduler)
	meter.AtMost("system calls per value", own/values, 1.25)
}

func BenchmarkColdStart(b *testing.B) {
	mountTree(b)
	fmt.Println("One poll from a cold start, on the same tree")
	meter.Compare(b, ports, 21, 3,
		meter.Program(b, "rdmastat -once", testenv.Command(b, "-once"), "port_xmit_data="),
		meter.Program(b, "telegraf --test", telegraf(b, "--test"), "port_xmit_data="))
	meter.Compare(b, 1, 21, 3, meter.Program(b, "rdmastat -version: only starting", testenv.Command(b, "-version"), "rdmastat"))
}
