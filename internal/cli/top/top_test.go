package top

import (
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clipperhouse/displaywidth"
	"github.com/gdamore/tcell/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/cli/figure"
	"github.com/rdmastat/rdmastat/internal/health"
	"github.com/rdmastat/rdmastat/internal/monitor"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
	"github.com/rdmastat/rdmastat/internal/testing/polltest"
)

func TestShort(t *testing.T) {
	for v, want := range map[float64]string{
		0: "0", 0.001: "<0.01", 0.5: "0.5", 7: "7", 9.996: "10", 100: "100", 999.4: "999", 999.5: "1k",
		1234: "1.23k", 56e9: "56G", 2.5e9: "2.5G", 123456789: "123M", math.MaxInt64: "9.22E",
	} {
		assert.Equal(t, want, figure.Short(v))
	}
	assert.Equal(t, "-", figure.Short(math.NaN()))
	assert.Equal(t, "1.5Gi", figure.Size(3<<29))
}

func TestGraph(t *testing.T) {
	shares := []float64{0, 0.0001, math.NaN(), 0.5, 1}
	assert.Equal(t, "  ▁▂ ▅█", figure.Graph(shares, 7))
	assert.Equal(t, "▅█", figure.Graph(shares, 2))
}

// watcher takes frames of a staged host, two seconds apart.
type watcher struct {
	*fakehost.Host
	poller *polltest.Poller
	last   *frame
}

func watch(t *testing.T, config string) *watcher {
	h := fakehost.New(t.TempDir())
	opts := monitor.Options{Host: h, Unabridged: true}
	return &watcher{Host: h, poller: polltest.NewJudged(t, opts, health.DefaultConfig(), config)}
}

func (w *watcher) next() *frame {
	w.last = newFrame(w.poller.Next().Frame, w.last)
	w.Advance(2 * time.Second)
	return w.last
}

// row polls, and returns a port's cells by their titles.
func (w *watcher) row(name string) map[string]span {
	cells, t := map[string]span{}, w.next().portTable(false, true)
	for _, r := range t.rows {
		for i, c := range r.cells {
			if r.key == name {
				cells[t.columns[i].title] = c.span
			}
		}
	}
	return cells
}

func TestRates(t *testing.T) {
	w := watch(t, "")
	d := w.Add("mlx5_0", fakehost.MLX5RoCE("eth0"))
	w.SetEthtool("eth0", map[string]uint64{"rx_prio3_pause": 0, "tx_prio3_pause": 0, "tx_prio3_pause_duration": 0})
	missing := span{"-", faint}
	first := w.row("mlx5_0/1")
	for _, title := range []string{"RXb/s", "TXp/s", "ERR/s", "CNG/s", "PAU/s"} {
		assert.Equal(t, missing, first[title], title)
	}

	for file, value := range map[string]int64{
		"counters/port_rcv_data": 6.25e9, "counters/port_xmit_data": 1000, "counters/port_rcv_packets": 4e6, "counters/port_xmit_packets": 10,
		"counters/symbol_error": 6, "hw_counters/packet_seq_err": 2, "hw_counters/np_cnp_sent": 3000,
	} {
		d.Set("ports/1/"+file, value)
	}
	w.SetEthtool("eth0", map[string]uint64{"rx_prio3_pause": 10, "tx_prio3_pause": 30, "tx_prio3_pause_duration": 9999})
	assert.Equal(t, map[string]span{
		"PORT": {text: "mlx5_0/1"}, "NETDEV": {text: "eth0"}, "STATE": {"ACTIVE", warning}, "SPEED": {text: "400G"},
		"RXb/s": {text: "100G"}, "RX%": {text: "25"}, "TXb/s": {text: "16k"}, "TX%": {text: "0"}, "RXp/s": {text: "2M"}, "TXp/s": {text: "5"},
		"ERR/s": {"4", alarm}, "CNG/s": {"1.5k", warning}, "PAU/s": {"20", paused}, "WAIT/s": {text: "0"}, "PAU%": {"0.5", paused},
	}, w.row("mlx5_0/1"))

	d.Set("ports/1/counters/port_rcv_data", 0)
	d.Set("ports/1/counters/port_xmit_wait", 1<<32-1)
	third := w.row("mlx5_0/1")
	assert.Equal(t, missing, third["RXb/s"], "after a reset")
	assert.Equal(t, span{text: "0"}, third["ERR/s"], "old errors are not rising")
	assert.Equal(t, span{"sat", faint}, third["WAIT/s"], "congestion is no fault")
	rx, _ := w.last.ports[0].graphs()
	assert.Equal(t, " ▃ ", figure.Graph(rx, 3))
}

