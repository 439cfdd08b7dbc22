//go:build linux

package dist

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

func TestReadmeShipsWithoutRoot(t *testing.T) {
	root, db := testenv.Root(t), newDatabase(t)
	commands := matches(`(?m)^((?:.*\\\n)* *bin/rdmastat -config configs/influxdb.toml)`,
		testenv.Read(t, root+"/README.md"))
	require.Len(t, commands, 1)
	before, after, found := strings.Cut(commands[0], "http://localhost:8086")
	require.True(t, found)

	home := t.TempDir()
	run(t, "install", "-D", testenv.Binary(t), home+"/bin/rdmastat")
	run(t, "install", "-D", root+"/configs/influxdb.toml", home+"/configs/influxdb.toml")
	cmd := exec.Command("sh", "-c", before+db.URL+after+" -once")
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "HOST_SYS=" + home}
	if os.Geteuid() == 0 {
		const nobody = 65534
		require.NoError(t, os.Chmod(filepath.Dir(home), 0o755))
		run(t, "chown", "-R", "65534", home)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	output(t, cmd)
	assert.True(t, db.got("secret"))
	spools, _ := filepath.Glob(home + "/.local/state/rdmastat/influxdb_v2.*.spool")
	assert.Len(t, spools, 1)
}
