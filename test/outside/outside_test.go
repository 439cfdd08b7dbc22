//go:build linux

// Package outside builds examples/outside, a module of its own, and uses it as its author would.
package outside

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

func TestAnOutsideModule(t *testing.T) {
	program := filepath.Join(t.TempDir(), "outside")
	build := exec.Command("go", "build", "-trimpath", "-o", program, ".")
	build.Dir, build.Env = filepath.Join(testenv.Root(t), "examples", "outside"), append(os.Environ(), "CGO_ENABLED=0")
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	t.Setenv("RDMASTAT_BIN", program)

	tree := rig.NewTree(t, 1)
	for slot := range 3 {
		tree.Set(fmt.Sprint("mlx5_0/ports/1/pkeys/", slot), "0x0000")
	}
	const backends = "backends = ['sysfs', 'pkeys']"
	input := strings.Replace(tree.Input(), "backends = ['sysfs']", backends, 1)
	hasSlots := func(t *testing.T, lines string) {
		points := rig.Parse(t, lines, "rdma_pkeys")
		require.Len(t, points, 1)
		assert.Equal(t, map[string]any{"slots": int64(3)}, points[0].Fields)
		assert.Equal(t, "mlx5_0", points[0].Tags["device"])
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := listener.Addr().String()
	require.NoError(t, listener.Close())
	shipping := fmt.Sprintf("%s[[outputs.tcp]]\naddress = %q\n", input, address)

	t.Run("-once retries until the server is there", func(t *testing.T) {
		p := rig.Command(t, shipping, "-once").Start()
		p.AwaitLog("cannot write, keeping")
		listener, err := net.Listen("tcp", address)
		require.NoError(t, err)
		defer listener.Close()
		require.Equal(t, 0, p.Wait())

		conn, err := listener.Accept()
		require.NoError(t, err)
		defer conn.Close()
		lines, err := io.ReadAll(conn)
		require.NoError(t, err)
		hasSlots(t, string(lines))
	})
	t.Run("doctor credits the backend, and gives the output's remedy", func(t *testing.T) {
		report := strings.Join(strings.Fields(rig.Run(t, 1, shipping, "doctor", "-v").Stdout()), " ")
		assert.Contains(t, report, "pkeys: ok found rdma_pkeys")
		assert.Contains(t, report, "found pkeys: rdma_pkeys(1)")
		assert.NotContains(t, report, "found nldev")
		assert.Contains(t, report, "remedy start the listener")
	})
	t.Run("record and -replay", func(t *testing.T) {
		recording := filepath.Join(t.TempDir(), "host.rec")
		rig.Run(t, 0, input, "record", "-o", recording, "-count", "1")
		hasSlots(t, rig.Run(t, 0, "", "-replay", recording).Stdout())
	})
	t.Run("its keys are in the sample, and as strict as ours", func(t *testing.T) {
		sample := rig.Run(t, 0, "", "-sample-config").Stdout()
		for _, part := range []string{`"pkeys"]`, "[inputs.rdmastat.backend.pkeys]", "[[outputs.tcp]]"} {
			assert.Contains(t, sample, part)
		}
		assert.Contains(t, rig.Run(t, 2, input+"backend.pkeys.eternet = true", "-once").Stderr(), `did you mean "ethernet"?`)
		assert.Contains(t, rig.Run(t, 2, input+"[[outputs.tcp]]\naddr_ess = ''", "-once").Stderr(), `did you mean "address"?`)
	})
}
