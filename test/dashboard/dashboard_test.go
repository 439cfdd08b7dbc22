//go:build linux

// Package dashboard runs the Grafana dashboard's queries against a real InfluxDB, on points that
// rdmastat wrote. Grafana itself does not run, so the test fills in its variables.
package dashboard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
)

type dashboard struct {
	Panels []struct {
		Title, Type, TimeFrom, Interval string
		Datasource                      struct{ UID string }
		Targets                         []struct{ Query string }
	}
	Templating struct {
		List []struct{ Name, Query string }
	}
}

// shown is what each panel must show of the scenes, worked out from their rates. All are steady,
// so a graph has one value for each line.
var shown = map[string][]string{
	"Hosts reporting":           {"count=2"},
	"Devices":                   {"count=5"},
	"Devices without an answer": {"silent=1"},
	"Active ports":              {"count=4"},
	// 32 bits to a word: 1000+100+10 words a second in, 2000+20 out.
	"Fleet throughput":            {"rx=35520 tx=64640"},
	"Ports that are not active":   {"mlx5_1 node2 1: phys_state=Polling state=DOWN"},
	"Devices that did not answer": {"mlx5_2 node2: polls=1"},
	"Link flaps":                  {"mlx5_0 node2 1: link_downs=2 state_changes=0"},
	"Link errors":                 {"mlx5_1 node.1 1: icrc_errors=0 rx_errors=0 symbol_errors=736 tx_discards=0"},
	"Saturated counters":          {"mlx5_1 node2 1: saturated_counters=1"},
	"PCIe below the card's width or speed": {
		"mlx5_1 node2: pcie_speed_gts=32 pcie_speed_max_gts=32 pcie_width=8 pcie_width_max=16",
	},

	"Ports": {
		"mlx5_0 Ethernet eth0 1: phys_state=LinkUp rate_bits_per_second=400000000000 state=ACTIVE",
		"mlx5_1 InfiniBand 1: phys_state=LinkUp rate_bits_per_second=400000000000 state=ACTIVE",
	},
	"Backends": {
		"ethtool: status=ok timeouts=0 unreadable=0", "nldev: status=ok timeouts=0 unreadable=0",
		"roce: status=ok timeouts=0 unreadable=0",
		"sysfs: status=ok timeouts=0 unreadable=0", "usnic: status=absent timeouts=0 unreadable=0",
	},
	"Received": {"mlx5_0 node.1 1: rx_bytes=32000", "mlx5_1 node.1 1: rx_bytes=3200"},
	"Sent":     {"mlx5_0 node.1 1: tx_bytes=64000", "mlx5_1 node.1 1: tx_bytes=0"},
	"Packets":  {"mlx5_0 node.1 1: rx_packets=30 tx_packets=40", "mlx5_1 node.1 1: rx_packets=0 tx_packets=0"},
	"Errors": {
		"mlx5_0 node.1 1: icrc_errors=0 rx_errors=0 symbol_errors=0 tx_discards=0",
		"mlx5_1 node.1 1: icrc_errors=0 rx_errors=0 symbol_errors=2 tx_discards=0",
	},
	"Resources": {"mlx5_0: cq=0 mr=2 qp=3", "mlx5_1: cq=0 mr=0 qp=1"},

	"ECN marks and congestion notifications": {"mlx5_0 node.1 1: cnp_received=7 cnp_sent=8 ecn_marked=9"},
	"Loss and recovery": {
		"mlx5_0 node.1 1: out_of_buffer=3 out_of_sequence=2 timeouts=1",
		"mlx5_1 node.1 1: out_of_buffer=0 out_of_sequence=0 timeouts=0",
	},
	"Pause frames":                   {"mlx5_0 node.1 eth0 1 3: rx_frames=50 tx_frames=5"},
	"Time paused":                    {"mlx5_0 node.1 eth0 1 3: rx_duration_us=0.25 tx_duration_us=0.01"},
	"Waiting to send":                {"mlx5_0 node.1 1: tx_wait=0", "mlx5_1 node.1 1: tx_wait=600"},
	"Most paused ports of the fleet": {"device=mlx5_0 host=node.1 netdev=eth0 priority=3 rx_frames=18400"},

	"Queue pairs on $host":           {"101: qp=4"},
	"Registered memory on $host":     {"101: mr_bytes=5096"},
	"Owners with queue pairs in ERR": {"mlx5_0 node2 102: qp_err=1"},
	"Owners with the most memory regions": {
		"device=mlx5_0 host=node.1 job_id=101 mr=2", "device=mlx5_0 host=node2 job_id=102 mr=1",
	},
}

func TestQueries(t *testing.T) {
	text, err := os.ReadFile("../../configs/grafana/rdmastat.json")
	require.NoError(t, err)
	var board dashboard
	require.NoError(t, json.Unmarshal(text, &board))

	db := servers.StartInfluxDB(t)
	first, began := record(t, busy)
	ship(t, first, "node.1", db.URL, 0)
	second, _ := record(t, sick)
	ship(t, second, "node2", db.URL, 1) // for its hung device
	now := began.Add(polls * step)

	var titles []string
	for _, panel := range board.Panels {
		if panel.Type == "row" {
			continue
		}
		titles = append(titles, panel.Title)
		t.Run(panel.Title, func(t *testing.T) {
			span, err := time.ParseDuration(cmp.Or(panel.TimeFrom, "1h"))
			require.NoError(t, err)
			require.Len(t, panel.Targets, 1)
			ask := func(owner string) []string {
				return distinct(db.Query(strings.Trim(panel.Datasource.UID, "${}"), strings.NewReplacer(
					"$timeFilter", fmt.Sprintf("time >= %dms and time <= %dms", now.Add(-span).UnixMilli(), now.UnixMilli()),
					"$__interval", panel.Interval, "${host:regex}", `node\.1`, "${owner}", owner,
				).Replace(panel.Targets[0].Query)))
			}
			require.NotEmpty(t, ask("comm"), panel.Targets[0].Query)
			assert.ElementsMatch(t, shown[panel.Title], ask("job_id"), panel.Targets[0].Query)
		})
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(shown)), titles)

	t.Run("host variable", func(t *testing.T) {
		i := slices.IndexFunc(board.Templating.List, func(v struct{ Name, Query string }) bool { return v.Name == "host" })
		assert.Equal(t, []string{"key=host value=node.1", "key=host value=node2"}, distinct(db.Query("metrics", board.Templating.List[i].Query)))
	})
}

// distinct spells each row as its tags' values and its columns, without its time, and leaves out
// repeats and empty rows.
func distinct(rows []servers.Row) []string {
	var lines []string
	for _, row := range rows {
		var tags, columns []string
		for _, key := range slices.Sorted(maps.Keys(row.Tags)) {
			if row.Tags[key] != "" {
				tags = append(tags, row.Tags[key])
			}
		}
		delete(row.Values, "time")
		for _, key := range slices.Sorted(maps.Keys(row.Values)) {
			value := fmt.Sprint(row.Values[key])
			if number, err := strconv.ParseFloat(value, 64); err == nil {
				value = fmt.Sprintf("%.12g", number) // hides the rounding of a mean
			}
			columns = append(columns, key+"="+value)
		}
		if columns != nil {
			lines = append(lines, strings.TrimPrefix(strings.Join(tags, " ")+": "+strings.Join(columns, " "), ": "))
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
