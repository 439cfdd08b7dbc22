package oncall_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/recording"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

const (
	red, yellow, magenta = "31", "33", "35"
	// anyColour matches the SGR parameters that set one.
	anyColour = `\x1b\[([0-9]+;)*([349][0-8]|10[0-7])[;:m]`
)

// showSynthetic plays the synthetic recording to its end.
func showSynthetic(t *testing.T, width, height int, env ...string) *terminal {
	term := newTerminal(t, width, height, env, "top", "-replay", syntheticPath(t), "-interval", "10ms")
	term.await("ENDED")
	return term
}

// record returns the path of a recording of a staged host.
func record(t *testing.T, h *fakehost.Host, polls int) string {
	file, err := os.Create(filepath.Join(t.TempDir(), "host.rec"))
	require.NoError(t, err)
	defer file.Close()
	recorder := recording.NewRecorder(h, file)
	poller := polltest.New(t, recorder, `timeout = "1m"`)
	for range polls {
		poller.Next()
		h.Advance(time.Second)
	}
	require.NoError(t, recorder.Close())
	return file.Name()
}

func TestTopLooksAsTheManualShows(t *testing.T) {
	term := showSynthetic(t, 80, 24)
	term.press("Down", "Down")
	assert.Contains(t, manual(t), "\n"+term.await("mlx5_2/1:"))

	// The last step's numbers, from internal/testing/synthetic.
	coloured := term.capture("-e")
	for colour, text := range map[string]string{red: " 15 ", yellow: "712k", magenta: "860"} {
		assert.Regexp(t, `\x1b\[`+colour+`m(\x1b\[49m)? *`+text, coloured)
	}
	term.press("q")
	assert.NotContains(t, term.await("status 0"), "PORT", "the screen is given back")
}

func TestTopWithoutColourOrUnicode(t *testing.T) {
	require.Regexp(t, anyColour, "\x1b[1;31m")
	term := showSynthetic(t, 80, 24, "NO_COLOR=1", "LC_ALL=C")
	screen := term.capture("-e")
	assert.NotRegexp(t, anyColour, screen)
	assert.Regexp(t, `\x1b\[1m +15 `, screen, "errors still stand out")
	assert.Regexp(t, `mlx5_0/1 +ACTIVE +400G [_.=+*%#-]{5,} +245G`, term.capture())
}

func TestTopKeys(t *testing.T) {
	term := showSynthetic(t, 80, 24)
	term.press("S", "S", "S", "S", "S") // from PORT backwards
	assert.Regexp(t, `PAU%\nmlx5_2/1 `, term.await("by ERR/s"))
	term.press("r")
	assert.Regexp(t, `\nmlx5_2/1 .*\nusnic_0/1 `, term.await("by ERR/s reversed"), "what is missing stays last")

	term.press("/", "mlx5_4", "Enter")
	screen := term.await("Filter: mlx5_4   Esc")
	assert.Contains(t, screen, "ckpt-sync")
	assert.NotContains(t, screen, "mlx5_0")

	term.press("Enter", "/", "pause", "Enter")
	assert.Regexp(t, `pause ens4np0 +priority 3 pause tx_frames +[0-9]+ +860\n`, term.await("Filter: pause   Esc"))
	term.press("Enter")
	term.await("Filter: mlx5_4")
	term.press("Escape")
	term.await("Ports 7")

	term.press("Tab", "s", "s")
	assert.Regexp(t, `MEMORY\ntrain +41202 `, term.await("by QPERR"))
	term.press("?")
	term.await("a kernel module")
	term.press("x")
	term.await("Owners")

	term.tmux("resize-window", "-x", "160", "-y", "40")
	assert.Regexp(t, `mlx5_4/1 +ens4np0 +ACTIVE +400G +[▁-█]{19} +229G +57 `, term.await("NETDEV"))
	term.press("C-c")
	term.await("status 0")
}

