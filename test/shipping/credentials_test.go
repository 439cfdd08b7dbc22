//go:build linux

package shipping

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

func TestAReloadRefusesWhatIsNoCredentialAndLosesNothing(t *testing.T) {
	fifo, huge := filepath.Join(t.TempDir(), "fifo"), filepath.Join(t.TempDir(), "huge")
	require.NoError(t, syscall.Mkfifo(fifo, 0o600))
	require.NoError(t, os.WriteFile(huge, nil, 0o600))
	require.NoError(t, os.Truncate(huge, 4<<30))

	var db scripted
	base := fast + rig.NewTree(t, 1).Input() + witness + db.output(db.start(t, nil))
	p := rig.Command(t, base).Start()
	p.AwaitOutput(perPoll)
	const pair = "tls_cert = 'PATH'\ntls_key = 'PATH'"
	prometheus := fmt.Sprintf("[[outputs.prometheus]]\nlisten = %q\n", servers.FreeAddress(t))
	for keys, name := range map[string]string{
		"token_file = 'PATH'": "influxdb_v2.token_file",
		"tls_ca = 'PATH'":     "influxdb_v2.tls_ca",
		pair:                  "influxdb_v2.tls_cert",
		prometheus + pair:     "prometheus.tls_cert",
	} {
		for _, path := range []string{"/dev/zero", fifo, huge} {
			require.False(t, p.Reload(base+strings.ReplaceAll(keys, "PATH", path)))
			p.AwaitLog(name + ": " + path + " is ")
		}
	}
	require.Equal(t, 0, p.Stop(syscall.SIGTERM))
	assert.Equal(t, p.Stdout(), db.lines())
}
