//go:build linux

package fakehost

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachRegistrationHasItsOwnInode(t *testing.T) {
	host := New(t.TempDir())
	d := host.Add("mlx5_0", MLX5())
	for range 5 {
		before, err := os.Lstat(host.Root + class + d.Name)
		require.NoError(t, err)
		d.Unregister()
		d.Register()
		after, err := os.Lstat(host.Root + class + d.Name)
		require.NoError(t, err)
		assert.False(t, os.SameFile(before, after))
	}
}
