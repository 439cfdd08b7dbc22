//go:build !linux

package rdmastat

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSaysLinuxOnly(t *testing.T) {
	input, log := load(t, sampleOptions())
	require.NoError(t, input.Init())
	require.NoError(t, input.Gather(nil))
	require.Equal(t, []string{"W! This plugin is Linux only and gathers nothing on this system"}, log.lines)
}