func TestStates(t *testing.T) {
	w := watch(t, "")
	d := w.Add("mlx5_0", fakehost.MLX5RoCE("eth0"))
	w.next()
	w.Write("/sys/class/net/eth0/carrier_down_count", 1)
	assert.Equal(t, span{"ACTIVE*", warning}, w.row("mlx5_0/1")["STATE"])
	assert.Equal(t, span{"ACTIVE*", warning}, w.row("mlx5_0/1")["STATE"])

	d.Set("ports/1/state", "1: DOWN")
	d.Set("ports/1/phys_state", "3: Disabled")
	assert.Equal(t, span{"Disabled*", warning}, w.row("mlx5_0/1")["STATE"])
	w.Advance(25 * time.Hour)
	assert.Equal(t, span{"Disabled", faint}, w.row("mlx5_0/1")["STATE"])
	d.Set("ports/1/counters/port_rcv_packets", 1)
	assert.Equal(t, span{"Disabled", alarm}, w.row("mlx5_0/1")["STATE"], "it was in use")
}

func TestADeviceThatNeverAnsweredShows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, "timeout = '20ms'")
		w.Add("mlx5_0", fakehost.MLX5())
		hang, _ := polltest.Hang(t, "/mlx5_0")
		w.Intercept(hang)
		assert.Equal(t, span{"TIMEOUT", alarm}, w.row("mlx5_0")["STATE"])
		assert.Contains(t, w.last.plain(""), "! mlx5_0: no answer within 20ms\n")
	})
}

func screenOf(v *view, width, height int) (rows []string) {
	for _, l := range v.lines(width, height) {
		var b strings.Builder
		for _, s := range l.spans {
			b.WriteString(s.text)
		}
		rows = append(rows, strings.TrimRight(b.String(), " "))
	}
	return rows
}

func letter(s string) *tcell.EventKey { return tcell.NewEventKey(tcell.KeyRune, s, tcell.ModNone) }

func special(k tcell.Key) *tcell.EventKey { return tcell.NewEventKey(k, "", tcell.ModNone) }

func TestLongNamesLeaveRoomForEveryColumn(t *testing.T) {
	w := watch(t, "backend.nldev.owner_tags = ['comm', 'pid', 'username', 'pod_name']")
	d := w.Add(strings.Repeat("x", 60)+"_17", fakehost.MLX5())
	w.AddProcess(4194304, "訓練訓練訓", "/kubepods/pod0a1b2c3d-0000-4000-8000-000000000001")
	d.SetObjects(fakehost.QPs, fakehost.RC(9, 1, 3).With(fakehost.Thread(4194304)))
	v := newView(Source{})
	v.take(w.next())
	rows := screenOf(v, 80, 24)
	assert.Regexp(t, `^PORT .* WAIT/s$`, rows[2])
	assert.Regexp(t, `^x+~x+_17/1 ACTIVE`, rows[3])
	assert.Regexp(t, `^COMMAND .* MEMORY$`, rows[6])
	assert.Contains(t, rows[7], " 4194304 ")
	for _, i := range []int{2, 3, 6, 7} {
		assert.Equal(t, 80, displaywidth.String(rows[i]), rows[i])
	}
	for text := range strings.Lines(helpText) {
		assert.LessOrEqual(t, len(strings.TrimSpace(text)), 78)
	}
	assert.LessOrEqual(t, strings.Count(helpText, "\n")+1, 22)
}

func TestEveryKeyAtEverySize(t *testing.T) {
	w := watch(t, "")
	empty := w.next()
	w.Add("mlx4_0", fakehost.MLX4()).SetObjects(fakehost.QPs, fakehost.GSI(1))
	full := w.next()
	keys := []*tcell.EventKey{
		special(tcell.KeyPgDn), letter("G"), letter("S"), letter("r"), special(tcell.KeyEnter), letter("G"), special(tcell.KeyPgUp), letter("s"),
		letter("/"), letter("é"), special(tcell.KeyBackspace), special(tcell.KeyBackspace), letter("z"), special(tcell.KeyEnter), letter("j"),
		special(tcell.KeyEscape), special(tcell.KeyEscape), special(tcell.KeyTab), letter("j"), letter("?"), letter("k"), letter("p"),
	}
	for _, size := range [][2]int{{0, 0}, {1, 1}, {20, 4}, {80, 7}, {80, 24}, {400, 100}} {
		for _, frames := range [][]*frame{{empty}, {full}, {full, empty}} {
			v := newView(Source{})
			require.True(t, v.press(letter("p")), "before the first poll")
			for i, key := range keys {
				v.take(frames[i/5%len(frames)])
				require.Len(t, screenOf(v, size[0], size[1]), max(size[1], 1))
				require.True(t, v.press(key))
			}
			require.False(t, v.press(letter("q")))
		}
	}
}

func TestTheCursorFollowsItsPort(t *testing.T) {
	w := watch(t, "")
	w.Add("b", fakehost.MLX5())
	w.Add("c", fakehost.MLX5())
	v := newView(Source{})
	v.take(w.next())
	v.refresh(80)
	v.press(special(tcell.KeyDown))
	w.Add("a", fakehost.MLX5())
	v.take(w.next())
	v.refresh(80)
	assert.Equal(t, "c/1", v.ports.current())
}
