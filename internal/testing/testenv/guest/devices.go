//go:build linux

package guest

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Address returns the address of net<i>, from a range that is kept for documentation.
func Address(i int) string { return fmt.Sprintf("192.0.2.%d", i+1) }

// RXEScript returns the shell commands that [RXE] runs.
func RXEScript(n int) string {
	var netdevs, devices strings.Builder
	for i := range n {
		fmt.Fprintf(&netdevs, "link add net%d up type dummy\n", i)
		if i < 254 {
			fmt.Fprintf(&netdevs, "address add %s/32 dev net%d\n", Address(i), i)
		}
		fmt.Fprintf(&devices, "link add rxe%d type rxe netdev net%[1]d\n", i)
	}
	return fmt.Sprintf("ip -batch - <<END\n%sEND\nrdma -b - <<END\n%sEND\n", &netdevs, &devices)
}

// RXE creates the Soft-RoCE devices rxe0 to rxe<n-1>, each on a dummy netdev, net0 and so on.
// When the test ends, every RDMA device and netdev goes, however it was made.
func RXE(t testing.TB, n int) {
	t.Helper()
	Kernel(t)
	t.Cleanup(func() { removeDevices(t) })
	Shell(t, RXEScript(n))
}

// Devices returns the names of the RDMA devices in sysfs, sorted.
func Devices(t testing.TB) []string {
	t.Helper()
	entries, err := os.ReadDir("/sys/class/infiniband")
	if !os.IsNotExist(err) {
		require.NoError(t, err)
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func removeDevices(t testing.TB) {
	netdevs, err := net.Interfaces()
	require.NoError(t, err)
	// A group goes in one step, also where one netdev takes another with it, and takes the rxe devices along.
	var batch strings.Builder
	for _, netdev := range netdevs {
		if netdev.Flags&net.FlagLoopback == 0 {
			fmt.Fprintf(&batch, "link set %s group 1\n", netdev.Name)
		}
	}
	if batch.Len() > 0 {
		Shell(t, "ip -batch - <<END\n"+batch.String()+"link delete group 1\nEND\n")
	}
	Await(t, "the RDMA devices to go", func() bool { return len(Devices(t)) == 0 })
}
