package ethtool

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// priorities are the values of the priority tag, with the port's own pause last.
var priorities = [...]string{"0", "1", "2", "3", "4", "5", "6", "7", "global"}

// role is what becomes of one counter. It is kept by name, since a netdev has thousands, and
// mlx5 changes its list whenever PFC is switched.
type role struct {
	chosen bool
	pauseRole
}

// pauseRole is a counter's place in rdma_pause, if it has one.
type pauseRole struct {
	isPause    bool
	pauseField metric.IntField
	priority   int
}

func (d *reader) role(name string) role {
	r, ok := d.roles[name]
	if ok {
		return r
	}
	if d.env.WantsCounter(name) {
		r.chosen = d.chosen.Match(name)
		r.pauseRole = pauseRoles()[strings.TrimRight(name, " ")] // cxgb4 pads its names
	}
	d.roles[name] = r
	return r
}

// pauseRoles spells out the drivers' names of the pause counters.
var pauseRoles = sync.OnceValue(func() map[string]pauseRole {
	roles := map[string]pauseRole{}
	for _, p := range vendors.Pauses {
		fields := pauseFields[p.Field]
		for direction, field := range map[string]metric.IntField{"rx": fields.rx, "tx": fields.tx} {
			for i, priority := range priorities {
				pattern := p.Priority
				if priority == "global" {
					pattern = p.Global
				}
				if pattern != "" {
					name := strings.ReplaceAll(strings.ReplaceAll(pattern, "X", direction), "P", priority)
					roles[name] = pauseRole{true, field, i}
				}
			}
		}
	}
	return roles
})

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
		if role.isPause {
			pause[role.priority] = append(pause[role.priority], role.pauseField.Of(int64(value)))
		}
	}
	add := func(m *metric.Measurement, fields []metric.Field, priority string) {
		if len(fields) == 0 {
			return
		}
		// Of two spellings of one pause counter the collector keeps the first, which must be the one in use.
		slices.SortFunc(fields, func(a, b metric.Field) int {
			return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(b.Int(), a.Int()))
		})
		tags := []metric.Tag{{Key: netdevTag, Value: netdev}, {Key: priorityTag, Value: priority}}
		r.Add(port, m.Point(tags, fields...))
	}
	for i, fields := range pause {
		add(pauseMeasurement, fields, priorities[i])
	}
	add(chosenMeasurement, chosen, "")
}
