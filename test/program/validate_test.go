//go:build linux

package program

import (
	"fmt"
	"net"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/test/internal/rig"
)

func TestTestConfigTouchesNothing(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	dir, tree := t.TempDir(), rig.NewTree(t, 1)
	config := fmt.Sprintf(`[agent]
buffer_strategy = "disk"
buffer_directory = "%[1]s/spools"
%[3]s
health.state_file = "%[1]s/health"
[[outputs.file]]
files = ["%[1]s/points"]
[[outputs.influxdb]]
urls = ["http://%[2]s"]
database = "rdma"
[[outputs.prometheus]]
listen = "%[2]s"
`, dir, taken.Addr(), tree.Input())

	p := rig.Run(t, 0, config, "-test-config")
	assert.Empty(t, p.Stdout()+p.Stderr())
	written, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, written)

	// The port may come free, so it is no fault of the configuration.
	assert.Contains(t, rig.Run(t, 2, config, "-bad-config-status", "78").Stderr(), "address already in use")
}

func TestWrongConfigurationHasItsOwnStatus(t *testing.T) {
	const output = "[[outputs.influxdb_v2]]\nurls = ['http://127.0.0.1:1']\nbucket = 'rdma'\n"
	for want, config := range map[string]string{
		"intervall":        "[agent]\nintervall = '1s'\n",
		"backends":         "[[inputs.rdmastat]]\nbackends = ['none']\n",
		"listen: missing":  "[[outputs.prometheus]]\n",
		"TOKEN is not set": output + "token = '${TOKEN}'\n",
		"token_file":       output + "token_file = '" + t.TempDir() + "/missing'\n",
	} {
		assert.Contains(t, rig.Run(t, 2, config, "-test-config").Stderr(), want)
		assert.Contains(t, rig.Run(t, 78, config, "-bad-config-status", "78").Stderr(), want)
	}
	assert.Contains(t, rig.Run(t, 2, "\n", "-test-config").Stderr(), "is empty")
	assert.Contains(t, rig.Run(t, 2, "", "-test-config").Stderr(), "name it with -config")
	assert.Contains(t, rig.Run(t, 2, "", "-bad-config-status", "0").Stderr(), "from 1 to 125")
}