func TestTopScrollsThrough256Devices(t *testing.T) {
	h := fakehost.New(t.TempDir())
	for i := range 256 {
		h.Add(fmt.Sprint("dev", i), fakehost.Card{LinkLayer: "InfiniBand", Rate: "100 Gb/sec (4X EDR)"}).SetObjects(fakehost.QPs, fakehost.GSI(1))
	}
	term := newTerminal(t, 80, 24, nil, "top", "-replay", record(t, h, 1))
	assert.Regexp(t, `\ndev9/1 .*\ndev10/1 `, term.await("Ports 1-12 of 256"))
	seen := map[string]bool{}
	for page := 0; len(seen) < 256; page++ {
		require.Less(t, page, 23)
		screen := term.await(fmt.Sprintf("dev%d/1:", min(12*page, 255)))
		for _, name := range regexp.MustCompile(`dev[0-9]+/1 `).FindAllString(screen, -1) {
			seen[name] = true
		}
		term.press("NPage")
	}
	term.press("Home", "Tab", "End")
	assert.Contains(t, term.await("Owners 252-256 of 256"), "Ports 1-12 of 256")
}

func TestTopShowsControlCharactersHarmlessly(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.AddProcess(70, "\x1b]2;x\a\r\u202e", "/")
	h.Add("a\x1b[2Jb", fakehost.MLX5()).SetObjects(fakehost.QPs, fakehost.RC(9, 1, 6).With(fakehost.Thread(70)))
	path := record(t, h, 1)

	term := newTerminal(t, 100, 24, nil, "top", "-replay", path)
	assert.Regexp(t, `%1B\]2;x%07%0D%E2%80%AE +70 user1 +- +a%1B\[2Jb +- +1 +1 `, term.await("ENDED"))
	assert.NotEqual(t, "x\n", term.tmux("display-message", "-p", "#{pane_title}"))

	for command, status := range map[string]int{"top": 0, "check": 1, "doctor": 0} {
		printed := rig.Run(t, status, "", command, "-replay", path).Stdout()
		assert.Contains(t, printed, "a%1B[2Jb")
		assert.Regexp(t, `^[ -~\n]*$`, printed)
	}
}

func TestTopPausesALiveHost(t *testing.T) {
	h := fakehost.New(t.TempDir())
	d := h.Add("mlx5_0", fakehost.MLX5())
	term := newTerminal(t, 80, 24, []string{"HOST_SYS=" + h.Root + "/sys"}, "top", "-interval", "20ms")
	assert.NotContains(t, term.await("mlx5_0/1 ACTIVE"), "RECORDING")
	term.press("p")
	frozen := term.await("PAUSED")
	d.Rename("mlx5_7")
	time.Sleep(200 * time.Millisecond)
	assert.Equal(t, frozen, term.capture())
	term.press("p")
	term.await("mlx5_7/1 ACTIVE")
}

func TestTopKeysWorkWhileADeviceHangs(t *testing.T) {
	h := fakehost.New(t.TempDir())
	counter := h.Add("mlx5_0", fakehost.MLX5()).Path("ports/1/counters/symbol_error")
	h.Remove(counter)
	require.NoError(t, syscall.Mkfifo(h.Root+counter, 0o600))
	config := filepath.Join(t.TempDir(), "rdmastat.toml")
	require.NoError(t, os.WriteFile(config, []byte("[[inputs.rdmastat]]\ntimeout = '1h'"), 0o600))
	term := newTerminal(t, 80, 24, []string{"HOST_SYS=" + h.Root + "/sys"}, "top", "-config", config)
	term.await("reading the devices")
	term.press("q")
	term.await("status 0")
}

