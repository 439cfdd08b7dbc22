//go:build linux

package shipping

import (
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

func wholeLines(text string) string { return text[:strings.LastIndexByte(text, '\n')+1] }

func TestSpoolSurvives20Kills(t *testing.T) {
	const kills = 20
	db := servers.StartInfluxDB(t)
	config := "[agent]\ninterval = '5ms'\nflush_interval = '50ms'\n" + spool(t.TempDir()) + rig.NewTree(t, 1).Input() + witness + output(db.URL, "rdma")
	db.Stop()

	// Every poll is printed once it is in the spool, so only the one in flight can be in neither.
	var printed string
	r := rand.New(rand.NewPCG(7, 8))
	for i := range kills {
		p := rig.Command(t, config).Start()
		if i%4 == 0 { // while it starts, and may be creating or checking the spool
			time.Sleep(time.Duration(r.Int64N(int64(15 * time.Millisecond))))
		} else {
			p.AwaitOutput(perPoll)
			time.Sleep(time.Duration(r.Int64N(int64(100 * time.Millisecond))))
		}
		require.Equal(t, -1, p.Stop(syscall.SIGKILL))
		printed += wholeLines(p.Stdout())
	}

	db.Start()
	last := rig.Run(t, 0, config, "-once")
	want, got := rig.Parse(t, printed+last.Stdout()), stored(db, "rdma")
	requireAllIn(t, want, got)
	polls := len(rig.Times(got))
	assert.LessOrEqual(t, polls, len(rig.Times(want))+kills)
	got = slices.DeleteFunc(got, func(p rig.Point) bool { return p.Name == "rdma_build" }) // -once has none
	assert.Len(t, got, polls*len(rig.Parse(t, last.Stdout())), "every poll is whole")
	t.Logf("%d polls arrived, %d of them printed", polls, len(rig.Times(want)))
}

func TestDaemonRidesOutARestartOfTheDatabase(t *testing.T) {
	db := servers.StartInfluxDB(t)
	p := rig.Command(t, fast+rig.NewTree(t, 1).Input()+witness+output(db.URL, "rdma")).Start()
	p.AwaitLog("created database")
	db.Stop()
	p.AwaitLog("cannot write")
	db.Start()
	p.AwaitLog("writing again")
	p.AwaitMore(2, perPoll)
	require.Equal(t, 0, p.Stop(syscall.SIGTERM))
	requireSame(t, rig.Parse(t, p.Stdout()), stored(db, "rdma"))

	last := db.Query("rdma", "SELECT * FROM rdma_output WHERE output = 'influxdb' ORDER BY time DESC LIMIT 1")[0]
	assert.Positive(t, last.Int("retries"))
	assert.Positive(t, last.Int("written"))
	assert.Zero(t, last.Int("dropped")+last.Int("rejected"))
}

func TestSpoolAtStart(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "influxdb.spool"), []byte("garbage"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "old.spool"), nil, 0o600))
	config := fast + spool(dir) + rig.NewTree(t, 1).Input() + witness + output("http://"+servers.FreeAddress(t), "rdma")
	first := rig.Command(t, config).Start()
	first.AwaitOutput(perPoll)
	first.AwaitLog("is damaged")
	first.AwaitLog("old.spool belongs to no output")

	second := rig.Command(t, config).Start()
	second.AwaitLog("influxdb.spool: another process holds its lock")
	second.AwaitOutput("spool_failing=1i")
	second.Stop(syscall.SIGKILL)
	assert.Equal(t, 0, first.Stop(syscall.SIGTERM))
	assert.Contains(t, first.Stderr(), "wait in the spool")
}

