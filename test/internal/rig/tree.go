package rig

import (
	"fmt"
	"syscall"
	"testing"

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
