package rig

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
)

const class = "/sys/class/infiniband/"

// Tree is a sysfs with one-port InfiniBand devices mlx5_0, mlx5_1 and so on.
type Tree struct {
	t    testing.TB
	host *fakehost.Host
}

// NewTree writes a tree. All counters are 0 but port_rcv_data, which is 1000 on the first
// device, 2000 on the second and so on.
func NewTree(t testing.TB, devices int) *Tree {
	host := fakehost.New(t.TempDir())
	for i := range devices {
		host.Add(fmt.Sprintf("mlx5_%d", i), fakehost.MLX5()).Set("ports/1/counters/port_rcv_data", 1000*(i+1))
	}
	return &Tree{t: t, host: host}
}

// Set writes a file below class/infiniband.
func (tree *Tree) Set(path, content string) { tree.host.Write(class+path, content) }

// Hang makes every read of a file below class/infiniband block.
func (tree *Tree) Hang(path string) {
	tree.host.Remove(class + path)
	require.NoError(tree.t, syscall.Mkfifo(tree.host.Root+class+path, 0o644))
}

// Input returns the [[inputs.rdmastat]] table that reads the tree and nothing of this machine.
func (tree *Tree) Input() string {
	return fmt.Sprintf("[[inputs.rdmastat]]\nbackends = ['sysfs']\nhost_sys = %q\n", tree.host.Root+"/sys")
}

// Booted gives the tree a /proc in which the host has been up for a day, and returns the line of the
// input that reads it.
func (tree *Tree) Booted() string {
	tree.host.Write("/proc/sys/kernel/random/boot_id", "00000000-0000-4000-8000-000000000001")
	tree.Age(0)
	return fmt.Sprintf("host_proc = %q\n", tree.host.Root+"/proc")
}

// Age sets the uptime of a host that [Tree.Booted] has staged to so much more than a day.
func (tree *Tree) Age(by time.Duration) {
	tree.host.Write("/proc/uptime", fmt.Sprintf("%.2f 0.00", (24*time.Hour+by).Seconds()))
}

// Env points a configuration that names no roots at the tree.
func (tree *Tree) Env() []string {
	return []string{"HOST_SYS=" + tree.host.Root + "/sys", "HOST_PROC=" + tree.host.Root + "/proc"}
}
