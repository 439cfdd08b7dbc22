//go:build linux

package fleet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/test/internal/fleet"
	"github.com/rdmastat/rdmastat/test/internal/grafana"
)

// overviews are the fleet's lists that have rows when nothing is wrong.
var overviews = []string{
	"Firmware in use", "Most pause frames sent", "Most pause frames received", "Most congestion notifications",
	"Most waiting to send", "Most time pausing the fabric", "Most time paused", "Hosts of the job",
}

// listsWith says in which lists a fault must be at the end, and as what.
func listsWith(f fleet.Fault) map[string][]string {
	place := strings.TrimSpace(f.Host + " " + f.Device + " " + f.Port)
	switch f.Kind {
	case fleet.SlowLink:
		return map[string][]string{
			"Unhealthy hosts": {f.Host},
			"Findings":        {place + " flaps", place + " siblings", place + " errors"},
			"Slow links":      {place + " siblings"},
			"Kernel events":   {f.Host + " " + f.Device},
		}
	case fleet.FlappingLink:
		lists := map[string][]string{"Unhealthy hosts": append([]string{f.Host}, fleet.Victims...), "Findings": {place + " flaps"}}
		for _, victim := range fleet.Victims {
			lists["Findings"] = append(lists["Findings"], victim+" mlx5_1 1 errors")
		}
		return lists
	case fleet.IdleRail:
		return map[string][]string{"Idle rails": {place}}
	case fleet.CutLink:
		return nil // its host has gone silent since
	case fleet.DeadHost, fleet.DeadCollector, fleet.StuckCollector:
		return map[string][]string{"Silent hosts": {f.Host}}
	case fleet.OddFirmware:
		return map[string][]string{"Unhealthy hosts": {f.Host}, "Findings": {place + " version"}, "Odd firmware": {f.Host}}
	case fleet.PauseStorm:
		return map[string][]string{
			"Unhealthy hosts": {f.Host}, "Findings": {place + " pauses"},
			"Pause storms from hosts": {place}, "Pause storms from the fabric": {fleet.Paused + " mlx5_3 1"},
		}
	}
	return map[string][]string{"no panel is known for it": {string(f.Kind)}}
}

func testDashboards(t *testing.T, f *fleet.Fleet) {
	chosen := map[string]string{"metrics": fleet.Database, "owners": fleet.Database, "job": fleet.SlowJob}
	for uid, server := range map[string]grafana.Server{
		"rdmastat-fleet":            grafana.InfluxDB{InfluxDB: f.InfluxDB},
		"rdmastat-prometheus-fleet": grafana.Prometheus{Prometheus: f.Prometheus},
	} {
		open := func(t *testing.T, at time.Time) *grafana.View {
			return grafana.Load(t, uid).Open(t, server, at, chosen)
		}
		t.Run(uid+" lists every fault and nothing else", func(t *testing.T) {
			assertFaults(t, open(t, fleet.End))
		})
		t.Run(uid+" tells the culprit from its victims", func(t *testing.T) {
			findings := grafana.Spell(open(t, fleet.End).Show("Findings"), "host", "blame", "ticket", "action")
			assert.Contains(t, findings, "flapping link to leaf1 6 reseat or replace the cable, then run rdmastat check -forget")
			assert.Contains(t, findings, "peer elsewhere to leaf1 2 look for a peer or a switch port that failed then")
		})
		t.Run(uid+" lists only the kernel's events of the time range", func(t *testing.T) {
			events := func(span time.Duration) []string {
				view := grafana.Load(t, uid).OpenFor(t, server, fleet.End, span, chosen)
				return grafana.Spell(view.Show("Kernel events"), "host", "reason", "lines")
			}
			assert.Equal(t, []string{"slow cable_error 1"}, events(35*time.Minute))
			assert.Empty(t, events(25*time.Minute))
		})
		t.Run(uid+" finds the idle rail, and none on a quiet host", func(t *testing.T) {
			idle := open(t, fleet.End).Show("Idle rails")
			require.Len(t, idle, 1)
			share, err := strconv.ParseFloat(idle[0].Cells["share"], 64)
			require.NoError(t, err)
			assert.InEpsilon(t, 2.0/320, share, 0.01)
			assert.Empty(t, open(t, fleet.Begin.Add(9*time.Minute)).Show("Idle rails"))
		})
		t.Run(uid+" says when a host fell silent", func(t *testing.T) {
			assertLastSeen(t, open(t, fleet.End).Show("Silent hosts"))
		})
		t.Run(uid+" had the cut link while its host spoke", func(t *testing.T) {
			cut := fault(fleet.CutLink)
			findings := open(t, fleet.Begin.Add(cut.After+2*time.Minute)).Show("Findings")
			assert.Contains(t, grafana.Spell(findings, "host", "device", "check", "status"), cut.Host+" "+cut.Device+" state 2")
		})
		t.Run(uid+" leads from the halved job to its hosts", func(t *testing.T) {
			view, slow := open(t, fleet.End), fault(fleet.SlowLink)
			traffic := view.Show("Traffic by job")
			sent := func(after time.Duration) []string {
				return grafana.Spell(grafana.At(traffic, fleet.Begin.Add(after)), "job_id", "tx")
			}
			// Two hosts with four links each, at 320 Gb/s and then at 160.
			assert.Contains(t, sent(slow.After-10*time.Minute), fleet.SlowJob+" 2560000000000")
			assert.Contains(t, sent(slow.After+10*time.Minute), fleet.SlowJob+" 1280000000000")
			assert.ElementsMatch(t, []string{fleet.Peer, slow.Host}, grafana.Spell(view.Show("Hosts of the job"), "host"))
		})
	}
}

func fault(kind fleet.Kind) fleet.Fault {
	return fleet.Faults[slices.IndexFunc(fleet.Faults, func(f fleet.Fault) bool { return f.Kind == kind })]
}

func assertFaults(t *testing.T, view *grafana.View) {
	want, got := map[string][]string{}, map[string][]string{}
	for _, f := range fleet.Faults {
		for title, rows := range listsWith(f) {
			want[title] = slices.Compact(slices.Sorted(slices.Values(append(want[title], rows...))))
		}
	}
	for _, panel := range view.Panels {
		rows := view.Show(panel.Title)
		if panel.Type == "table" && len(rows) > 0 && !slices.Contains(overviews, panel.Title) {
			got[panel.Title] = grafana.Spell(rows, "host", "device", "port", "check")
		}
	}
	assert.Equal(t, want, got)
}

func assertLastSeen(t *testing.T, silent []grafana.Row) {
	lastPoll := fleet.Begin.Add(fault(fleet.DeadHost).After - fleet.Step)
	i := slices.IndexFunc(silent, func(r grafana.Row) bool { return r.Cells["host"] == fault(fleet.DeadHost).Host })
	require.GreaterOrEqual(t, i, 0)
	seen, ok := silent[i].Cells["last_seen"]
	if !ok { // InfluxDB gives it as the row's time
		seen = fmt.Sprint(silent[i].Time.UnixMilli())
	}
	assert.Equal(t, fmt.Sprint(lastPoll.UnixMilli()), seen)
}
