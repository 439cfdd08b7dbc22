//go:build linux

package shipping

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/test/internal/rig"
)

// spoolOutage is a spool, and a database that is down until it recovers.
type spoolOutage struct {
	db          scripted
	dir, config string
}

func startSpoolOutage(t *testing.T) *spoolOutage {
	o := &spoolOutage{dir: filepath.Join(t.TempDir(), "state")}
	url := o.db.start(t, func(w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) })
	o.config = fast + spool(o.dir) + rig.NewTree(t, 1).Input() + witness + o.db.output(url)
	return o
}

// undelivered returns the printed lines that the database lacks.
func (o *spoolOutage) undelivered(printed string) (missing []string) {
	stored := o.db.lines()
	for line := range strings.Lines(wholeLines(printed)) {
		if !strings.Contains(stored, line) {
			missing = append(missing, line)
		}
	}
	return missing
}

// withoutRoom makes every write to a file fail.
func withoutRoom(p *rig.Process) *rig.Process {
	p.Cmd.Path, p.Cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 0; exec "$@"`, "sh"}, p.Cmd.Args...)
	return p
}

func TestDiskRecoversAndThenAKill(t *testing.T) {
	o := startSpoolOutage(t)
	p := rig.Command(t, o.config).Start()
	p.AwaitOutput(perPoll)
	var room unix.Rlimit
	require.NoError(t, unix.Prlimit(p.Cmd.Process.Pid, unix.RLIMIT_FSIZE, nil, &room))
	require.NoError(t, unix.Prlimit(p.Cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Max: room.Max}, nil))
	p.AwaitLog("cannot write the spool")
	p.AwaitMore(3, perPoll)
	require.NoError(t, unix.Prlimit(p.Cmd.Process.Pid, unix.RLIMIT_FSIZE, &room, nil))
	p.AwaitLog("the spool can be written again")
	p.Stop(syscall.SIGKILL)

	o.db.recover()
	rig.Run(t, 0, o.config, "-once")
	assert.Empty(t, o.undelivered(p.Stdout()))
}

func TestFlippedBitOnAFullDiskCostsOnePollAndSaysSo(t *testing.T) {
	o := startSpoolOutage(t)
	first := rig.Command(t, o.config).Start()
	first.AwaitMore(5, perPoll)
	require.Equal(t, 0, first.Stop(syscall.SIGTERM))
	segments, err := filepath.Glob(filepath.Join(o.dir, "*.spool", "*.seg"))
	require.NoError(t, err)
	require.Len(t, segments, 1)
	data, err := os.ReadFile(segments[0])
	require.NoError(t, err)
	data[100] ^= 1
	require.NoError(t, os.WriteFile(segments[0], data, 0o600))

	o.db.recover()
	p := withoutRoom(rig.Command(t, o.config, "-once")).Start()
	assert.Equal(t, 1, p.Wait())
	missing := o.undelivered(first.Stdout() + p.Stdout())
	assert.Len(t, rig.Times(rig.Parse(t, strings.Join(missing, ""))), 1)
	assert.Contains(t, p.Stderr(), fmt.Sprintf("is damaged: %d points are lost", len(missing)))
	assert.NotContains(t, p.Stderr(), "oldest points", "no limit had a part in it")
}

func TestOverflowBesideAFullDiskNamesTheLimitOfMemory(t *testing.T) {
	o := startSpoolOutage(t)
	p := rig.Command(t, strings.Replace(o.config, "[agent]", "[agent]\nmetric_buffer_limit = 20", 1)).Start()
	p.AwaitOutput(perPoll)
	require.NoError(t, unix.Prlimit(p.Cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil))
	p.AwaitLog("fix the spool's disk, or raise metric_buffer_limit")
	p.Stop(syscall.SIGKILL)
	assert.NotContains(t, p.Stderr(), "buffer_max_bytes")
}

func TestOnlyAReloadThatChangesTheSpoolsReadsTheirFolder(t *testing.T) {
	o := startSpoolOutage(t)
	o.db.recover()
	require.NoError(t, os.MkdirAll(filepath.Join(o.dir, "stray.spool"), 0o700))
	p := rig.Command(t, o.config).Start()
	p.AwaitOutput(perPoll)
	const warning = "stray.spool belongs to no output"
	require.True(t, p.Reload(o.config))
	assert.Equal(t, 1, strings.Count(p.Stderr(), warning))
	require.True(t, p.Reload(o.config+"alias = 'renamed'\n"))
	assert.Equal(t, 2, strings.Count(p.Stderr(), warning))
	assert.Equal(t, 0, p.Stop(syscall.SIGTERM))
}

func TestFormat1IsSentFromAFullDisk(t *testing.T) {
	o := startSpoolOutage(t)
	archive, err := zip.OpenReader("../release/testdata/823abb5/spool.zip")
	require.NoError(t, err)
	defer archive.Close()
	old, err := fs.ReadFile(archive, "buffer/influxdb.spool")
	require.NoError(t, err)
	spooled, err := fs.ReadFile(archive, "lines")
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(o.dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(o.dir, "influxdb_v2.spool"), old, 0o600))

	o.db.recover()
	p := withoutRoom(rig.Command(t, o.config, "-once")).Start()
	assert.Equal(t, 0, p.Wait(), p.Stderr())
	assert.Equal(t, p.Stdout()+string(spooled), o.db.lines())
}

func TestDeletedSpoolFolderLosesNothing(t *testing.T) {
	o := startSpoolOutage(t)
	p := rig.Command(t, o.config).Start()
	p.AwaitMore(3, perPoll)
	// Unlike deleting in place, this cannot fail because the folder has been made again meanwhile.
	require.NoError(t, os.Rename(o.dir, o.dir+".gone"))
	require.NoError(t, os.RemoveAll(o.dir+".gone"))
	p.AwaitLog("was deleted")
	p.AwaitMore(2, perPoll)
	p.Stop(syscall.SIGKILL)

	o.db.recover()
	rig.Run(t, 0, o.config, "-once")
	assert.Empty(t, o.undelivered(p.Stdout()))
}

func TestPollLargerThanTheBufferArrivesWhole(t *testing.T) {
	var db scripted
	config := "[agent]\ninterval = '1h'\nmetric_batch_size = 5\nmetric_buffer_limit = 10\n" + inMemory +
		rig.NewTree(t, 8).Input() + witness + db.output(db.start(t, nil))
	p := rig.Command(t, config).Start()
	p.AwaitOutput("rdma_buffer")
	require.Equal(t, 0, p.Stop(syscall.SIGTERM))
	assert.Greater(t, strings.Count(p.Stdout(), "\n"), 30)
	assert.Equal(t, p.Stdout(), db.lines())
}