func TestFullDiskUnderTheSpoolStopsNoDelivery(t *testing.T) {
	var db scripted
	url := db.start(t, func(w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) })
	p := rig.Command(t, fast+spool(t.TempDir())+"metric_buffer_limit = 1000000\n"+rig.NewTree(t, 8).Input()+witness+db.output(url))
	p.Cmd.Path, p.Cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 128; exec "$@"`, "sh"}, p.Cmd.Args...)
	p.Start().AwaitLog("cannot write the spool")
	p.AwaitMore(3, perPoll)
	db.recover()
	require.Equal(t, 0, p.Stop(syscall.SIGTERM))
	requireSame(t, rig.Parse(t, p.Stdout()), rig.Parse(t, db.lines()))
}

func TestHungOutputDelaysNeitherPollsNorOthersNorTheEnd(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	defer close(release)
	var hung, good scripted
	config := fast + inMemory + rig.NewTree(t, 1).Input() + witness +
		hung.output(hung.start(t, func(http.ResponseWriter) { <-release })) + "alias = 'hung'\ntimeout = '1h'\n" +
		good.output(good.start(t, nil)) + "alias = 'good'\nnamepass = ['rdma_port', 'rdma_buffer']\n"
	p := rig.Command(t, config).Start()
	rig.Await(t, "the good output", func() bool { return strings.Count(good.lines(), "rdma_port,") >= 20 })

	assert.Equal(t, 1, p.Stop(syscall.SIGTERM))
	assert.Regexp(t, `influxdb_v2::hung\] \d+ points could not be delivered and are lost`, p.Stderr())
	requireSame(t, rig.Parse(t, p.Stdout(), "rdma_port", "rdma_buffer"), rig.Parse(t, good.lines()))
}

func TestAReloadDoesNotWaitForTheLastWritesOfARemovedOutput(t *testing.T) {
	var db scripted
	url := db.start(t, func(w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) })
	rest := fast + inMemory + rig.NewTree(t, 1).Input() + witness
	p := rig.Command(t, rest+db.output(url)).Start()
	p.AwaitOutput(perPoll)
	buffered := p.Stdout()
	require.True(t, p.Reload(rest))
	require.True(t, p.Reload(rest))
	db.recover()
	require.Equal(t, 0, p.Stop(syscall.SIGTERM))
	assert.NotContains(t, p.Stderr(), "are lost")
	assert.Contains(t, db.lines(), wholeLines(buffered))
}

func TestOnceFailsWithoutADatabase(t *testing.T) {
	t.Parallel()
	p := rig.Run(t, 1, rig.NewTree(t, 1).Input()+witness+output("http://"+servers.FreeAddress(t), "rdma"), "-once")
	assert.Contains(t, p.Stderr(), "connection refused")
	assert.Contains(t, p.Stdout(), "rx_bytes=4000i")
}

func TestOnceHonoursRetryAfter(t *testing.T) {
	t.Parallel()
	var db scripted
	url := db.start(t, func(w http.ResponseWriter) {
		db.recover()
		w.Header().Set("Retry-After", "2")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	p := rig.Command(t, rig.NewTree(t, 1).Input()+witness+db.output(url), "-once")
	start := time.Now()
	require.Equal(t, 0, p.Start().Wait())
	assert.GreaterOrEqual(t, time.Since(start), 2*time.Second)
	assert.Equal(t, p.Stdout(), db.lines())
}

func TestOneBadLineOfABatchThatV2RefusesWhole(t *testing.T) {
	db := scripted{refuse: "rdma_port,device=mlx5_2"}
	p := rig.Run(t, 1, rig.NewTree(t, 4).Input()+witness+db.output(db.start(t, nil)), "-once")
	assert.Regexp(t, `1 points were rejected: .*400 Bad Request: unable to parse`, p.Stderr())
	lines := slices.DeleteFunc(strings.SplitAfter(p.Stdout(), "\n"), func(line string) bool { return strings.HasPrefix(line, db.refuse) })
	assert.Equal(t, distinct(strings.Join(lines, "")), distinct(db.lines()))
}

func TestPlainHTTPToATLSPortLosesNothing(t *testing.T) {
	s := httptest.NewUnstartedServer(nil)
	s.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	s.StartTLS()
	defer s.Close()
	p := rig.Run(t, 1, "[agent]\n"+spool(t.TempDir())+rig.NewTree(t, 1).Input()+output("http://"+s.Listener.Addr().String(), "rdma"), "-once")
	assert.Contains(t, p.Stderr(), "wait in the spool")
	assert.NotContains(t, p.Stderr(), "rejected")
}

func TestMemoryStaysLevelThroughALongOutage(t *testing.T) {
	// Each holds over 2 MB of lines, so keeping what is dropped would add 20 MB.
	for name, buffer := range map[string]string{
		"memory": inMemory + "metric_buffer_limit = 5000\n",
		"disk":   spool(t.TempDir()) + "buffer_max_bytes = '256KiB'\n",
	} {
		t.Run(name, func(t *testing.T) {
			p := rig.Command(t, "[agent]\ninterval = '5ms'\nflush_interval = '50ms'\n"+buffer+rig.NewTree(t, 32).Input()+
				output("http://"+servers.FreeAddress(t), "rdma")+witness+"namepass = ['rdma_output', 'rdma_buffer']").Start()
			peakAfter := func(buffers int64) (kB int) {
				rig.Await(t, "the outage", func() bool {
					printed := wholeLines(p.Stdout())
					latest := rig.Parse(t, printed[max(strings.LastIndex(printed, "rdma_output"), 0):])
					return len(latest) == 2 && latest[0].Fields["dropped"].(int64) > buffers*latest[1].Fields["points"].(int64)
				})
				status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Cmd.Process.Pid))
				require.NoError(t, err)
				_, peak, _ := strings.Cut(string(status), "VmHWM:")
				_, err = fmt.Sscan(peak, &kB)
				require.NoError(t, err)
				return kB
			}
			early, late := peakAfter(3), peakAfter(13)
			t.Logf("peak resident memory: %d kB, then %d kB", early, late)
			assert.Less(t, late-early, 5000)
			assert.Contains(t, p.Stderr(), "oldest points")
		})
	}
}

// scripted stands in for InfluxDB 2.x, where it does what no server at hand does.
type scripted struct {
	refuse string // a batch that holds this is refused whole

	mu      sync.Mutex
	trouble func(http.ResponseWriter)
	stored  strings.Builder
}

// start returns the URL of a server that answers with trouble, if not nil, until it recovers.
func (s *scripted) start(t *testing.T, trouble func(http.ResponseWriter)) string {
	s.trouble = trouble
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	return server.URL
}

func (*scripted) output(url string) string {
	return fmt.Sprintf("[[outputs.influxdb_v2]]\nurls = [%q]\nbucket = 'rdma'\ncontent_encoding = 'identity'\n", url)
}

func (s *scripted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	s.mu.Lock()
	trouble := s.trouble
	refused := err != nil || s.refuse != "" && strings.Contains(string(body), s.refuse)
	if trouble == nil && !refused {
		s.stored.Write(body)
	}
	s.mu.Unlock()
	switch {
	case trouble != nil:
		trouble(w)
	case refused:
		http.Error(w, `{"code":"invalid","message":"unable to parse a line"}`, http.StatusBadRequest)
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

func (s *scripted) recover() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trouble = nil
}

func (s *scripted) lines() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stored.String()
}
