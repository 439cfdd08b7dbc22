package doctor

import (
	"maps"
	"slices"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// found counts a device's values, by the backend that gave them and by measurement.
func (e Exam) found(d *node.Device) map[string]map[string]int {
	found := map[string]map[string]int{}
	add := func(backend, measurement string, values int) {
		if found[backend] == nil {
			found[backend] = map[string]int{}
		}
		found[backend][measurement] += values
	}
	for _, p := range d.Counted() {
		for _, c := range p.Counters {
			if c.Raw {
				add(c.Backend, c.Measurement, 1)
			}
		}
	}
	for _, r := range d.Shown() {
		add(r.Backend, r.Name, len(r.Fields))
	}
	derived := []string{schema.Device, schema.Load, schema.Port, schema.Traffic, schema.Rates, schema.Usage}
	for _, p := range e.Batch.Points {
		if slices.Contains(derived, p.Name) && p.Tag("device") == metric.Clean(d.Name) {
			add("collector", p.Name, len(p.Fields))
		}
	}
	return found
}

// measurementsOf names those to which a backend has given values.
func (e Exam) measurementsOf(backend string) (names []string) {
	for _, r := range e.frame.Records {
		if r.Backend == backend {
			names = append(names, r.Name)
		}
	}
	for _, d := range e.frame.Devices {
		names = slices.AppendSeq(names, maps.Keys(e.found(d)[backend]))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// measurements names those of all the poll's points.
func (e Exam) measurements() (names []string) {
	for _, p := range slices.Concat(e.Batch.Points, e.Batch.Standing) {
		names = append(names, p.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
