//go:build linux

package guest

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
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
// When the test ends, every Soft-RoCE device and virtual netdev goes, however it was made.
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
		if netdev.Flags&net.FlagLoopback == 0 && !isSimulated(netdev.Name) {
			fmt.Fprintf(&batch, "link set %s group 1\n", netdev.Name)
		}
	}
	if batch.Len() > 0 {
		Shell(t, "ip -batch - <<END\n"+batch.String()+"link delete group 1\nEND\n")
	}
	Await(t, "the Soft-RoCE devices to go", func() bool {
		left, _ := filepath.Glob("/sys/class/infiniband/*/parent") // only rxe has that file
		return len(left) == 0
	})
}

// isSimulated goes by the group that the modules of test/vm/sim put their netdevs in.
func isSimulated(netdev string) bool {
	group, _ := os.ReadFile("/sys/class/net/" + netdev + "/netdev_group")
	return string(group) == "2\n"
}

// Bond makes a bond of netdevs, in a mode such as "balance-xor" or "active-backup", and returns
// once it has a link.
func Bond(t testing.TB, name, mode string, members ...string) {
	t.Helper()
	batch := fmt.Sprintf("link add %s up type bond mode %s miimon 20\n", name, mode)
	for _, member := range members {
		batch += fmt.Sprintf("link set %s down\nlink set %[1]s master %s\n", member, name)
	}
	Shell(t, "ip -batch - <<END\n"+batch+"END\n")
	t.Cleanup(func() { Shell(t, fmt.Sprintf("[ ! -e /sys/class/net/%s ] || ip link delete %[1]s", name)) })
	Await(t, "the bond's link", func() bool { return ReadText(t, "/sys/class/net/"+name+"/carrier") == "1" })
}
