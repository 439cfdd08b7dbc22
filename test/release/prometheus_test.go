//go:build linux

package release

import (
	"bufio"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

var (
	typeLine  = regexp.MustCompile(`(?m)^# TYPE (\S+) (\w+)$`)
	labelName = regexp.MustCompile(`[{,](\w+)="`)
)

func TestPrometheusKeepsItsRouteFamiliesAndTypes(t *testing.T) {
	forEachRelease(t, func(t *testing.T, b baseline) {
		today := facts{}
		for _, recording := range append(b.recordings(t), withNativeAER(t)) {
			scrapeReplay(t, today, b.read(t, "everything.toml"), recording)
		}
		address := servers.FreeAddress(t)
		p := rig.Command(t, noDevices+startDatabase(t).outputV1()+prometheusOutput(address)).Start()
		rig.Await(t, "the first poll at /metrics", func() bool { return today.addScrape(t, address) })
		p.Stop(unix.SIGTERM)
		b.hold(t, "prometheus.txt", today)
	})
}

func prometheusOutput(address string) string {
	return fmt.Sprintf("[[outputs.prometheus]]\nlisten = %q\n", address)
}

// scrapeReplay scrapes once for each poll. A replay goes as fast as its outputs take it, so a
// pipe that is smaller than a poll holds it still meanwhile.
func scrapeReplay(t *testing.T, today facts, config, recording string) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	_, err = unix.FcntlInt(w.Fd(), unix.F_SETPIPE_SZ, os.Getpagesize())
	require.NoError(t, err)
	require.NoError(t, r.SetReadDeadline(time.Now().Add(rig.Patience)))

	address := servers.FreeAddress(t)
	config += "[[outputs.file]]\nfiles = ['stdout']\n" + prometheusOutput(address)
	p := rig.Command(t, config, "-replay", recording)
	p.Cmd.Stdout = w
	p.Start()
	w.Close()

	lines, seen := bufio.NewScanner(r), map[string]bool{}
	for lines.Scan() {
		line := lines.Text()
		timestamp := line[strings.LastIndexByte(line, ' ')+1:]
		if !seen[timestamp] {
			seen[timestamp] = true
			today.addScrape(t, address)
		}
	}
	require.NoError(t, lines.Err())
	require.Equal(t, 0, p.Wait())
}

// addScrape reports whether a poll was served, as none is before the first and after the last.
func (f facts) addScrape(t *testing.T, address string) bool {
	client := http.Client{Timeout: rig.Patience}
	response, err := client.Get("http://" + address + "/metrics")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	page := string(body)
	if err != nil || response.StatusCode == http.StatusServiceUnavailable {
		return false
	}
	require.Equal(t, http.StatusOK, response.StatusCode, "GET /metrics: %s", page)
	mediaType, _, err := mime.ParseMediaType(response.Header.Get("Content-Type"))
	require.NoError(t, err)
	f.add("/metrics", mediaType)
	for _, match := range typeLine.FindAllStringSubmatch(page, -1) {
		f.add(match[2], match[1])
	}
	f.add("label", captures(labelName, page)...)
	return strings.Contains(page, "\nrdma_collector_up{")
}
