package top

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
)

func (w *watcher) json(t *testing.T) string {
	encoded, err := json.Marshal(w.last.json(false))
	require.NoError(t, err)
	return string(encoded)
}

func TestTicksAreNotAddedToPackets(t *testing.T) {
	w := watch(t, "")
	d := w.Add("mlx5_0", fakehost.MLX5())
	w.next()
	d.Set("ports/1/counters/port_xmit_wait", 8_000_000)
	d.Set("ports/1/hw_counters/out_of_buffer", 14)
	row := w.row("mlx5_0/1")
	assert.Equal(t, span{"4M", warning}, row["WAIT/s"])
	assert.Equal(t, span{"7", warning}, row["CNG/s"])
	assert.Contains(t, w.json(t), `"congestion_per_second":7,"tx_wait_ticks_per_second":4000000`)
	assert.NotContains(t, w.json(t), "paus", "InfiniBand has none")

	d.Set("ports/1/counters/port_xmit_wait", 1<<32-1)
	w.next()
	w.next()
	assert.NotContains(t, w.json(t), "tx_wait_ticks", "a saturated counter gives no 0")
	assert.Contains(t, w.json(t), `"saturated":["port_xmit_wait"]`)
}

func TestTheShareOfTimePaused(t *testing.T) {
	w := watch(t, "")
	w.Add("mlx5_0", fakehost.MLX5RoCE("eth0"))
	poll := func(rx3, rx4, tx3 uint64) span {
		w.SetEthtool("eth0", map[string]uint64{
			"rx_prio3_pause_duration": rx3, "rx_prio4_pause_duration": rx4, "tx_prio3_pause_duration": tx3,
		})
		return w.row("mlx5_0/1")["PAU%"]
	}
	assert.Equal(t, span{"-", faint}, poll(0, 0, 0))
	assert.Equal(t, span{text: "0"}, poll(0, 0, 0))
	assert.Equal(t, span{"60", paused}, poll(1.2e6, 1e6, 0.5e6), "the worst, and not the sum")
	assert.Subset(t, w.last.ports[0].story(), []span{
		{"paused by its switch 60% of the time  ", paused}, {"pauses its switch 25% of the time  ", paused},
	})
	assert.Contains(t, w.json(t), `"paused_by_peer_share":0.6,"pausing_peer_share":0.25`)
	assert.Equal(t, span{"100", paused}, poll(3.22e6, 1e6, 0.5e6), "the card's clock is not ours")
}

func TestARailThatCarriesFarLessIsMarked(t *testing.T) {
	w := watch(t, "")
	var (
		rails [4]*fakehost.Device
		words [4]int64
	)
	for i := range rails {
		rails[i] = w.Add(fmt.Sprint("mlx5_", i), fakehost.MLX5())
	}
	poll := func(gigabits ...int64) span {
		for i, d := range rails {
			words[i] += gigabits[i] * 2e9 / 8 / 4
			d.Set("ports/1/counters/port_xmit_data", words[i])
		}
		return w.row("mlx5_2/1")["STATE"]
	}
	active, low := span{"ACTIVE", good}, span{"ACTIVE low", warning}
	assert.Equal(t, active, poll(0, 0, 0, 0))
	assert.Equal(t, low, poll(300, 300, 2, 300))
	assert.Contains(t, w.last.plain(""), "! mlx5_2/1: carries 2Gb/s, far less than the 300Gb/s of its siblings\n")
	assert.Equal(t, 1, strings.Count(w.json(t), `"far_below_siblings_bytes_per_second":37500000000`))

	for range loadPolls {
		poll(300, 300, 300, 300)
	}
	assert.Equal(t, active, poll(300, 300, 0, 300), "one poll is not enough")
	for range loadPolls - 1 {
		poll(300, 300, 0, 300)
	}
	assert.Equal(t, low, poll(300, 300, 0, 300))
	words[2] = 0
	assert.Equal(t, active, poll(300, 300, 0, 300), "after a reset its load is not known")
}

func TestANarrowScreenKeepsTheSymptoms(t *testing.T) {
	w := watch(t, "")
	titles := func() string {
		v := newView(Source{})
		v.take(w.next())
		return strings.Join(strings.Fields(screenOf(v, 80, 24)[2]), " ")
	}
	w.Add("mlx5_0", fakehost.MLX5())
	assert.Equal(t, "PORT STATE SPEED RXb/s TXb/s RXp/s TXp/s ERR/s CNG/s WAIT/s", titles())

	w.Add("mlx5_bond_0", fakehost.MLX5RoCE("eth0"))
	w.SetEthtool("eth0", map[string]uint64{"rx_prio3_pause": 0, "rx_prio3_pause_duration": 0})
	assert.Equal(t, "PORT STATE SPEED RXb/s TXb/s ERR/s CNG/s WAIT/s PAU%", titles())

	w.Add("rxe0", fakehost.Generic("", "sent_pkts", "rcvd_pkts"))
	assert.Equal(t, "PORT STATE SPEED RXb/s TXb/s RXp/s TXp/s ERR/s CNG/s WAIT/s PAU%", titles(), "rxe has only packets")
}
