package ethtool

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// priorities are the values of the priority tag, with the port's own pause last.
var priorities = [...]string{"0", "1", "2", "3", "4", "5", "6", "7", "global"}

// role is what becomes of one counter. It is kept by name, since a netdev has thousands, and
// mlx5 changes its list whenever PFC is switched.
type role struct {
	chosen     bool
	pauseField string
	priority   int
}

func (d *reader) role(name string) role {
	r, ok := d.roles[name]
	if ok {
		return r
	}
	if d.env.WantsCounter(name) {
		r.chosen = d.chosen.Match(name)
		r.pauseField, r.priority = pauseRole(name)
	}
	d.roles[name] = r
	return r
}

// pauseRole finds a counter among the drivers' spellings of the pause counters.
func pauseRole(name string) (field string, priority int) {
	priority = len(priorities) - 1
	pattern := name
	if i := strings.IndexAny(name, "01234567"); i >= 0 {
		priority, pattern = int(name[i]-'0'), name[:i]+"P"+name[i+1:]
	}
	for _, direction := range []string{"rx", "tx"} {
		spelling := strings.ReplaceAll(pattern, direction, "X")
		for _, p := range vendors.Pauses {
			if spelling != pattern && (pattern != name && spelling == p.Priority || pattern == name && spelling == p.Global) {
				return direction + "_" + p.Field.String(), priority
			}
		}
	}
	return "", 0
}

func (d *reader) report(r *collector.Report, port int, netdev string, stats map[string]uint64) {
	var (
		chosen []metric.Field
		pause  [len(priorities)][]metric.Field
	)
	for name, value := range stats {
		role := d.role(name)
		if value > math.MaxInt64 {
			continue
		}
		if role.chosen {
			chosen = append(chosen, metric.Int(name, int64(value)))
		}
		if role.pauseField != "" {
			pause[role.priority] = append(pause[role.priority], metric.Int(role.pauseField, int64(value)))
		}
	}
	add := func(measurement string, fields []metric.Field, priority string) {
		if len(fields) == 0 {
			return
		}
		// Of two spellings of one pause counter the collector keeps the first, which must be the one in use.
		slices.SortFunc(fields, func(a, b metric.Field) int {
			return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(b.Int(), a.Int()))
		})
		tags := []metric.Tag{{Key: "netdev", Value: netdev}, {Key: "priority", Value: priority}}
		r.Add(port, metric.Point{Name: measurement, Kind: metric.Counter, Tags: tags, Fields: fields})
	}
	for i, fields := range pause {
		add(pauseMeasurement, fields, priorities[i])
	}
	add(chosenMeasurement, chosen, "")
}
