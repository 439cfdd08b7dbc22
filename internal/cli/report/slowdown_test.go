package report_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/cli/report"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
)

// bothWays reports on 20 s, once around a command and once from a start file. The first has been
// through JSON, as it is on its way from the process that watches the devices.
func bothWays(t *testing.T, stage func(*scene) (change func()), check func(*testing.T, report.Report)) {
	t.Run("a command", func(t *testing.T) {
		s := newScene(t)
		var r report.Report
		require.NoError(t, json.Unmarshal([]byte(asJSON(t, s.run(20*time.Second, stage(s)))), &r))
		check(t, r)
	})
	t.Run("a start file", func(t *testing.T) {
		s := newScene(t)
		check(t, s.between(stage(s)))
	})
}

// fourRails has ib1 to ib3 send so many words of 4 bytes, and ib0 a hundredth of that.
func fourRails(words int64, then func(*scene)) func(*scene) func() {
	return func(s *scene) func() {
		var busy []*fakehost.Device
		for i := range 3 {
			busy = append(busy, s.Add(fmt.Sprint("ib", i+1), fakehost.MLX5()))
		}
		return func() {
			for _, d := range busy {
				d.Set("ports/1/counters/port_xmit_data", words)
			}
			s.count("port_xmit_data", words/100)
			then(s)
		}
	}
}

func TestARailThatCarriedFarLess(t *testing.T) {
	bothWays(t, fourRails(125e9, func(*scene) {}), func(t *testing.T, r report.Report) {
		assert.Contains(t, string(r.Text()), "\nib0/1: carried 2Gb/s, far less than the 200Gb/s of its siblings")
		assert.NotContains(t, string(r.Text()), "ib1/1:")
		assert.Contains(t, asJSON(t, r.Devices[0]), `"far_below_siblings_bytes_per_second":25000000000`)
	})
	for name, stage := range map[string]func(*scene) func(){
		"an idle host": fourRails(1e6, func(*scene) {}),
		"a reset":      fourRails(125e9, func(s *scene) { s.count("port_rcv_data", 5) }),
		"a port down":  fourRails(125e9, func(s *scene) { s.ib.Set("ports/1/state", "1: DOWN") }),
	} {
		t.Run("not for "+name, func(t *testing.T) {
			bothWays(t, stage, func(t *testing.T, r report.Report) {
				assert.NotContains(t, string(r.Text())+asJSON(t, r), "siblings")
			})
		})
	}
}

func TestTimePaused(t *testing.T) {
	paused := func(rx3, rx4, tx3 uint64) func(*scene) func() {
		return func(s *scene) func() {
			set := func(rx3, rx4, tx3 uint64) {
				s.SetEthtool("eth0", map[string]uint64{
					"rx_prio3_pause_duration": rx3, "rx_prio4_pause_duration": rx4, "tx_prio3_pause_duration": tx3,
				})
			}
			s.Add("roce0", fakehost.MLX5RoCE("eth0"))
			set(1e6, 1e6, 1e6)
			return func() { set(rx3, rx4, tx3) }
		}
	}
	bothWays(t, paused(9e6, 5e6, 1.1e6), func(t *testing.T, r report.Report) {
		text := string(r.Text())
		assert.Contains(t, text, "\nroce0/1: was paused by its switch for 40% of the time\n", "the priorities overlap")
		assert.NotContains(t, text, "paused its switch", "half a percent")
		assert.NotContains(t, text, "duration")
		assert.Contains(t, asJSON(t, r.Devices[1]), `"paused_by_peer_share":0.4,"pausing_peer_share":0.005`)
		assert.NotContains(t, asJSON(t, r.Devices[0]), "share", "InfiniBand does not count it")
	})
	bothWays(t, paused(1e6, 1e6, 19e6), func(t *testing.T, r report.Report) {
		assert.Contains(t, string(r.Text()), "\nroce0/1: paused its switch for 90% of the time\n")
	})
	t.Run("a reset", func(t *testing.T) {
		bothWays(t, paused(9e5, 9e5, 9e5), func(t *testing.T, r report.Report) {
			assert.NotContains(t, asJSON(t, r.Devices[1]), "_share")
		})
	})
}
