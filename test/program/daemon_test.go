//go:build linux

package program

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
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

const (
	fast    = "[agent]\ninterval = '20ms'\n"
	slow    = "[agent]\ninterval = '1d'\nround_interval = false\n"
	perPoll = "rdma_collector,"
)

func fileOutput(path string) string { return fmt.Sprintf("[[outputs.file]]\nfiles = [%q]\n", path) }

func TestPollsAtOnceAndEndsOnASignal(t *testing.T) {
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGINT} {
		p := rig.Command(t, slow+rig.NewTree(t, 1).Input()).Start()
		p.AwaitOutput(perPoll)
		assert.Equal(t, 0, p.Stop(signal))
		assert.Equal(t, 1, strings.Count(p.Stdout(), perPoll))
	}
}

func TestFollowsACounter(t *testing.T) {
	tree := rig.NewTree(t, 1)
	p := rig.Command(t, fast+tree.Input()).Start()
	p.AwaitOutput("rx_bytes=4000i")
	tree.Set("mlx5_0/ports/1/counters/port_rcv_data", "1500")
	p.AwaitOutput("rx_bytes=6000i")
	p.AwaitMore(5, perPoll)
	require.Equal(t, 0, p.Stop(syscall.SIGTERM))
	assert.Len(t, rig.Times(rig.Parse(t, p.Stdout())), strings.Count(p.Stdout(), perPoll))
}

func TestEndsOnASignalWhileADeviceHangs(t *testing.T) {
	tree := rig.NewTree(t, 1)
	tree.Hang("mlx5_0/ports/1/counters/port_rcv_data")
	p := rig.Command(t, tree.Input()+"timeout = '1h'").Start()
	p.AwaitLog("polling every")
	assert.Equal(t, 0, p.Stop(syscall.SIGTERM))
}

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() {
		r.Close()
		w.Close()
	})
	return r, w
}

func TestClosedPipeEndsItQuietly(t *testing.T) {
	r, w := pipe(t)
	p := rig.Command(t, fast+"quiet = true\n"+rig.NewTree(t, 1).Input())
	p.Cmd.Stdout = w
	p.Start()
	_, err := bufio.NewReader(r).ReadString('\n')
	require.NoError(t, err)
	r.Close()
	assert.Equal(t, 0, p.Wait())
	assert.Empty(t, p.Stderr())
}

func countIn(path, text string) int {
	data, _ := os.ReadFile(path)
	return strings.Count(string(data), text)
}

func TestFullAndStalledFilesHoldUpNoOtherOutput(t *testing.T) {
	_, unread := pipe(t)
	path := filepath.Join(t.TempDir(), "out")
	p := rig.Command(t, fast+rig.NewTree(t, 8).Input()+fileOutput("stdout")+fileOutput("/dev/full")+fileOutput(path))
	p.Cmd.Stdout = unread
	p.Start().AwaitLog("a write has not returned")
	want := countIn(path, perPoll) + 10
	rig.Await(t, "more polls", func() bool { return countIn(path, perPoll) >= want })
	assert.Equal(t, 1, p.Stop(syscall.SIGTERM))
	assert.Equal(t, 1, strings.Count(p.Stderr(), "no space left"))
}

func TestReload(t *testing.T) {
	input := rig.NewTree(t, 1).Input()
	p := rig.Command(t, slow+input).Start()
	p.AwaitOutput(perPoll)

	require.True(t, p.Reload(fast+"[global_tags]\nrun = 'second'\n"+input))
	p.AwaitMore(20, "run=second")
	for _, bad := range []string{"[agent", input + "vendor_tags = ['colour']", input + fileOutput("/dev/null/x"), input + "replay = 'x'"} {
		require.False(t, p.Reload(bad))
		p.AwaitMore(20, "run=second")
	}
	assert.Equal(t, 0, p.Stop(syscall.SIGTERM))
}

func TestReloadReopensFilesAndKeepsRates(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	config := slow + rig.NewTree(t, 1).Input() + "rates = true\n" + fileOutput(path)
	p := rig.Command(t, config).Start()
	rig.Await(t, "a poll", func() bool { return countIn(path, perPoll) == 1 })
	require.NoError(t, os.Rename(path, path+".1"))

	require.True(t, p.Reload(config))
	rig.Await(t, "a poll", func() bool { return countIn(path, perPoll) == 1 })
	assert.Equal(t, 0, countIn(path+".1", "rdma_rates"))
	assert.Equal(t, 1, countIn(path, "rdma_rates"))
}

func TestPrometheusAcrossReloads(t *testing.T) {
	first, second := servers.FreeAddress(t), servers.FreeAddress(t)
	base := slow + rig.NewTree(t, 1).Input()
	listen := func(address string) string {
		return base + fmt.Sprintf("[[outputs.prometheus]]\nlisten = %q\n", address)
	}
	scrape := func(address string) string {
		client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
		resp, err := client.Get("http://" + address + "/metrics")
		if err != nil {
			return ""
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		return string(body)
	}
	p := rig.Command(t, listen(first)).Start()
	rig.Await(t, "a scrape", func() bool { return strings.Contains(scrape(first), "rdma_traffic_") })

	require.True(t, p.Reload(listen(first)+"namedrop = ['rdma_traffic']"))
	assert.Contains(t, scrape(first), "rdma_port_")
	assert.NotContains(t, scrape(first), "rdma_traffic_")

	taken, err := net.Listen("tcp", second)
	require.NoError(t, err)
	require.False(t, p.Reload(listen(second)))
	assert.Contains(t, scrape(first), "rdma_port_")

	taken.Close()
	require.True(t, p.Reload(listen(second)))
	assert.Contains(t, scrape(second), "rdma_traffic_")
	assert.Empty(t, scrape(first))
}

func TestExecd(t *testing.T) {
	tree, path := rig.NewTree(t, 1), filepath.Join(t.TempDir(), "out")
	p := rig.Command(t, fast+"debug = true\n"+tree.Input()+"device_include = ['none']\n"+fileOutput(path), "-execd")
	stdin, err := p.Cmd.StdinPipe()
	require.NoError(t, err)
	p.Start()
	fmt.Fprintln(stdin)
	p.AwaitOutput(perPoll)
	require.False(t, p.Reload("[agent"))
	require.True(t, p.Reload(fast+tree.Input()))
	fmt.Fprint(stdin, strings.Repeat("x", 1<<20)+"\n\r\n")
	stdin.Close()

	assert.Equal(t, 0, p.Wait())
	assert.Equal(t, 3, strings.Count(p.Stdout(), perPoll))
	assert.Equal(t, 2, strings.Count(p.Stdout(), "rx_bytes=4000i"))
	assert.NotContains(t, p.Stdout(), "host=")
	assert.Regexp(t, `^([EWID]! .*\n)+$`, p.Stderr())
	assert.NoFileExists(t, path)

	assert.Regexp(t, `^E! .*agent.interval`, rig.Run(t, 2, "[agent]\ninterval = 0", "-execd").Stderr())
}