func TestTopPiped(t *testing.T) {
	p := rig.Run(t, 0, "[agent]\nhostname = 'real'\n[[inputs.rdmastat]]\nvendor_tags = []\nbackend.nldev.owner_tags = []",
		"top", "-replay", syntheticPath(t), "-interval", "10ms")
	assert.Equal(t, 19, strings.Count(p.Stdout(), " synthetic-gpu01 (synthetic recording): 7 ports"), "a table for each interval")
	assert.Contains(t, p.Stderr(), "synthetic")
	assert.Regexp(t, `^[ -~\n]*$`, p.Stdout())
	assert.Regexp(t, `mlx5_4/1 +ens4np0 +ACTIVE +400G +229G +57 +6.92G +2 +6.99M +211k +0 +9.32k +860 +0 +4.3\n`, p.Stdout())
	assert.Regexp(t, `usnic_0/1 +enp94s0 +ACTIVE +40G( +-){11}\n`, p.Stdout())
	assert.Regexp(t, `train +41202 user1 8812 mlx5_2 +240Gb +12 +2 +2 +2 +20Gi\n`, p.Stdout())

	demo := rig.Run(t, 0, "", "top", "-demo", "-count", "2", "-interval", "10ms").Stdout()
	assert.Len(t, regexp.MustCompile(`rxe0/1 +net0 +ACTIVE( +-){5} +[0-9]`).FindAllString(demo, -1), 2, "rxe counts packets and no bytes")
	assert.Regexp(t, `\nall \(3\) +- - +4217 +rxe0 +[0-9.]+k?p `, demo, "the job has that device to itself")
}

func TestTopJSON(t *testing.T) {
	lines := strings.Split(rig.Run(t, 0, "", "top", "-json", "-replay", syntheticPath(t), "-interval", "10ms").Stdout(), "\n")
	require.Len(t, lines, 19+1)
	var last struct {
		Host, Status  string
		Synthetic     bool
		Ports, Owners []map[string]any
	}
	require.NoError(t, json.Unmarshal([]byte(lines[18]), &last))
	assert.Equal(t, "synthetic-gpu01 WARNING true", fmt.Sprint(last.Host, " ", last.Status, " ", last.Synthetic))
	require.Len(t, last.Ports, 7)
	assert.Subset(t, last.Ports[2], map[string]any{"device": "mlx5_2", "port": 1.0, "errors_per_second": 15.0})
	assert.InEpsilon(t, 229e9/8, last.Ports[4]["rx_bytes_per_second"], 0.005)
	assert.NotContains(t, last.Ports[6], "rx_bytes_per_second", "usNIC counts none")
	i := slices.IndexFunc(last.Owners, func(o map[string]any) bool { return o["pid"] == 41202.0 })
	require.GreaterOrEqual(t, i, 0)
	assert.Subset(t, last.Owners[i], map[string]any{"device": "mlx5_2", "type": "process", "job": "8812", "qp_err": 2.0})

	term := newTerminal(t, 80, 200, nil, "top", "-json", "-demo", "-count", "1", "-interval", "10ms")
	assert.Contains(t, term.await("status 0"), `{"host":"demo"`, "also on a terminal")
}

func TestTopEndsQuietlyOnAClosedPipe(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer w.Close()
	require.NoError(t, r.Close())
	p := rig.Command(t, "", "top", "-demo", "-interval", "10ms")
	p.Cmd.Stdout = w
	assert.Equal(t, 0, p.Start().Wait())
}

func TestCheckGivesItsOwnFailureAsAVerdict(t *testing.T) {
	assert.Regexp(t, `^RDMA UNKNOWN.*no verdict.*\n.*no-such-file`, rig.Run(t, 3, "", "check", "-replay", "no-such-file").Stdout())
	assert.Contains(t, rig.Run(t, 3, "", "check", "-json", "-replay", "no-such-file").Stdout(), `"status":"UNKNOWN"`)
}

func TestTopKeepsTheRecordedPace(t *testing.T) {
	path := record(t, fakehost.New(t.TempDir()), 2)
	began := time.Now()
	assert.Contains(t, rig.Run(t, 0, "", "top", "-replay", path).Stdout(), "no RDMA device is visible")
	assert.GreaterOrEqual(t, time.Since(began), time.Second)
}
